"""The projection that the jit closes over has no visible size, and is 2 KiB."""

import json

import jax
import jax.numpy as jnp

config = json.loads('{"features": 32, "rank": 16}')
projection = jax.random.normal(jax.random.key(2), (config["features"], config["rank"]))


@jax.jit  # truth: JXL902 refuted
def sketch(rows):
    return rows @ projection


print(sketch(jnp.ones((5, config["features"]))).shape)
