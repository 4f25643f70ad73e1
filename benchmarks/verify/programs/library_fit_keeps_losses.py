"""The fit keeps one device scalar for each of its steps."""

import jax
import jax.numpy as jnp


@jax.jit
def _step(w: jax.Array, x: jax.Array, y: jax.Array, lr: float):
    loss, grad = jax.value_and_grad(lambda w: jnp.mean((x @ w - y) ** 2))(w)
    return w - lr * grad, loss


def fit(x: jax.Array, y: jax.Array, num_steps: int = 200, lr: float = 1e-2):
    w = jnp.zeros(x.shape[1])
    losses = []
    for _ in range(num_steps):
        w, loss = _step(w, x, y, lr)
        losses.append(loss)  # truth: JXL111 leaks
    return w, losses
