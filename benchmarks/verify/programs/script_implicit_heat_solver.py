"""Each implicit time step calls cg eagerly, which compiles and keeps a new loop."""

import jax.numpy as jnp
from jax.scipy.sparse import linalg


class Rod:
    def __init__(self, cells):
        laplacian = 2 * jnp.eye(cells) - jnp.eye(cells, k=1) - jnp.eye(cells, k=-1)
        self.system = jnp.eye(cells) + 0.1 * laplacian
        self.heat = jnp.linspace(0.0, 1.0, cells)

    def advance(self):
        self.heat, _ = linalg.cg(self.system, self.heat, maxiter=10)  # truth: JXL104 leaks


rod = Rod(12)
for _ in range(21):
    rod.advance()
print(float(rod.heat.max()))
