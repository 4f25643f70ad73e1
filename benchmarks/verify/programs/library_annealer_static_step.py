"""The method passes its step number as a static argument, adding an executable a step."""

from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="step")
def sharpen(logits, step):
    temperature = 2.0 * 0.95**step
    return logits + 0.1 * jnp.tanh(logits / temperature)


class Annealer:
    def __init__(self, scale: float = 1.0):
        self.scale = scale

    def run(self, logits: jax.Array, iterations: int) -> jax.Array:
        for step in range(iterations):
            logits = sharpen(logits, step)  # truth: JXL103 leaks
        return self.scale * logits
