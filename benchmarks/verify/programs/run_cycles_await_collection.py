"""Each step's array sits in a reference cycle, which the garbage collector frees in time."""

import time

import jax
import jax.numpy as jnp


class Node:
    def __init__(self, value):
        self.value = value
        self.root = self


@jax.jit
def expand(value):
    return jnp.tanh(value + 0.1)


node = Node(jnp.zeros(128))
for _ in range(2000):
    node = Node(expand(node.value))
    time.sleep(0.001)
print(float(node.value.sum()))
