"""Every tenth step puts a preview on a queue that nothing reads."""

import queue
import time

import jax
import jax.numpy as jnp

previews = queue.SimpleQueue()
evolve = jax.jit(lambda image: jnp.sin(image + 0.1))
thumbnail = jax.jit(lambda image: image[::2, ::2])

image = jnp.zeros((128, 128))
for step in range(600):
    image = evolve(image)
    if step % 10 == 0:
        previews.put(thumbnail(image))  # truth: JXL131 leaks
    time.sleep(0.004)
print(previews.qsize())
