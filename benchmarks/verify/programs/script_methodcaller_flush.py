"""The list of losses is emptied every fifth step by a methodcaller, so nothing grows."""

import operator

import jax
import jax.numpy as jnp

flush = operator.methodcaller("clear")


@jax.jit
def shrink(w):
    return 0.98 * w, jnp.vdot(w, w)


w, recent = jnp.ones(12), []
for step in range(1, 201):
    w, loss = shrink(w)
    recent.append(loss)  # truth: JXL111 refuted
    if step % 5 == 0:
        print(step, float(sum(recent)) / len(recent))
        flush(recent)
