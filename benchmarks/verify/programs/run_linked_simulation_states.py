"""Each state points to its parent, so every grid of the simulation stays alive."""

import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp


@dataclass
class State:
    grid: jax.Array
    parent: "State | None" = None


@jax.jit
def advect(grid):
    return 0.5 * (grid + jnp.roll(grid, 1, axis=0))


def main():
    state = State(jnp.eye(128))
    for _ in range(220):
        grid = advect(state.grid)  # truth: JXL131 leaks
        state = State(grid, parent=state)
        time.sleep(0.01)
    print(float(state.grid.sum()))


if __name__ == "__main__":
    main()
