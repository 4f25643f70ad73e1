"""JXL104: a library call that compiles each time, repeated outside any jit."""

from collections.abc import Iterator

from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.compiles:
        if fact.kind != "library":
            continue
        if found := program.nearest(fact.site, program.eager_renewals(fact.start, fact.novelties)):
            loop, novelty = found
            if novelty.what:
                cause, advice = f" for a new {novelty.what}", "make that once, outside the loop"
            else:
                cause, advice = "", "call it from a function that is jitted once, outside the loop"
            message = f"{fact.api} compiles again{cause} on each pass; {advice}"
            yield program.repeated("JXL104", fact.site, message, "call", fact.start, loop)
