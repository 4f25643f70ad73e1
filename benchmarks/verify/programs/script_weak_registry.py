"""The registry holds its values weakly, so each array dies on the next pass."""

import weakref

import jax
import jax.numpy as jnp

STORES = {"strong": dict, "weak": weakref.WeakValueDictionary}


class Monitor:
    def __init__(self):
        self.errors = {}

    def use(self, kind):
        self.__dict__["errors"] = STORES[kind]()


@jax.jit
def refine(guess):
    return 0.5 * (guess + 2 / guess), jnp.abs(guess**2 - 2)


monitor, guess = Monitor(), jnp.full(64, 9.0)
monitor.use("weak")
for step in range(120):
    guess, error = refine(guess)
    monitor.errors[step] = error  # truth: JXL111 refuted
print(len(monitor.errors))
