"""A ring buffer of transitions fills in the first fifth of the run and is then overwritten."""

import time

import jax
import jax.numpy as jnp


class Replay:
    def __init__(self, capacity):
        self.slots = [None] * capacity
        self.cursor = 0

    def push(self, transition):
        self.slots[self.cursor] = transition
        self.cursor = (self.cursor + 1) % len(self.slots)


@jax.jit
def env_step(observation):
    return jnp.cos(observation), -jnp.sum(observation**2)


replay, observation = Replay(100), jnp.zeros(24)
for _ in range(500):
    following, reward = env_step(observation)
    replay.push((observation, reward, following))
    observation = following
    time.sleep(0.005)
print(float(reward))
