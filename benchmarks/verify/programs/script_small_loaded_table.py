"""The loaded array that the jit captures is only 256 bytes."""

import io

import jax
import jax.numpy as jnp
import numpy as np

archive = io.BytesIO()
np.save(archive, np.linspace(0, 1, 64, dtype=np.float32))
archive.seek(0)
response = jnp.asarray(np.load(archive))


@jax.jit  # truth: JXL112 refuted
def calibrate(counts):
    return jnp.dot(response, counts)


print(float(calibrate(jnp.ones(64))))
