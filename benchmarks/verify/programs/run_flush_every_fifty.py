"""Pending losses pile up for fifty steps and are then drained, again and again."""

import time

import jax
import jax.numpy as jnp


class Meter:
    def __init__(self):
        self.pending, self.values = [], []

    def add(self, value):
        self.pending.append(value)
        if len(self.pending) == 50:
            self.values.extend(item.item() for item in self.pending)
            self.pending.clear()


step = jax.jit(lambda w: (0.995 * w, jnp.mean(w**2)))
meter, w = Meter(), jnp.ones(64)
for _ in range(540):
    w, loss = step(w)
    meter.add(loss)
    time.sleep(0.004)
print(meter.values[-1])
