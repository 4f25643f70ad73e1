"""JXL106: `jax.clear_caches()` on each step, so that a long-lived jit compiles again."""

from collections.abc import Iterator

from jaxlint.analysis.graph import Reach
from jaxlint.analysis.weighing import weights
from jaxlint.checks.base import Candidate, Program, Repeat
from jaxlint.checks.unstable_static_argument import name_of

_SELDOM = 100


def check(program: Program) -> Iterator[Candidate]:
    for site, start in program.facts.clearings:
        # Between whole runs, or once in many steps, it is a remedy.
        runs = program.within(0).at(start)
        is_often = runs.period < _SELDOM
        loops = program.nearest_first(site, program.loops_around(start)) if is_often else []
        for loop in (one for one in loops[:1] if one.context.eager and not one.context.holds_steps):
            if name := _long_lived_jit(program, loop):
                problem = f"jax.clear_caches() makes {name} compile again on each pass"
                advice = "clear the caches once, when the work is done"
                repeat = Repeat(loop, [], weights.of_compiles(runs))
                yield program.candidate_in_loop(
                    "JXL106", site, problem, advice, "clearing", start, repeat
                )


def _long_lived_jit(program: Program, loop: Reach) -> str | None:
    for trace, wrapper in program.facts.wrappers.items():
        is_older = program.predates(wrapper.born, loop.context) and wrapper.ran
        if is_older and trace.live and loop.context in program.ancestors(trace):
            return name_of(wrapper)
    return None
