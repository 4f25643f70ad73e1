"""JXL102: control flow or a host callback that compiles on each pass, outside any jit."""

from collections.abc import Iterator

from jaxlint.analysis import library
from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.compiles:
        if fact.kind != "control":
            continue
        renewals = program.eager_renewals(fact.start, fact.novelties)
        # A scan for each listed optimiser is a whole run, which has to compile.
        repeats = (found for found in renewals if not found[0].context.sweeps_optimisers)
        if found := program.nearest(fact.site, repeats):
            loop, novelty = found
            advice = "jit the function around it once, outside the loop"
            if novelty.what not in ("derivative", "inner closure"):
                advice += ", or pass it functions that are defined once"
            message = (
                f"{library.display(fact.api)} compiles a new {novelty.what} on each pass "
                f"and keeps every executable; {advice}"
            )
            draft = program.repeated("JXL102", fact.site, message, "call", fact.start, loop)
            yield draft.compiled_at(fact.within, "it compiles here")
