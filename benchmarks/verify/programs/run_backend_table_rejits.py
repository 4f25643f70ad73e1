"""A compiler looked up by name wraps a new lambda on each step, which compiles and is dropped."""

import importlib
import time

import jax.numpy as jnp

OPTIONS = {"backend": "jax", "compiler": "jit"}


def compiled(function):
    return getattr(importlib.import_module(OPTIONS["backend"]), OPTIONS["compiler"])(function)


def simulate(x, steps):
    for _ in range(steps):
        move = compiled(lambda v: v + 0.01 * jnp.cos(v))
        x = move(x)  # truth: JXL131 recompiles
        time.sleep(0.02)
    return x


print(simulate(jnp.zeros(4), 50))
