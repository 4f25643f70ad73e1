"""Each noise level jits a new closure, which compiles and is then dropped."""

import jax
import jax.numpy as jnp


def energy(x):
    return jnp.sum((x**2 - 1) ** 2)


def make_kernel(temperature):
    def kernel(x, noise):
        return x - 0.01 * jax.grad(energy)(x) + 0.1 * temperature * noise

    return jax.jit(kernel)  # truth: JXL101 recompiles


def main():
    key, x, temperature = jax.random.key(0), jnp.zeros(16), 1.0
    while temperature > 0.1:
        key, sub = jax.random.split(key)
        x = make_kernel(temperature)(x, jax.random.normal(sub, x.shape))
        temperature *= 0.9
    print(float(energy(x)))


if __name__ == "__main__":
    main()
