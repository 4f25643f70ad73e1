"""Jitting the bound method on every tick compiles every time and keeps nothing."""

import jax
import jax.numpy as jnp


class Controller:
    def __init__(self, gain):
        self.gain = gain

    def force(self, state):
        return -self.gain * state[0] - 0.3 * state[1]

    def tick(self, state):
        push = jax.jit(self.force)(state)  # truth: JXL101 recompiles
        return state + 0.05 * jnp.stack([state[1], push])


controller = Controller(2.0)
state = jnp.array([1.0, 0.0])
for _ in range(30):
    state = controller.tick(state)
print(state)
