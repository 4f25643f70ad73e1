"""Files as people save them, files that cannot be analysed, and notebooks."""

import json

import pytest
from support import FRESH_JIT, found, write

import jaxlint

SAVED = {
    "crlf": FRESH_JIT.replace("\n", "\r\n").encode(),
    "cr": FRESH_JIT.replace("\n", "\r").encode(),
    "bom": FRESH_JIT.encode("utf-8-sig"),
    "latin-1": ("# coding: latin-1\n" + FRESH_JIT.replace("\n\n", " # é\n")).encode("latin-1"),
    "latin-1 in the coding line": (
        "# é coding: latin-1\n" + FRESH_JIT.replace("\n\n", "\n")
    ).encode("latin-1"),
    "form feed": FRESH_JIT.replace("\n\n", "\n\f\n").encode(),
    "no last newline": FRESH_JIT.rstrip().encode(),
    "newer syntax": FRESH_JIT.replace("\n\n", "\ntype Pair[T] = tuple[T, T]\n").encode(),
    "long chains": (
        FRESH_JIT + "x = 1" + " + x" * 500 + "\nif x: pass" + "\nelif x: pass" * 400
    ).encode(),
}
BROKEN = {
    "syntax error": b"import jax\ndef f(:\n",
    "Missing parentheses": b"print 'hello'\n",
    "UTF-16": FRESH_JIT.encode("utf-16"),
    "binary": b"\x7fELF\0\0",
    "not valid utf-8": b"x = 1\n\n\ny = '\xe9'\n",
    "unknown encoding": b"# coding: klingon\n",
    "nested too deeply": b"import jax\nx = 1" + b" + 1" * 20_000,
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_the_way_a_file_is_saved_does_not_matter(project, content):
    write(project, {"a.py": content})
    assert [(f.code, f.line, f.column) for f in jaxlint.lint_paths(["."])] == [("JXL101", 4, 5)]


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_file_gets_its_cause_and_the_rest_go_on(project, cause):
    write(project, {"a.py": BROKEN[cause], "b.py": FRESH_JIT})
    broken, other = jaxlint.lint_paths(["."], select=["JXL101"])
    assert (broken.code, other.code) == ("JXL001", "JXL101")
    assert cause in broken.message


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("type A[T] = T\nx = = 1\n", 2),
        ("def f[T](x):\n    return x +\ny = 2\n", 2),
        ("x = (1,\n2\ny = 3\n", 1),
    ],
)
def test_a_syntax_error_is_placed_at_the_fault(text, line):
    assert found(text) == {(line, "JXL001")}


def notebook(*cells, language="python"):
    made = [
        {"cell_type": "markdown", "source": "text"}
        if cell is None
        else {"cell_type": "code", "source": cell.splitlines(keepends=True)}
        for cell in cells
    ]
    return json.dumps({"cells": made, "metadata": {"kernelspec": {"language": language}}})


def places(text):
    return [(f.code, f.cell, f.line, f.column) for f in jaxlint.lint_source(text, "n.ipynb")]


def test_a_notebook_is_one_program_with_places_by_cell(project, command):
    helper = "\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)"
    write(
        project, {"n.ipynb": notebook(None, "import jax", helper, "for _ in range(9): smooth(1)")}
    )
    [finding] = jaxlint.lint_paths(["."])
    assert (finding.cell, finding.line, finding.related[0].cell) == (3, 3, 4)
    assert command("--output-format=concise")[1].startswith("n.ipynb:cell 3:3:12: JXL101")
    full = command()[1]
    assert "3 |     return jax.jit" in full and "n.ipynb:cell 4:1:1  repeated" in full


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n!pip install x \\\n  y's\nx = 1",
        "files = !ls\nt = %timeit -o f()\njax.jit?\n??jax",
        "if x:\n    %cd there\nelse:\n    !echo (",
        "%%bash\necho it's; for x in y",
        "pip install jax",
        "y = (5\n  % 2\n  != 1)\ns = '''\n%not a magic ''' + \"#(\"\n%pwd",
        "  x = 1\n  y = 2",
        "await f()",
        "%time !ls\njax.*jit*?\n%time %time x = 1",
        ">>> if x:\n...     y = 1",
        "In [3]: if x:\n   ...:     y = 1",
    ],
)
def test_ipython_syntax_is_tolerated(cell):
    assert places(notebook(cell, FRESH_JIT)) == [("JXL101", 2, 4, 5)]


def test_timed_code_is_linted_in_place():
    assert places(notebook("%%time\n" + FRESH_JIT)) == [("JXL101", 1, 5, 5)]
    assert places(notebook(FRESH_JIT.replace("    jax", "    %time jax"))) == [("JXL101", 1, 4, 11)]


def test_a_broken_cell_does_not_hide_the_others():
    codes = [place[:3] for place in places(notebook("import jax", "\nx = (", FRESH_JIT[12:]))]
    assert codes == [("JXL001", 2, 2), ("JXL101", 3, 2)]


def test_other_kernels_are_skipped():
    assert places(notebook("x <- function(", language="R")) == []


@pytest.mark.parametrize(("name", "count"), [("ir", 0), ("julia-1.9", 0), ("research", 1)])
def test_a_kernel_with_no_language_goes_by_its_name(name, count):
    assert len(places(notebook(FRESH_JIT, language=name).replace("language", "name"))) == count


def test_a_huge_number_in_an_output_does_not_matter(project, command):
    text = notebook(FRESH_JIT).replace('"source"', f'"outputs": [{"9" * 5000}], "source"')
    write(project, {"n.ipynb": text})
    assert command("--add-noqa")[:2] == (0, "Suppressed 1 finding.\n")


def test_a_merge_conflict_in_a_notebook_is_named(project, command):
    write(project, {"n.ipynb": "{\n<<<<<<< HEAD\n}"})
    assert "merge conflict" in command()[1]
    assert "JXL001 is left in 1 place" in command("--add-noqa")[1]


@pytest.mark.parametrize("text", ["{", "[]", '{"cells": [1]}', notebook("x").replace('"x"', "1")])
def test_a_malformed_notebook_is_reported(text):
    assert found(text, "n.ipynb") == {(1, "JXL001")}


def test_noqa_works_in_a_cell():
    assert places(notebook("x = 1", FRESH_JIT.replace("(1.0)", "(1.0)  # noqa: JXL101"))) == []


def test_the_case_of_a_suffix_does_not_matter(project, reported):
    write(project, {"A.PY": FRESH_JIT, "N.IPYNB": notebook(FRESH_JIT)})
    assert reported() == ["A.PY:4 JXL101", "N.IPYNB:4 JXL101"]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("\\\n\nimport jax\nwhile 1: jax.jit(lambda: 0)()\n", (4, 10)),
        ("import jax\n\fwhile 1: jax.jit(lambda: 0)()\n", (2, 11)),
        ("import jax\n\fwhile 1:\n\f  jax.jit(lambda: 0)()\n", (3, 4)),
    ],
)
def test_layout_that_libcst_folds_away_moves_no_finding(project, text, place):
    write(project, {"a.py": text})
    assert [(f.code, f.line, f.column) for f in jaxlint.lint_paths(["."])] == [("JXL101", *place)]


def test_an_open_string_of_escaped_quotes_is_a_syntax_error(project):
    write(project, {"a.py": 'import jax\nx = "' + '\\"' * 300_000 + "\n"})
    assert "unterminated string" in jaxlint.lint_paths(["."])[0].message
