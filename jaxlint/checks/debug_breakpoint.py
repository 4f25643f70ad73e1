"""JXL121: `jax.debug.breakpoint`, called or merely passed."""

from collections.abc import Iterator

from jaxlint.analysis.weighing.weights import Weight
from jaxlint.checks.base import Candidate, Program

_PROBLEM = (
    "jax.debug.breakpoint keeps the locals of every calling frame alive, "
    "even in a branch that never runs"
)


def check(program: Program) -> Iterator[Candidate]:
    for site, context in program.facts.breakpoints:
        # One that is configured from outside is a debugging feature, until a script uses it.
        if site not in program.facts.configured_breakpoints or context.is_run_by_script:
            candidate = Candidate(
                "JXL121", site, _PROBLEM, "remove it", "breakpoint", context, weight=Weight("error")
            )
            candidate.fault = "breakpoint"
            yield candidate
