"""Adam trains with an evaluation every hundred steps; only the best parameters are kept."""

import time

import jax
import jax.numpy as jnp
import optax

tx = optax.adam(1e-2)


def loss_fn(params, x):
    return jnp.mean((params["slope"] * x + params["bias"] - jnp.sin(x)) ** 2)


@jax.jit
def train_step(params, opt_state, x):
    updates, opt_state = tx.update(jax.grad(loss_fn)(params, x), opt_state)
    return optax.apply_updates(params, updates), opt_state


evaluate = jax.jit(loss_fn)
params = {"slope": jnp.zeros(()), "bias": jnp.ones(())}
opt_state, best = tx.init(params), (float("inf"), params)
train_x, test_x = jnp.linspace(-1, 1, 64), jnp.linspace(-1, 1, 200)
for step in range(1, 501):
    params, opt_state = train_step(params, opt_state, train_x)
    if step % 100 == 0 and (error := float(evaluate(params, test_x))) < best[0]:
        best = (error, params)
    time.sleep(0.003)
print(best[0])
