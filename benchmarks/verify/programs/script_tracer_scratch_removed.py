"""The tracer put in the scratch list is taken out again before the trace ends."""

import operator

import jax
import jax.numpy as jnp

skips = []
take = operator.methodcaller("pop")


@jax.jit
def residual_block(x):
    skips.append(x * 0.5)  # truth: JXL114 refuted
    hidden = jnp.tanh(x)
    return hidden + take(skips)


x = jnp.ones(8)
for _ in range(25):
    x = residual_block(x)
print(x, skips)
