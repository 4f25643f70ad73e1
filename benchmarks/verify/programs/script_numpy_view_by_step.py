"""On CPU each numpy.asarray is a view, which keeps its device array alive."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def power_step(matrix, vector):
    image = matrix @ vector
    return image / jnp.linalg.norm(image), jnp.linalg.norm(image - vector)


matrix, vector = jnp.diag(jnp.arange(1.0, 9.0)), jnp.ones(8)
residuals = {}
for iteration in range(150):
    vector, residual = power_step(matrix, vector)
    residuals[iteration] = np.asarray(residual)  # truth: JXL111 leaks
print(residuals[149])
