"""The solver is replaced by its jitted form through a table, so cg compiles once."""

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg


def newton_direction(hessian, gradient):
    return cg(hessian, gradient, maxiter=8)[0]  # truth: JXL104 refuted


namespace = globals()
for name, transform in {"newton_direction": jax.jit}.items():
    namespace[name] = transform(namespace[name])

hessian, x = jnp.diag(jnp.arange(1.0, 7.0)), jnp.ones(6)
for _ in range(40):
    x = x - 0.1 * newton_direction(hessian, hessian @ x)
print(x)
