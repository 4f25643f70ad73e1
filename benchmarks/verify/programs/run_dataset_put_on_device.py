"""Three hundred batches are put on the device at the start, and training adds nothing."""

import time

import jax
import jax.numpy as jnp
import numpy as np


def load(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        time.sleep(0.001)
        yield rng.normal(size=(64, 32)).astype(np.float32)


@jax.jit
def oja(w, batch):
    w = w + 0.01 * batch.T @ (batch @ w)
    return w / jnp.linalg.norm(w)


dataset = [jax.device_put(batch) for batch in load(300)]
w = jnp.ones(32)
for _ in range(2):
    for batch in dataset:
        w = oja(w, batch)
        time.sleep(0.003)
print(float(w.sum()))
