"""JAX is the judge: a bad fixture is measured bad, and its repaired twin flat."""

import gc
import re

import jax
import pytest
from oracle import constant_bytes, cost, counts
from support import FIXTURES

PAIRED = sorted(FIXTURES.glob("JXL*/*_bad.py")) + sorted(FIXTURES.glob("JXL*/*_good.py"))
LOOPING = [path for path in PAIRED if "PASSES" in path.read_text()]
CALLS = {
    "captured_table": "nearest(np.ones(1024, 'float32'))",
    "captured_weights_bad": "predict(jnp.ones((4, 2048)))",
    "captured_weights_good": "predict(weights, jnp.ones((4, 2048)))",
}


def ids(path):
    return path.stem


def fixtures(*stems):
    return [path for path in PAIRED if path.stem.startswith(stems)]


def is_bad(path):
    return path.stem.endswith("_bad")


@pytest.fixture(autouse=True)
def _fresh_caches():
    yield
    gc.unfreeze()
    jax.clear_caches()


def test_every_paired_fixture_is_run():
    others = fixtures("captured_", "breakpoint_pins", "last_activation", "ragged")
    assert set(LOOPING) | set(others) == set(PAIRED)


def slow_if_heavy(path):
    return pytest.param(path, marks=[pytest.mark.slow] * path.stem.startswith(("lbfgs", "svi")))


@pytest.mark.parametrize("path", [slow_if_heavy(path) for path in LOOPING], ids=ids)
def test_cost_grows_with_the_passes_only_if_bad(path):
    few, many = (5, 10) if path.parent.name == "JXL903" else (2, 4)

    def run(passes):
        text = re.sub(r"PASSES = .*", f"PASSES = {passes}", path.read_text())
        return cost(text, {"__name__": __name__})

    run(few)
    gc.freeze()
    shorter = run(few)
    assert ((run(many) - shorter).outcome != "harmless") == is_bad(path)


@pytest.mark.parametrize("path", fixtures("captured_"), ids=ids)
def test_the_array_is_a_constant_of_the_jit_only_if_bad(path):
    namespace = {}
    exec(path.read_text(), namespace)
    call = next(call for stem, call in CALLS.items() if path.stem.startswith(stem))
    size = constant_bytes(lambda: eval(call, namespace))
    assert (size >= 16 << 20) == is_bad(path)


@pytest.mark.parametrize("path", fixtures("breakpoint_pins"), ids=ids)
def test_the_grid_outlives_its_function_only_if_bad(path):
    counts()
    before = sum(array.nbytes for array in jax.live_arrays())
    exec(path.read_text().partition("while True")[0], {})
    counts()
    assert (sum(array.nbytes for array in jax.live_arrays()) - before >= 1 << 20) == is_bad(path)


@pytest.mark.parametrize("path", fixtures("last_activation"), ids=ids)
def test_a_tracer_is_left_behind_only_if_bad(path):
    namespace = {}
    exec(path.read_text(), namespace)
    assert isinstance(namespace["probe"].hidden, jax.core.Tracer) == is_bad(path)
