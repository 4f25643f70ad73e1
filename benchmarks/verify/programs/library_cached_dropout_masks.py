"""The cache keeps one mask for every step."""

import functools

import jax


@functools.cache  # truth: JXL113 leaks
def mask_for(step):
    return jax.random.bernoulli(jax.random.key(step), 0.9, (128,))


def survival_rate(steps):
    total = 0.0
    for step in range(steps):
        total += float(mask_for(step).mean())
    return total / steps
