"""JXL105: an array whose shape changes on each pass reaches JAX."""

from collections.abc import Iterator

from jaxlint.analysis.facts import CacheMissCause
from jaxlint.analysis.graph import Context, Over, Reach
from jaxlint.checks.base import Candidate, Program

_PROBLEM = "this shape changes on each pass, so JAX compiles and keeps a new executable each time"
_ADVICE = "pad to a fixed size and mask, or do this part in NumPy"


def check(program: Program) -> Iterator[Candidate]:
    reported: set[tuple[object, Context]] = set()
    for fact in program.facts.reshapes:
        site = fact.resize.site
        changing = [CacheMissCause("shape", varying=fact.resize.varying)]
        found = fact.start.context.eager and program.repeated_compile(
            site, fact.start, changing, _steps
        )
        # Shapes that follow one quantity in one function have one cause, as do arrays that grow
        # side by side.
        cause = (fact.resize.grows or fact.resize.varying, fact.resize.context)
        if found and cause not in reported:
            reported.add(cause)
            candidate = program.candidate_in_loop(
                "JXL105", site, _PROBLEM, _ADVICE, "call", fact.start, found
            )
            yield candidate.compiled_at(fact.site, "it reaches JAX here")


def _steps(reach: Reach) -> bool:
    loop = reach.context
    return loop.eager and loop.is_driven and loop.over in (Over.STEPS, Over.ROWS, Over.UNKNOWN)
