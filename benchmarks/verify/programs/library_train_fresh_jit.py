"""Every step jits a new gradient function, which compiles and is dropped."""

import jax
import jax.numpy as jnp


def squared_error(params, data):
    return jnp.mean((data - params) ** 2)


def train(params, data, steps):
    for _ in range(steps):
        grads = jax.jit(jax.grad(squared_error))(params, data)  # truth: JXL101 recompiles
        params = params - 0.1 * grads
    return params
