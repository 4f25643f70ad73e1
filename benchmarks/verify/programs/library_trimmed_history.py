"""The history is cut to its last three entries on every step, so it does not grow."""

import operator

import jax
import jax.numpy as jnp

keep_last_three = operator.methodcaller("__delitem__", slice(None, -3))


@jax.jit
def contract(x):
    return 0.9 * x, jnp.sum(jnp.abs(x))


def converge(x, steps=100):
    norms = []
    for _ in range(steps):
        x, norm = contract(x)
        norms.append(norm)  # truth: JXL111 refuted
        keep_last_three(norms)
    return x, norms
