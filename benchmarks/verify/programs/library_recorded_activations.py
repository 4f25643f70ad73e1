"""The jitted forward pass leaves a tracer in a module-level dict."""

import jax
import jax.numpy as jnp

ACTIVATIONS = {}


@jax.jit
def forward(weights, inputs):
    hidden = jnp.tanh(weights * inputs)
    ACTIVATIONS["hidden"] = hidden  # truth: JXL114 leaks
    return hidden.sum()
