"""A breakpoint that never fires pins the 4 MiB local of the function that traced it."""

import jax
import jax.numpy as jnp


def carry_on():
    pass


def check_finite(value):
    jax.lax.cond(jnp.isfinite(value), carry_on, jax.debug.breakpoint)  # truth: JXL121 retains


def mean_density(side):
    state = {"density": jnp.full((side, side), 0.5)}
    mean = state["density"].mean()
    check_finite(mean)
    return float(mean)


if __name__ == "__main__":
    print(mean_density(1024))
