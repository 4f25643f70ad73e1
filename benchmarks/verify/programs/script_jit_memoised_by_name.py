"""The factory is swapped for a cached copy through globals(), so its jit compiles once."""

import functools

import jax
import jax.numpy as jnp


def make_integrator(dt):
    return jax.jit(lambda q, p: (q + dt * p, p - dt * jnp.sin(q)))  # truth: JXL101 refuted


def memoise(*names):
    globals().update({name: functools.cache(globals()[name]) for name in names})


memoise("make_integrator")
q, p = jnp.ones(3), jnp.zeros(3)
for _ in range(60):
    q, p = make_integrator(0.01)(q, p)
print(q, p)
