"""After a clean first third, each step registers a closure that keeps its gradient alive."""

import contextlib
import time

import jax
import jax.numpy as jnp

gradient = jax.jit(jax.grad(lambda w: jnp.sum(jnp.cos(w))))


def report(grads):
    return lambda: grads.shape


with contextlib.ExitStack() as on_exit:
    w = jnp.linspace(0.0, 1.0, 2048)
    for step in range(480):
        grads = gradient(w)  # truth: JXL131 leaks
        w = w - 0.01 * grads
        if step >= 160:
            on_exit.callback(report(grads))
        time.sleep(0.005)
print(float(w.mean()))
