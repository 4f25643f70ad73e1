"""Each pass makes a new config object, but all compare equal, so there is one compile."""

from functools import partial

import jax
import jax.numpy as jnp


class Settings:
    def __init__(self, viscosity):
        self.viscosity = viscosity


def compare_by_fields(cls):
    methods = {"eq": lambda a, b: vars(a) == vars(b), "hash": lambda a: hash(str(vars(a)))}
    for name, method in methods.items():
        setattr(cls, f"__{name}__", method)


@partial(jax.jit, static_argnums=0)
def diffuse(settings, u):
    return u + settings.viscosity * (jnp.roll(u, 1) - 2 * u + jnp.roll(u, -1))


compare_by_fields(Settings)
u = jnp.arange(16.0)
for _ in range(50):
    settings = Settings(0.1)
    u = diffuse(settings, u)  # truth: JXL103 refuted
print(u)
