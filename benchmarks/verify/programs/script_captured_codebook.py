"""The jitted quantiser holds on to an 8 MiB codebook that it closes over."""

import jax
import jax.numpy as jnp


def build_quantiser():
    codebook = jax.random.normal(jax.random.key(0), (8192, 256))

    @jax.jit  # truth: JXL112 retains
    def quantise(vector):
        return jnp.argmax(codebook @ vector)

    return quantise


quantise = build_quantiser()
print(int(quantise(jnp.ones(256))))
