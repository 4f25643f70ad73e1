"""The trainer keeps a dict of two device scalars for every step."""

import jax
import jax.numpy as jnp


@jax.jit
def sgd(w, x, y):
    loss, grad = jax.value_and_grad(lambda w: jnp.mean((x @ w - y) ** 2))(w)
    return w - 0.05 * grad, {"loss": loss, "grad_norm": jnp.linalg.norm(grad)}


class Trainer:
    def __init__(self):
        self.w = jnp.zeros(5)
        self.history = []

    def fit(self, x, y, steps):
        for _ in range(steps):
            self.w, metrics = sgd(self.w, x, y)
            self.history.append(metrics)  # truth: JXL111 leaks


if __name__ == "__main__":
    trainer = Trainer()
    trainer.fit(jnp.eye(5), jnp.arange(5.0), 400)
    print(float(trainer.history[-1]["loss"]))
