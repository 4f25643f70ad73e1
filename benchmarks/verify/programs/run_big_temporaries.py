"""Every step makes and drops several 16 MiB arrays, and keeps none."""

import time

import jax.numpy as jnp


def kernel_mass(points, bandwidth):
    gaps = points[:, None] - points[None, :]
    kernel = jnp.exp(-(gaps**2) / bandwidth)
    time.sleep(0.02)
    return float(kernel.mean())


if __name__ == "__main__":
    points = jnp.linspace(0.0, 1.0, 2048)
    masses = [kernel_mass(points, 0.01 * (index + 1)) for index in range(50)]
    print(masses[-1])
