"""Each call of the helper compiles a new jit and drops it; map supplies the loop."""

import jax
import jax.numpy as jnp
import numpy as np


def diameter(points):
    spread = jax.jit(lambda p: jnp.abs(p[:, None] - p[None]).max())  # truth: JXL901 recompiles
    return float(spread(points))


clouds = np.random.default_rng(3).normal(size=(25, 10, 2))
print(max(map(diameter, clouds)))
