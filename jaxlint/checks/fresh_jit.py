"""JXL101: a jit over a callable that is made anew on each pass."""

from collections.abc import Iterator

from jaxlint.analysis import library
from jaxlint.analysis.values import Jitted
from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.compiles:
        if fact.kind != "jit" or not fact.wrapper or not is_compiled(fact.wrapper):
            continue
        if found := program.nearest(fact.site, program.renewals(fact.start, fact.novelties)):
            loop, novelty = found
            api = library.display(fact.api)
            subject = (
                f"a new {api} wrapper"
                if novelty.what == "wrapper"
                else f"{api} of a new {novelty.what}"
            )
            keeps = " and keeps every executable" if fact.wrapper.jit.keeps else ""
            message = (
                f"{subject} compiles again on each pass{keeps}; "
                "wrap it once, outside the loop, and pass what changes as arguments"
            )
            draft = program.repeated("JXL101", fact.site, message, "wrapper", fact.start, loop)
            yield draft.compiled_at(fact.within, "it compiles here")


def is_compiled(wrapper: Jitted) -> bool:
    """Whether it is called, or put in a container that is read. Unused, it costs nothing."""
    holders = wrapper.holder.lineage() if wrapper.holder else ()
    return any(context.live for context in wrapper.called_in) or any(box.uses for box in holders)
