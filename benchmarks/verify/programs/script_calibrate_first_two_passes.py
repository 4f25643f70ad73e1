"""The branch with the fresh jit runs on the first two of sixty passes and never again."""

import jax
import jax.numpy as jnp


@jax.jit
def iterate(x):
    return 0.9 * x


x = jnp.full(8, 50.0)
for _ in range(60):
    if float(x.max()) > 1.0:
        x = jax.jit(lambda v: v / 10)(x)  # truth: JXL101 refuted
    x = iterate(x)
print(x)
