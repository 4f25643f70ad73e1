"""Sequences are padded to twelve bucket lengths, each compiled once and then reused."""

import time

import jax
import jax.numpy as jnp
import numpy as np


def pad_to_bucket(sequence):
    return np.pad(sequence, (0, -len(sequence) % 16))


@jax.jit
def encode(sequence):
    return jnp.sum(jnp.tanh(sequence))


rng, total = np.random.default_rng(7), 0.0
for _ in range(400):
    sequence = np.ones(rng.integers(1, 193), dtype=np.float32)
    total += float(encode(pad_to_bucket(sequence)))
    time.sleep(0.005)
print(total)
