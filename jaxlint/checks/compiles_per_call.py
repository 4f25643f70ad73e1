"""JXL901: a function that compiles anew on every call, with no loop in sight."""

from collections.abc import Iterator

from jaxlint.analysis import collection, library
from jaxlint.analysis.facts import Compile
from jaxlint.analysis.graph import Context, Kind, birthplace
from jaxlint.checks.base import Candidate, Program, fault_of
from jaxlint.checks.fresh_jit import is_compiled
from jaxlint.checks.unstable_static_argument import name_of
from jaxlint.findings import Measure
from jaxlint.syntax.summary import CONSTRUCTORS

_ADVICE = {
    "jit": "wrap it once",
    "static": "make that once",
    "control": "jit the function around it once",
    "library": "jit the function around it once",
}


def check(program: Program) -> Iterator[Candidate]:
    for fact in program.facts.compiles:
        if not fact.start.context.eager:
            continue
        for cause in (cause for cause in fact.causes if cause.varying is None):
            maker = _function_around(birthplace(fact.start, cause.born).context, cause.born)
            if maker and maker.site and not _is_set_up(fact, maker):
                subject = (
                    name_of(fact.wrapper) if fact.kind == "static" else library.display(fact.api)
                )
                why = f" for a new {cause.what}" if cause.what else ""
                advice = f"{_ADVICE[fact.kind]}, at module level or in a constructor"
                problem = f"{subject} compiles again{why} on every call of {maker.name}()"
                measure: Measure = "wrapper" if fact.kind == "jit" else "call"
                candidate = Candidate(
                    "JXL901", fact.site, problem, advice, measure, fact.start.context
                )
                candidate.function, candidate.measured_at = maker.site, fact.within
                candidate.fault = fault_of(fact)
                candidate.related.append((maker.site, "every call of this function compiles"))
                yield candidate


def _function_around(context: Context, born: int) -> Context | None:
    """The running function that made what is new, unless it is cached or runs only once."""
    for outer in context.outwards():
        if outer.kind is Kind.ONCE:
            return None
        if outer.kind in (Kind.CALL, Kind.ROOT):
            function = outer.function
            if (
                function is None
                or outer.started > born
                or (outer.parent and outer.parent.kind is Kind.ONCE)
            ):
                return None
            is_test = outer.site is not None and collection.is_test(function, outer.site.path)
            once = function.name in (*CONSTRUCTORS, "main") or is_test
            return None if once else outer
    return None


def _is_set_up(fact: Compile, maker: Context) -> bool:
    """Whether the compile pays for many calls: the wrapper is handed out, or drives a loop."""
    if fact.kind == "jit" and fact.wrapper:
        if fact.wrapper.outlives or not is_compiled(fact.wrapper):
            return True
        uses = [use.context for use in fact.wrapper.called_in]
    else:
        uses = [fact.start.context] if fact.kind == "static" else []
    loops = (c for use in uses for c in use.outwards() if c.kind is Kind.LOOP)
    return any(loop.started > maker.started for loop in loops)
