"""Each call compiles a new jit and keeps nothing."""

import jax
import jax.numpy as jnp


def standardise(x, eps=1e-6):
    def scale(values):
        return (values - jnp.mean(values)) / (jnp.std(values) + eps)

    return jax.jit(scale)(x)  # truth: JXL901 recompiles
