"""`--verify` on findings that running a script does not reach."""

import ast
import json
import subprocess
import sys

import pytest
from support import FRESH_JIT, run, verify, write

from jaxlint.syntax.queries import Tree
from jaxlint.verify.snippets import usage

slow = pytest.mark.slow

TRAIN = """\
    import jax, jax.numpy as jnp

    @jax.jit
    def step(params, x, y):
        loss = lambda p: jnp.mean((x @ p["w"] + p["b"] - y) ** 2)
        value, grads = jax.value_and_grad(loss)(params)
        return jax.tree_util.tree_map(lambda p, g: p - 0.01 * g, params, grads), value

    def train(params, data, steps):
        losses = []
        for _ in range(steps):
            for x, y in data:
                params, loss = step(params, x, y)  # the user's own comment
                losses.append(loss)
        return losses
    """


def verify_all(folder, files, *args):
    write(folder, {**files, "pyproject.toml": ""})
    done = run("jaxlint", "--verify", "--output-format=json", *args, cwd=folder)
    assert done.stdout, done.stderr
    return done, [finding["verification"] for finding in json.loads(done.stdout)["findings"]]


def run_alone(snippet, folder):
    """Run a kept snippet away from its project, and give its last line."""
    folder.mkdir()
    (folder / "snippet.py").write_text(snippet.read_text())
    done = subprocess.run(
        [sys.executable, "snippet.py"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_a_value_is_made_up_for_a_range_with_only_keywords():
    tree = Tree("a.py", "def f(n):\n    return tf.range(start=0, limit=n)\n")
    [parameter] = tree.all(ast.arg)
    assert usage.Inventor(30).of_target(tree, parameter) == "1"


@pytest.mark.each_jax
def test_a_function_that_nothing_calls_gets_made_up_inputs(tmp_path):
    _, [result] = verify(tmp_path, TRAIN)
    assert (result["verdict"], result["inputs"]) == ("leaks", "synthesised")
    assert (result["per_iteration"]["arrays"], result["per_iteration"]["array_bytes"]) == (1, 4)


@slow
def test_bytes_follow_annotations_defaults_and_call_sites(tmp_path):
    script = """\
        from __future__ import annotations
        import jax, jax.numpy as jnp
        step = jax.jit(lambda x: x + 1)
        def annotated(x: Float[Array, "100 4"], steps: int):
            kept = []
            for _ in range(steps):
                kept.append(step(x))
        def defaulted(size=1600, steps=30):
            kept = []
            for _ in range(steps):
                kept.append(step(jnp.ones(size)))
        def called(x):
            kept = []
            for _ in range(50):
                kept.append(step(x))
        def never(missing):
            missing.load()
            raise called(jnp.ones((64, 100)))
        """
    _, results = verify(tmp_path, script)
    assert [r["per_iteration"]["array_bytes"] for r in results] == [1600, 6400, 25600]


@pytest.mark.each_jax
@pytest.mark.slow
def test_a_chain_across_files_is_kept_as_one_script(tmp_path):
    files = {
        "work/pkg/__init__.py": "import absent_module\nfrom .ops import smooth\n",
        "work/pkg/ops.py": """\
            import jax
            from . import settings
            def smooth(x):
                return jax.lax.cond(True, lambda: x * settings.GAIN, lambda: x)
            def unrelated():
                raise SystemExit
            unrelated()
            """,
        "work/pkg/settings.py": "GAIN = 0.5\nDATA = open('absent.txt')\n",
        "work/pkg/fit.py": """\
            import pkg, absent_logger
            class Fitter:
                def __init__(self, rounds):
                    self.rounds = rounds
                def fit(self, x):
                    for _ in range(self.rounds):
                        x = pkg.smooth(x)
                        absent_logger.log(print(x.shape))
            """,
    }
    write(tmp_path, files)
    _, [result] = verify_all(tmp_path / "work", {}, "pkg/ops.py", "--keep-snippets", "kept")
    assert (result["verdict"], result["per_iteration"]["executables"]) == ("leaks", 1)
    snippet = tmp_path / "work" / result["snippet"]
    assert "unrelated" not in snippet.read_text()
    assert int(run_alone(snippet, tmp_path / "elsewhere").split()[-2]) >= 20


@pytest.mark.slow
def test_a_script_whose_other_parts_fail_is_cut_down(tmp_path):
    script = f"import absent_module\nimport os\nos.abort()\n{FRESH_JIT}"
    _, [result] = verify(tmp_path, script)
    assert (result["verdict"], result["inputs"], result["cut_down"]) == (
        "recompiles",
        "program",
        True,
    )
    assert "absent_module" in result["reason"]


@slow
def test_a_notebook_with_a_failing_cell_and_missing_data(tmp_path):
    cells = [
        "import jax, numpy as np",
        "1 / 0",
        "data = np.load('absent.npz')",
        "for i in range(20):\n    jax.jit(lambda x: x * i)(data['images'])",
    ]
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": s} for s in cells]})
    _, [result] = verify_all(tmp_path, {"n.ipynb": notebook}, "n.ipynb")
    assert (result["verdict"], result["inputs"]) == ("recompiles", "synthesised")


@pytest.mark.slow
def test_a_snippet_never_refutes_and_says_what_to_try(tmp_path):
    script = """\
        import jax.numpy as jnp
        def train(steps):
            kept = []
            for _ in range(steps):
                kept.append(jnp.ones(2).sum())
                eval("kept.clear()")
        """
    done, [result] = verify(tmp_path, script)
    assert (done.returncode, result["verdict"]) == (1, "unverified")
    assert "try jaxlint script.py --run 'python " in result["reason"]


@slow
def test_a_missing_module_may_be_what_empties_the_container(tmp_path):
    script = """\
        import jax.numpy as jnp
        from absent_module import flush
        x, kept = jnp.ones(2), []
        for _ in range(50):
            x, loss = x / 2, x.sum()
            kept.append(loss)
            flush(kept)
        """
    _, [result] = verify(tmp_path, script)
    assert (result["verdict"], "may empty it" in result["reason"]) == ("unverified", True)


@slow
def test_findings_in_one_loop_share_a_run_and_snippets_are_guarded(tmp_path):
    script = """\
        import jax
        def train(x, steps):
            kept = []
            open("checkpoint", "w").write("overwritten")
            for i in range(steps):
                kept.append(jax.jit(lambda x: x + i)(x))
        """
    write(tmp_path, {"checkpoint": "precious"})
    done, results = verify(tmp_path, script)
    assert [result["verdict"] for result in results] == ["leaks", "recompiles"]
    assert done.stderr.count("Running") == 1
    assert (tmp_path / "checkpoint").read_text() == "precious"


@slow
def test_wrappers_that_nothing_calls_are_called_with_shapes_that_fit(tmp_path):
    script = """\
        import jax, jax.numpy as jnp
        TABLE = jnp.ones((700, 500))
        lookup = jax.jit(lambda x: x @ TABLE)
        def make(scale):
            @jax.jit
            def inner(x, y):
                return x @ TABLE + y @ TABLE.T @ TABLE
            return scale, inner
        class Index:
            def __init__(self):
                self.query = jax.jit(lambda x: TABLE @ x)
        """
    _, results = verify(tmp_path, script)
    assert [result["retained_bytes"] for result in results] == [1_400_000] * 3, results


@slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("__import__('time').sleep(600)", "timeout of 12 s"),
        ("__import__('ctypes').string_at(0)", "Segmentation fault"),
        ("while True: print('flood' * 999, file=__import__('sys').stderr)", "timeout of 12 s"),
        ("[b'x' * (50 << 20) for _ in range(100)]", "--verify-memory of 1 GiB"),
    ],
)
def test_a_faulty_child_costs_only_its_own_findings(tmp_path, fault, cause):
    faulty = f"import jax\ndef f():\n    for i in range(20):\n        {fault}\n"
    files = {"a.py": faulty + "        jax.jit(lambda: i)()\n", "b.py": FRESH_JIT}
    _, [first, second] = verify_all(
        tmp_path, files, ".", "--verify-timeout=12", "--verify-memory=1G"
    )
    assert (first["verdict"], second["verdict"]) == ("unverified", "recompiles")
    assert cause in first["reason"]


@slow
def test_a_wait_for_input_is_stepped_over(tmp_path):
    waits = "import jax\ndef f():\n    for i in range(20):\n        input()\n"
    _, [result] = verify_all(tmp_path, {"a.py": waits + "        jax.jit(lambda: i)()\n"}, ".")
    assert (result["verdict"], result["inputs"]) == ("recompiles", "synthesised")
