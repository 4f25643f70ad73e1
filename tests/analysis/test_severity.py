"""The severity in each output, `--min-severity`, and what may not change it."""

import ast
import builtins
import io
import json
import keyword
import tokenize

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXTURES, FRESH_JIT, ROOT, run, write

import jaxlint
from jaxlint.analysis import vocabulary

THREE = "import jax\n" + "".join(
    f"for i in range({passes}):\n    jax.jit(lambda: i)()\n" for passes in (3, 9, 99)
)


def test_errors_come_first_and_a_note_takes_one_line(project, command):
    write(project, {"a.py": THREE})
    lines = [line for line in command()[1].splitlines() if "JXL101" in line]
    assert [line.partition(": jax.jit")[0] for line in lines] == [
        "JXL101 error",
        "JXL101 warning",
        "a.py:3:5: JXL101 note",
    ]


def test_each_format_has_the_level(project, command):
    write(project, {"a.py": THREE})
    levels = ["note", "warning", "error"]
    findings = json.loads(command("--output-format=json")[1])["findings"]
    [sarif] = json.loads(command("--output-format=sarif")[1])["runs"]
    annotations = command("--output-format=github")[1].splitlines()
    assert [one["severity"] for one in findings] == levels
    assert [one["level"] for one in sarif["results"]] == levels
    assert [line.split()[0] for line in annotations] == ["::error", "::warning", "::notice"]
    assert [one.severity for one in jaxlint.lint_source(THREE)] == levels


@pytest.mark.parametrize(("least", "shown"), [("note", 3), ("warning", 2), ("error", 1)])
def test_min_severity_as_a_flag_and_as_a_setting(project, command, reported, least, shown):
    write(project, {"a.py": THREE})
    assert len(reported("--min-severity", least)) == shown
    write(project, {"pyproject.toml": f"[tool.jaxlint]\nmin-severity = '{least}'"})
    assert len(reported()) == len(jaxlint.lint_paths(["."])) == shown
    assert run("flake8", "--select=JXL", cwd=project).stdout.count("JXL101") == shown
    assert (f"{3 - shown} below the minimum severity" in command()[1]) == (shown < 3)
    assert len(reported("--min-severity=note")) == 3


def test_a_note_fails_the_run_unless_it_is_left_out(project, command):
    write(project, {"a.py": FRESH_JIT.replace("12", "3")})
    assert (command()[0], command("--min-severity=warning")[0]) == (1, 0)
    assert "args: [--min-severity, warning]" in (ROOT / ".pre-commit-hooks.yaml").read_text()


def test_a_file_that_was_not_analysed_is_never_left_out(project, reported):
    write(project, {"a.py": "("})
    assert reported("--min-severity=error") == ["a.py:1 JXL001"]


def test_a_wrong_min_severity_is_refused(project, command):
    write(project, {"a.py": "", "pyproject.toml": "[tool.jaxlint]\nmin-severity = 'fatal'"})
    status, _, err = command()
    assert status == 2 and "min-severity" in err and "warning" in err


def test_a_linked_notebook_is_reported_once(project, reported):
    cell = "import jax\n%time for i in range(30): jax.jit(lambda: i)()"
    write(project, {"z.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": cell}]})})
    (project / "a.ipynb").symlink_to("z.ipynb")
    assert reported() == ["z.ipynb:2 JXL101"]


def test_an_empty_pyproject_at_the_root_changes_nothing(tmp_path, monkeypatch, reported):
    monkeypatch.chdir(tmp_path)
    files = {
        "top/lib/pkg/__init__.py": "",
        "top/lib/pkg/ops.py": "import jax\ndef smooth():\n    jax.jit(lambda: 0)()\n",
        "top/scripts/go.py": "from pkg.ops import smooth\nfor i in range(30):\n    smooth()\n",
    }
    write(tmp_path, files)
    without = reported("top")
    write(tmp_path, {"top/pyproject.toml": ""})
    assert without == reported("top") == ["top/lib/pkg/ops.py:3 JXL101"]


def errors(text):
    return {(f.line, f.code) for f in jaxlint.lint_source(text) if f.severity == "error"}


def own_names(text):
    """The variables and functions that can be renamed without regard to any library."""
    nodes = list(ast.walk(ast.parse(text)))
    bound = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    bound |= {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
    bound |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    fixed = {n.attr for n in nodes if isinstance(n, ast.Attribute)}
    fixed |= {n.arg for n in nodes if isinstance(n, ast.keyword)}
    fixed |= {n.value for n in nodes if isinstance(n, ast.Constant)}
    fixed |= {n.asname or n.name for n in nodes if isinstance(n, ast.alias)}
    for node in nodes:
        if isinstance(node, ast.JoinedStr):
            fixed |= {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
    return sorted(name for name in bound - fixed - set(dir(builtins)) if name[:2] != "__")


def renamed(text, names):
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    lines = text.splitlines()
    for token in reversed([one for one in tokens if one.type == tokenize.NAME]):
        (row, start), end = token.start, token.end[1]
        line = lines[row - 1]
        lines[row - 1] = line[:start] + names.get(token.string, token.string) + line[end:]
    return "\n".join(lines) + "\n"


TELLING = sorted({*vocabulary.WORDS, "test", "main", "cache", "jit", "x"} - set(keyword.kwlist))
PROGRAMS = sorted(FIXTURES.glob("JXL1*/*_bad.py")) + sorted(FIXTURES.glob("runs/*.py"))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(PROGRAMS), st.randoms(use_true_random=True))
@pytest.mark.slow
def test_renaming_changes_no_error(path, random):
    text = path.read_text()
    names = {
        name: f"{random.choice(TELLING)}{number}_{random.choice(TELLING)}"
        for number, name in enumerate(own_names(text))
    }
    assert errors(renamed(text, names)) == errors(text), names
