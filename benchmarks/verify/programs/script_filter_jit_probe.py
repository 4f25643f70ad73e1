"""Equinox keeps one executable for every lambda that the probe wraps."""

import equinox as eqx
import jax
import jax.numpy as jnp

model = eqx.nn.Linear(4, 2, key=jax.random.key(1))
inputs = jnp.ones((8, 4))


def probe(net, batch):
    score = eqx.filter_jit(lambda m, b: jax.vmap(m)(b).var())  # truth: JXL101 leaks
    return float(score(net, batch))


for trial in range(25):
    inputs = inputs * 1.01
    print(trial, probe(model, inputs))
