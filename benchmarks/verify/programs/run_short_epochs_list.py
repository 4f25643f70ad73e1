"""A list of accuracies is rebuilt in each of eight epochs, so memory is a level sawtooth."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def accuracy(threshold, offset):
    return jnp.mean(jnp.sin(jnp.arange(100.0) + offset) > threshold)


def offsets():
    for offset in range(60):
        time.sleep(0.005)
        yield offset


for epoch in range(8):
    accuracies = [accuracy(0.1 * epoch, offset) for offset in offsets()]
    print(epoch, float(jnp.stack(accuracies).mean()))
