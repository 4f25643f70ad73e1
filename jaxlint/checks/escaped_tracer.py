"""JXL114: a traced value is stored outside the traced function."""

from collections.abc import Iterator

from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.escapes:
        # A container that the same trace empties again is a stack or a scratch pad.
        drops = fact.box.drops if fact.box else ()
        undone = any(fact.trace in program.ancestors(drop) for drop in drops) or (
            fact.box is None and (fact.activation, fact.label) in program.facts.overwritten
        )
        # What one method stores for another in the same trace is a way of passing an argument.
        passed = any(
            reader is not fact.activation and fact.trace in program.ancestors(reader)
            for reader in fact.readers
        )
        if fact.context.live and not (undone or passed or fact.trace.inspects):
            holder = f"`{fact.label}`" if fact.label else "this container"
            message = (
                f"a tracer is stored in {holder}, which outlives the trace, and is no value "
                "when read later; return it from the traced function"
            )
            draft = Draft("JXL114", fact.site, message, "escape", fact.context)
            if fact.trace.site:
                draft.related.append((fact.trace.site, "traced here"))
            yield draft
