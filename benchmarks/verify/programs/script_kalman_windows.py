"""Every window runs an eager scan of a new closure, and JAX keeps each executable."""

import jax.numpy as jnp
import numpy as np
from jax import lax


def windows(count, width):
    rng = np.random.default_rng(0)
    for _ in range(count):
        yield jnp.asarray(rng.normal(size=width), dtype=jnp.float32)


def smooth(mean, readings, gain=0.2):
    def correct(estimate, reading):
        return estimate + gain * (reading - estimate), None

    return lax.scan(correct, mean, readings)[0]  # truth: JXL102 leaks


if __name__ == "__main__":
    mean = jnp.zeros(())
    for readings in windows(28, 32):
        mean = smooth(mean, readings)
    print(float(mean))
