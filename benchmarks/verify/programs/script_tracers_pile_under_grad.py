"""Every eager gradient appends one more escaped tracer to a global list."""

import jax
import jax.numpy as jnp

penalties = []


def objective(theta):
    penalty = 0.1 * jnp.sum(theta**2)
    penalties.append(penalty)  # truth: JXL114 leaks
    return jnp.sum(jnp.cos(theta)) + penalty


theta = jnp.linspace(0.1, 1.0, 6)
for _ in range(40):
    theta = theta - 0.1 * jax.grad(objective)(theta)
print(theta, len(penalties))
