"""The step number is a static argument, so every step adds an executable."""

import jax
import jax.numpy as jnp


def update(weights, target, step):
    rate = 0.1 * min(1.0, (step + 1) / 10)
    return weights - rate * (weights - target)


update_jit = jax.jit(update, static_argnums=2)


def main(steps=30):
    weights, target = jnp.zeros(10), jnp.arange(10.0)
    for step in range(steps):
        weights = update_jit(weights, target, step)  # truth: JXL103 leaks
    print(weights)


if __name__ == "__main__":
    main()
