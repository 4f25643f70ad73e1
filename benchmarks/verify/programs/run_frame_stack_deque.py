"""A deque of frames fills in the first sixty steps and then stays the same size."""

import time
from collections import deque

import jax
import jax.numpy as jnp


@jax.jit
def render(phase):
    return jnp.sin(phase + jnp.arange(4096.0)).reshape(64, 64)


frames = deque(maxlen=60)
for step in range(480):
    frames.append(render(0.1 * step))
    time.sleep(0.005)
print(len(frames), float(frames[-1].mean()))
