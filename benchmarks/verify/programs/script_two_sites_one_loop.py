"""In one loop, a fresh jit only recompiles while an eager while_loop keeps its executables."""

import jax
import jax.numpy as jnp

field = jnp.linspace(1.0, 9.0, 12)
for sweep in range(22):
    field = jax.jit(lambda u: 3 * u + jnp.roll(u, 1))(field)  # truth: JXL101 recompiles
    field = jax.lax.while_loop(lambda u: u.max() > 1, lambda u: u / 2, field)  # truth: JXL102 leaks
    if sweep % 10 == 0:
        print(sweep, float(field.sum()))
