"""The slice end rises on every pass but is past the array's end after the first three."""

import jax.numpy as jnp

eigenvalues = jnp.array([5.0, 2.0, 0.5])


def explained(limit):
    shares = []
    for rank in range(1, limit):
        shares.append(float(eigenvalues[:rank].sum()))  # truth: JXL105 refuted
    return shares


print(explained(60)[-1])
