"""Initialising layers of many widths compiles a lot and makes many arrays, then all is flat."""

import itertools
import time

import jax
import jax.numpy as jnp


def init_layer(fan_in, fan_out):
    return {"w": jnp.full((fan_in, fan_out), 1 / fan_in), "b": jnp.zeros(fan_out)}


@jax.jit
def forward(layers, x):
    for layer in layers:
        x = jnp.tanh(x @ layer["w"] + layer["b"])
    return x


widths = [8, *range(10, 26), 8]
layers = [init_layer(a, b) for a, b in itertools.pairwise(widths)]
x = jnp.ones((4, 8))
for _ in range(300):
    x = forward(layers, x)
    time.sleep(0.005)
print(float(x.mean()))
