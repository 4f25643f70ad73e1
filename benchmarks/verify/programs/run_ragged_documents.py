"""Every document has a length not seen before, so the jit keeps one more executable each."""

import time

import jax
import jax.numpy as jnp
import numpy as np


def documents(count):
    rng = np.random.default_rng(0)
    for length in rng.permutation(500)[:count]:
        yield rng.normal(size=length + 5).astype(np.float32)


@jax.jit
def score(document):
    return jnp.tanh(document[0] - document[-1])


total = 0.0
for document in documents(30):
    total += float(score(document))  # truth: JXL131 leaks
    time.sleep(0.02)
print(total)
