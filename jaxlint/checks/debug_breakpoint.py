"""JXL121: `jax.debug.breakpoint`, called or merely passed."""

from collections.abc import Iterator

from jaxlint.analysis.graph import Context, Kind, ancestors
from jaxlint.checks.base import Draft, Program

_MESSAGE = (
    "jax.debug.breakpoint keeps the locals of every calling frame alive, "
    "even in a branch that never runs; remove it"
)


def check(program: Program) -> Iterator[Draft]:
    for site, context in program.facts.breakpoints:
        # One that is configured from outside is a debugging feature, until a script uses it.
        if site not in program.facts.configured_breakpoints or _a_script_runs(context):
            yield program.draft("JXL121", site, _MESSAGE, "breakpoint", context)


def _a_script_runs(context: Context) -> bool:
    return any(above.is_module for above in ancestors(context, barrier=Kind.PRESUMED))
