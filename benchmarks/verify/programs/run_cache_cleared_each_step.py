"""The jit's cache is cleared after every step, so it compiles again and keeps nothing."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def update(x):
    return x - 0.1 * jnp.sin(x)


def free_memory(*functions):
    for function in functions:
        function.clear_cache()


x = jnp.ones(32)
for _ in range(50):
    x = update(x)  # truth: JXL131 recompiles
    free_memory(update)
    time.sleep(0.02)
print(float(x.sum()))
