"""Every prefix of the series has a new shape, and adds executables."""

import jax
import jax.numpy as jnp


def expanding_mean(series: jax.Array) -> list[float]:
    means = []
    for end in range(1, len(series) + 1):
        means.append(float(jnp.mean(series[:end])))  # truth: JXL105 leaks
    return means
