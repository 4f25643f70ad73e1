"""JXL113: an unbounded cache that holds device memory under ever new keys."""

from collections.abc import Iterator

from jaxlint.checks.base import Draft, Program


def check(program: Program) -> Iterator[Draft]:
    for fact in program.facts.cache_entries:
        site = fact.cache.site
        found = program.nearest(site, program.renewals(fact.start, fact.novelties))
        if found and not fact.cache.bounded:
            loop, novelty = found
            message = (
                f"the cache of {fact.name}() gets a new {novelty.what} as its key on each pass and "
                f"keeps {fact.holds} for ever; give it a maxsize, or keep the result on its owner"
            )
            yield program.repeated("JXL113", site, message, "cache", fact.start, loop)
