"""`pytest --jaxlint` and the marker, in a real pytest."""

import re

import pytest
from support import run, write

SUITE = """\
    import jax, jax.numpy as jnp, numpy as np
    CACHE = {}

    def test_ragged():
        total = jax.jit(lambda batch: batch.sum())
        for size in range(1, 9):
            total(np.ones(size))

    def test_leaves():
        CACHE["weights"] = jnp.ones(1 << 20)

    def test_tidy():
        assert jnp.ones(1 << 20).sum()

    def test_wrong():
        assert False
    """
MARKED = """\
    import jax, jax.numpy as jnp, pytest
    KEPT = []

    @pytest.mark.jaxlint(max_compiles=1)
    def test_once():
        step = jax.jit(lambda x: x + 1)
        step(step(jnp.arange(7) * 3)), jnp.zeros((4, 8)), jnp.zeros((8, 2))

    @pytest.mark.jaxlint(max_compiles=0)
    @pytest.mark.parametrize("x", [pytest.param(1, marks=pytest.mark.jaxlint(max_compiles=None))])
    def test_lifted(x):
        jax.jit(lambda x: x + 1)(x)

    @pytest.mark.jaxlint(max_compiles=0)
    def test_growing():
        for size in range(20, 32):
            jnp.zeros(size)

    @pytest.mark.jaxlint(max_compiles=1)
    def test_often():
        step = jax.jit(lambda x, rate: x * rate, static_argnames="rate")
        for rate in range(4):
            step(1.0, rate=rate)

    @pytest.mark.jaxlint(max_kept="1 MiB")
    def test_keeps():
        KEPT.append(jnp.ones(1 << 20))

    @pytest.mark.jaxlint(max_kept="1 MiB")
    def test_lets_go():
        large = [jnp.ones(1 << 20)]
        large.append(large)

    @pytest.mark.jaxlint(max_compile=1)
    def test_misspelt():
        pass

    @pytest.mark.jaxlint(max_kept="much")
    def test_no_size():
        pass

    @pytest.mark.xfail(strict=True)
    @pytest.mark.jaxlint(max_compiles=0)
    def test_known():
        jax.jit(lambda x: x + 1)(1.0)
    """


def pytest_in(folder, text, *flags, env=None):
    write(folder, {"test_it.py": text, "pytest.ini": "[pytest]\n"})
    return run(
        "pytest", "--strict-markers", "-Werror::pytest.PytestWarning", *flags, cwd=folder, env=env
    )


@pytest.mark.slow
@pytest.mark.each_jax
@pytest.mark.parametrize("flags", [(), ("-n", "2")], ids=["alone", "xdist"])
def test_the_summary_names_causes_and_holders(tmp_path, flags):
    done = pytest_in(tmp_path, SUITE, "--jaxlint", *flags)
    compiling, _, leaving = done.stdout.partition("Tests that leave arrays behind:")
    assert "1 failed, 3 passed" in done.stdout and "4 tests: " in compiling
    assert re.search(r"compile most:\n.*test_ragged: 8 compiles.*\n.*\n.*batch.*shape", compiling)
    assert re.search(r"test_leaves: 1 array \(4(\.0)? MiB\)\n.*CACHE", leaving), done.stdout
    assert "test_tidy" not in leaving


@pytest.mark.each_jax
@pytest.mark.parametrize("flags", [(), pytest.param(("-n", "2"), marks=pytest.mark.slow)], ids=str)
def test_the_marker_fails_a_test_that_passes_a_limit(tmp_path, flags):
    out = pytest_in(tmp_path, MARKED, *flags).stdout
    failed = set(re.findall(r"FAILED test_it.py::test_(\w+)", out))
    assert failed == {"often", "keeps", "misspelt", "no_size", "growing"}, out
    assert "3 passed, 1 xfailed" in out
    assert re.search(r"4 compiles, over max_compiles=1\n.*\n.*rate", out)
    assert re.search(r"over max_kept=1(\.0)? MiB\n.*held by.*KEPT\[", out)
    assert "takes max_compiles and max_kept" in out and "max_kept cannot be 'much'" in out


def test_unused_it_imports_nothing_heavy(tmp_path):
    text = """\
        import sys
        def test_it():
            ours = {name for name in sys.modules if name.startswith(("jax", "libcst"))}
            assert ours == {"jaxlint", "jaxlint.pytest_plugin"}
        """
    only_ours = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = pytest_in(tmp_path, text, "-p", "jaxlint", env=only_ours)
    assert "1 passed" in done.stdout, done.stdout
