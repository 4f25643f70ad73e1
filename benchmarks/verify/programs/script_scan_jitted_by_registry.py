"""The function with the scan is jitted by name at start-up, so it compiles once."""

import sys

import jax
import jax.numpy as jnp


def discounted(rewards, gamma):
    def back(total, reward):
        return reward + gamma * total, None

    return jax.lax.scan(back, 0.0, rewards, reverse=True)[0]  # truth: JXL102 refuted


def accelerate(module, names):
    for name in names:
        setattr(module, name, jax.jit(getattr(module, name)))


accelerate(sys.modules[__name__], ["discounted"])
rewards = jnp.ones(20)
for episode in range(50):
    print(episode, float(discounted(rewards * episode, 0.9)))
