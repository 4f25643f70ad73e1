"""The short last batch of the first epoch costs one extra compile, and nothing grows."""

import time

import jax
import jax.numpy as jnp
import numpy as np


def batches(rows, size):
    for start in range(0, len(rows), size):
        yield rows[start : start + size]


@jax.jit
def track_mean(mean, batch):
    return 0.9 * mean + 0.1 * batch.mean(axis=0)


rows = np.random.default_rng(0).normal(size=(2410, 6)).astype(np.float32)
mean = jnp.zeros(6)
for _ in range(3):
    for batch in batches(rows, 16):
        mean = track_mean(mean, batch)
        time.sleep(0.005)
print(mean)
