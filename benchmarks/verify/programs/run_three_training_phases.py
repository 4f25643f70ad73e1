"""Each of three phases compiles its own program once and makes its own state."""

import time

import jax
import jax.numpy as jnp


@jax.jit
def smooth(image):
    return 0.5 * image + 0.25 * (jnp.roll(image, 1, 0) + jnp.roll(image, 1, 1))


def upsample(image):
    return jnp.repeat(jnp.repeat(image, 2, axis=0), 2, axis=1)


image = jnp.eye(16)
for phase in ("coarse", "medium", "fine"):
    image = upsample(image)
    for _ in range(140):
        image = smooth(image)
        time.sleep(0.005)
    print(phase, image.shape)
