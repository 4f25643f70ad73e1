"""Ask JAX itself what a program does. This shares no code with `--verify`."""

import gc
import re
from typing import NamedTuple

import jax

VERSION = tuple(map(int, re.findall(r"\d+", jax.__version__)[:3]))
_compiles = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: event.endswith("backend_compile_duration") and _compiles.append(event)
)


class Counts(NamedTuple):
    compiles: int
    executables: int
    arrays: int

    def __sub__(self, other):
        return Counts(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))

    @property
    def outcome(self):
        if self.executables > 0 or self.arrays > 0:
            return "leaks"
        return "recompiles" if self.compiles > 0 else "harmless"


def counts():
    gc.collect()
    executables = jax.devices()[0].client.live_executables()
    return Counts(len(_compiles), len(executables), len(jax.live_arrays()))


def cost(text, namespace):
    """What running `text` compiles, and leaves alive in and beside `namespace`."""
    before = counts()
    exec(text, namespace)
    return counts() - before


def loop(body, start, stop):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return f"for i in range({start}, {stop}):\n{lines}"


def cost_of_loop(setup, body):
    """What two more passes of a loop cost, after two to warm up."""
    namespace = {"__name__": __name__}
    exec(setup, namespace)
    exec(loop(body, 1, 3), namespace)
    gc.collect()
    gc.freeze()
    try:
        return cost(loop(body, 3, 5), namespace)
    finally:
        gc.unfreeze()
        jax.clear_caches()


def constant_bytes(call):
    """The size of the float32 constants in the one jitted function that `call` runs."""
    [inner] = [e.params["jaxpr"] for e in jax.make_jaxpr(call)().eqns if "jaxpr" in e.params]
    literals = [getattr(v, "val", None) for equation in inner.eqns for v in equation.invars]
    return sum(getattr(constant, "size", 0) * 4 for constant in (*inner.consts, *literals))
