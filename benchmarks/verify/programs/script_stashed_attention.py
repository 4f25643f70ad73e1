"""The attention weights stored on self under jit are a tracer that outlives its trace."""

import jax
import jax.numpy as jnp


class Attention:
    def __init__(self):
        self.last_weights = None
        self.apply = jax.jit(self.forward)

    def forward(self, queries, keys):
        weights = jax.nn.softmax(queries @ keys.T)
        self.last_weights = weights  # truth: JXL114 leaks
        return weights @ keys


layer = Attention()
print(layer.apply(jnp.ones((3, 4)), jnp.eye(4)).shape)
