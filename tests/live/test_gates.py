"""`assert_steady` and the marker neither pass a fault nor fail what is steady."""

import shutil

import jax
import jax.numpy as jnp
import pytest
from support import FIXTURES, run, write

import jaxlint

pytestmark = pytest.mark.each_jax
DEAF = """\
    import jax, pytest, jaxlint
    from jax._src import dispatch
    dispatch.BACKEND_COMPILE_EVENT += "_v2"

    def fresh():
        jax.jit(lambda x: x + 1)(1.0)

    def test_steady():
        jaxlint.assert_steady(fresh)

    @pytest.mark.jaxlint(max_compiles=1)
    def test_marked():
        fresh(), fresh()
    """


@pytest.mark.slow
def test_the_gates_are_right(tmp_path):
    shutil.copy(FIXTURES / "harm/test_gates.py", tmp_path)
    assert "3 passed, 3 xfailed" in run("pytest", cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_gate_that_cannot_see_does_not_pass(tmp_path):
    write(tmp_path, {"test_it.py": DEAF})
    out = run("pytest", cwd=tmp_path).stdout
    assert "2 failed" in out and out.count("Could not tell: jax") >= 2


@pytest.mark.parametrize("period", [2, 4, 7, 9])
def test_a_buffer_that_is_drained_is_steady(period):
    step, pending = jax.jit(lambda x: x + 1), []

    def work():
        pending.append(step(1.0))
        if len(pending) == period:
            pending.clear()

    assert jaxlint.assert_steady(work) is None


def test_a_ring_that_is_overwritten_is_steady():
    step, slots = jax.jit(lambda x: x + 1), iter(range(20))
    ring = [jnp.zeros(3) for _ in range(20)]
    assert jaxlint.assert_steady(lambda: ring.__setitem__(next(slots), step(ring[0]))) is None
