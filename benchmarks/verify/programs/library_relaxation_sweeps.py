"""Each sweep runs an eager fori_loop of a new lambda, and its executable is kept."""

import jax.numpy as jnp
from jax import lax


def jacobi(u, weight):
    return (1 - weight) * u + weight * 0.5 * (jnp.roll(u, 1) + jnp.roll(u, -1))


def relax(u, n_sweeps, weight=0.6):
    for sweep in range(n_sweeps):
        u = lax.fori_loop(0, 5, lambda _, v: jacobi(v, weight), u)  # truth: JXL102 leaks
        print(sweep, float(jnp.abs(u).max()))
    return u
