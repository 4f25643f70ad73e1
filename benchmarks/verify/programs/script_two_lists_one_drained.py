"""One list keeps every loss; its neighbour is emptied every fourth step through getattr."""

import jax
import jax.numpy as jnp


@jax.jit
def relax(x):
    return 0.97 * x, jnp.sum(x**2), jnp.abs(x).max()


class Log:
    def __init__(self):
        self.losses = []
        self.peaks = []


def wipe(log, names):
    for name in names:
        del getattr(log, name)[:]


log, x = Log(), jnp.ones(32)
for step in range(200):
    x, loss, peak = relax(x)
    log.losses.append(loss)  # truth: JXL111 leaks
    log.peaks.append(peak)  # truth: JXL111 refuted
    if step % 4 == 3:
        wipe(log, ["peaks"])
print(len(log.losses), len(log.peaks))
