"""The sequence grows by a token each pass, so each pass compiles and keeps new programs."""

import jax
import jax.numpy as jnp


@jax.jit
def next_token(tokens):
    return ((tokens.sum() * 7 + 3) % 50)[None]


tokens = jnp.array([4, 9])
for _ in range(22):
    tokens = jnp.concatenate([tokens, next_token(tokens)])  # truth: JXL105 leaks
print(tokens)
