"""JXL114: a traced value is stored outside the traced function."""

from collections.abc import Iterator

from jaxlint.analysis.facts import Escape
from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.escapes:
        # A container that the same trace empties again is a stack or a scratch pad.
        drops = fact.box.drops if fact.box else ()
        undone = any(fact.trace in program.ancestors(drop) for drop in drops) or (
            fact.box is None and (fact.activation, fact.label) in program.facts.overwritten
        )
        if fact.context.live and not (undone or fact.trace.inspects or _is_passed(program, fact)):
            holder = f"`{fact.label}`" if fact.label else "this container"
            message = (
                f"a tracer is stored in {holder}, which outlives the trace, and is no value "
                "when read later; return it from the traced function"
            )
            draft = Draft("JXL114", fact.site, message, "escape", fact.context)
            if fact.trace.site:
                draft.related.append((fact.trace.site, "traced here"))
            yield draft


def _is_passed(program: Program, fact: Escape) -> bool:
    """Whether the store is only a way of passing a value on within the trace."""
    readers = {c for c in fact.reads.traced if fact.trace in program.ancestors(c)}
    if fact.reads.stale or not readers:
        return False
    is_prepared = not fact.is_direct and readers != {fact.activation}
    return is_prepared or (fact.activation, fact.label) in program.facts.relays
