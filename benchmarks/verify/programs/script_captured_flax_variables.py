"""The jitted encoder closes over about 2 MiB of Flax variables."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class Encoder(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        return nn.relu(nn.Dense(self.width)(x))


encoder = Encoder(width=1024)
variables = encoder.init(jax.random.key(0), jnp.ones((1, 512)))


@jax.jit  # truth: JXL902 retains
def embed(batch):
    return encoder.apply(variables, batch)


print(embed(jnp.ones((4, 512))).shape)
