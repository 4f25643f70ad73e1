"""The returned jit holds a 4 MiB matrix of random frequencies."""

import jax
import jax.numpy as jnp


def make_feature_map(seed=0):
    frequencies = jax.random.normal(jax.random.key(seed), (1024, 1024))

    @jax.jit  # truth: JXL112 retains
    def features(x):
        return jnp.cos(jnp.mean(x) * frequencies).mean(axis=0)

    return features
