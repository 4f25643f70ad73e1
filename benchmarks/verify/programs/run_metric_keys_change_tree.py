"""The batch's dict has a new key on each step, so the jit keeps an executable for each."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def pooled(readings):
    return sum(jnp.mean(value) for value in readings.values())


def poll(tick):
    return {f"sensor_{tick}": jnp.ones(8), "reference": jnp.zeros(8)}


tick = 0
while tick < 50:
    level = pooled(poll(tick))  # truth: JXL131 leaks
    tick += 1
    time.sleep(0.02)
print(float(level))
