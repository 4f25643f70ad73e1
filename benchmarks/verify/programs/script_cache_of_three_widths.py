"""The cache is keyed on a counter that is reset after three values, so it holds three arrays."""

import functools

import jax.numpy as jnp


@functools.cache  # truth: JXL113 refuted
def blur_kernel(width):
    return jnp.exp(-(jnp.linspace(-4.0, 4.0, 33) ** 2) / width)


signal, width = jnp.ones(33), 0
for step in range(120):
    width += 1  # noqa: SIM113
    signal = 0.5 * (signal + blur_kernel(width))
    if step % 3 == 2:
        globals().update(width=0)
print(float(signal.sum()))
