"""A callback turns each stored score into a float at once; the list grows but holds no array."""

import jax
import jax.numpy as jnp


def to_host(scope):
    values = scope["scores"]
    values[-1] = float(values[-1])


HOOKS = {"after_step": [to_host]}


@jax.jit
def improve(policy):
    return policy + 0.01 * jnp.cos(policy), jnp.sin(policy).mean()


def main():
    policy, scores = jnp.zeros(6), []
    for _ in range(150):
        policy, score = improve(policy)
        scores.append(score)  # truth: JXL111 refuted
        for hook in HOOKS["after_step"]:
            hook(locals())
    return scores


if __name__ == "__main__":
    print(main()[-1])
