"""Each iteration calls cg eagerly, which compiles and keeps a new loop."""

import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg


def smallest_eigenvector(matrix, vector, num_iters=25):
    for _ in range(num_iters):
        vector, _ = cg(matrix, vector, maxiter=20)  # truth: JXL104 leaks
        vector = vector / jnp.linalg.norm(vector)
    return vector
