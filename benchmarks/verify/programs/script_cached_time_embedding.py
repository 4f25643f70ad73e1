"""The cache gains an array for every time step, and no time step comes twice."""

from functools import cache

import jax.numpy as jnp


@cache  # truth: JXL113 leaks
def time_embedding(t):
    return jnp.sin(t * jnp.exp(-jnp.arange(512) / 64))


def sample(steps):
    x = jnp.zeros(512)
    for t in range(steps):
        x = 0.9 * x + 0.1 * time_embedding(t)
    return x


print(float(sample(80).mean()))
