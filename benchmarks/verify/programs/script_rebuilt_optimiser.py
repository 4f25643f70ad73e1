"""A new Optax optimiser is a new static argument on each step, and each is kept compiled."""

from functools import partial

import jax
import jax.numpy as jnp
import optax


@partial(jax.jit, static_argnames="tx")
def fit_step(params, opt_state, tx):
    grads = jax.grad(lambda p: jnp.sum((p - 3.0) ** 2))(params)
    updates, opt_state = tx.update(grads, opt_state)
    return optax.apply_updates(params, updates), opt_state


params = jnp.zeros(6)
opt_state = optax.sgd(0.1).init(params)
for epoch in range(24):
    tx = optax.sgd(0.1 * 0.95**epoch)
    params, opt_state = fit_step(params, opt_state, tx)  # truth: JXL103 leaks
print(params)
