"""The magics, and `--run` on a notebook, in a real Jupyter kernel."""

import json
import shlex
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from support import run

pytestmark = pytest.mark.slow
START = "%load_ext jaxlint\nimport jax, jax.numpy as jnp"


def notebook(*cells):
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])


def outputs(folder, *cells):
    """For each cell after the first, which loads the extension and JAX."""
    client = NotebookClient(notebook(START, *cells), allow_errors=True)
    return [cell.outputs for cell in client.execute(cwd=folder).cells[1:]]


def shown(cell, kind="text/plain"):
    return "\n".join(one.data[kind] for one in cell if kind in one.get("data", ()))


def test_the_cell_magic_names_cells_and_lines_and_leaves_the_cell_as_it_was(tmp_path):
    define = "@jax.jit\ndef total(batch):\n    return batch.sum()"
    loop = """%%jaxlint
import numpy as np
kept = {"<script>": []}
for size in range(1, 25):
    total(np.ones(size))
    kept["<script>"].append(jnp.full(1 << 22, 1.0 * size))
size"""
    others = ("%%jaxlint\n\n1 / 0", "%%jaxlint --fast\n1", "%%jaxlint\n1;  # quiet")
    _, watched, after, failing, misused, quiet = outputs(
        tmp_path, define, loop, "len(kept), _", *others
    )
    assert [one.output_type for one in quiet] == ["display_data"]
    text, page = shown(watched), shown(watched, "text/html")
    assert "Cell In[3]:5" in text and "batch" in text and "kept[" in text, text
    assert "<table" in page and "<img" in page and "Cell In[3]:5" in page
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert shown(after) == "(1, 24)"
    assert failing[-1].ename == "ZeroDivisionError"
    assert "takes no arguments" in misused[-1].text


def test_holders_peculiar_to_notebooks_are_named_and_the_advice_frees_them(tmp_path):
    fails = "def fit():\n    activations = jnp.ones(1 << 22)\n    raise ValueError\nfit()"
    *_, before, _, _, after = outputs(
        tmp_path,
        *("jnp.ones(1 << 20)", fails, "%jaxlint_holders"),
        *("%xdel _2", "1/0", "import gc; gc.collect()\n%jaxlint_holders"),
    )
    text = shown(before)
    assert text.index("the last traceback") < text.index("Out[2]"), text
    assert "also kept as _" in text and "%xdel _2" in text and "1/0" in text
    assert "Out[2]" in shown(before, "text/html")
    assert shown(after) == "No JAX array is alive."


def test_the_result_that_outlives_a_reset_is_named(tmp_path):
    advice = "del get_ipython().user_ns_hidden['_']"
    cells = ("jnp.ones(1 << 20)", "%reset -f out", "%jaxlint_holders", advice, "%jaxlint_holders")
    more = (advice.replace("'_'", "'_2'"), "%jaxlint_holders")
    _, _, before, _, between, _, after = map(shown, outputs(tmp_path, *cells, *more))
    # IPython 7 keeps it under its number too.
    assert between == after or more[0] in between
    assert before.startswith("IPython's copy of _ ") and advice in before
    assert after == "No JAX array is alive."


def test_a_watched_block_in_a_plain_cell_has_its_finding(tmp_path):
    cell = """import jaxlint
kept = []
with jaxlint.watch() as w:
    for n in range(30):
        kept.append(jnp.full(1 << 20, 1.0 * n))
w.report"""
    text = shown(*outputs(tmp_path, cell))
    assert "JXL131 error" in text and "Cell In[2]:5" in text and "kept[*]" in text, text


@pytest.mark.parametrize("magic", ["", "%%time\n"], ids=["plain", "timed"])
def test_run_measures_the_cells_of_a_notebook(tmp_path, magic):
    loop = "for step in range(40):\n    jax.jit(lambda x: x + step)(1.0)"
    hidden = """import time
kept = eval("[]")
for n in range(40):
    kept.append(jnp.full(1 << 21, 1.0 * n)), time.sleep(0.03)"""
    nbformat.write(
        notebook("import jax, jax.numpy as jnp", magic + loop, hidden), tmp_path / "a.ipynb"
    )
    jupyter = f"{shlex.quote(sys.executable)} -m jupyter nbconvert --execute --to notebook a.ipynb"
    done = run("jaxlint", "a.ipynb", "--run", jupyter, "--output-format=json", cwd=tmp_path)
    assert [
        (f["path"], f["cell"], f["line"], f["code"], f["verification"]["verdict"])
        for f in sorted(json.loads(done.stdout)["findings"], key=lambda one: one["cell"])
    ] == [
        ("a.ipynb", 2, 2 + bool(magic), "JXL101", "recompiles"),
        ("a.ipynb", 3, 4, "JXL131", "leaks"),
    ], done.stdout
