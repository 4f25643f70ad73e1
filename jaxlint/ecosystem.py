"""The libraries whose import makes a file worth analysing. The flake8 plugin asks this first."""

ECOSYSTEM = frozenset(
    {"jax", "flax", "equinox", "optax", "numpyro", "haiku", "diffrax", "blackjax", "jaxopt", "chex"}
)
