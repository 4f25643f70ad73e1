"""A logging handler keeps every record, and with it each step's loss array."""

import logging
import logging.handlers
import time

import jax
import jax.numpy as jnp

log = logging.getLogger("experiment")
log.setLevel(logging.INFO)
log.addHandler(logging.handlers.BufferingHandler(capacity=10**6))


@jax.jit
def step(w):
    return 0.999 * w, jnp.sum(w**2)


w = jnp.ones(16)
for index in range(450):
    w, loss = step(w)  # truth: JXL131 leaks
    log.info("step %d loss %s", index, loss)
    time.sleep(0.005)
