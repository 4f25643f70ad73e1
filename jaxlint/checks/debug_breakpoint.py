"""JXL121: `jax.debug.breakpoint`, called or merely passed."""

from collections.abc import Iterator

from jaxlint.checks.base import Draft, Program

_MESSAGE = (
    "jax.debug.breakpoint keeps the locals of every calling frame alive, "
    "even in a branch that never runs; remove it"
)


def check(program: Program) -> Iterator[Draft]:
    for site, context in program.facts.breakpoints:
        yield program.draft("JXL121", site, _MESSAGE, "breakpoint", context)
