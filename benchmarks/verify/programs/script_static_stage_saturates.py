"""The static argument is updated on every step but only ever takes three values."""

from functools import partial

import jax
import jax.numpy as jnp


@partial(jax.jit, static_argnames="damping")
def settle(x, damping):
    return x - damping * jnp.tanh(x)


x, damping = jnp.linspace(-2.0, 2.0, 9), 0.5
for _ in range(80):
    x = settle(x, damping=damping)  # truth: JXL103 refuted
    damping *= 0.5
    damping = max(damping, 0.125)
print(x)
