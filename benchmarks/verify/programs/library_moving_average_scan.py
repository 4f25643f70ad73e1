"""Each call scans a new closure eagerly, and its executable is kept."""

import jax
import jax.numpy as jnp


def moving_average(values: jax.Array, decay: float = 0.9) -> jax.Array:
    def blend(mean, value):
        mean = decay * mean + (1 - decay) * value
        return mean, mean

    start = jnp.zeros_like(values[0])
    return jax.lax.scan(blend, start, values)[1]  # truth: JXL901 leaks
