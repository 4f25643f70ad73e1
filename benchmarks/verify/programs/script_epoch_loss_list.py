"""One device scalar piles up per batch until the end of each long epoch."""

import jax
import jax.numpy as jnp


@jax.jit
def train_step(w, batch):
    return w - 0.001 * (w - batch), jnp.mean((w - batch) ** 2)


def run_epoch(w, batches):
    losses = []
    for batch in range(batches):
        w, loss = train_step(w, batch % 5)
        losses.append(loss)  # truth: JXL903 leaks
    return w, float(sum(losses)) / len(losses)


w = jnp.zeros(4)
for epoch in range(2):
    w, mean_loss = run_epoch(w, 500)
    print(epoch, mean_loss)
