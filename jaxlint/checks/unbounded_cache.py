"""JXL113: an unbounded cache that holds device memory under ever new keys."""

from collections.abc import Iterator
from functools import partial

from jaxlint.analysis.facts import A_JIT, CacheEntry
from jaxlint.analysis.graph import Reach
from jaxlint.analysis.values import Container
from jaxlint.analysis.weighing import weights
from jaxlint.checks.base import Candidate, Program


def check(program: Program) -> Iterator[Candidate]:
    for fact in program.facts.cache_entries:
        is_by_hand = isinstance(fact.cache, Container)
        if fact.cache.bounded or getattr(fact.cache, "drops", None):
            continue
        of_arrays = partial(weights.of_arrays, leaves=1, size=fact.size)
        weigh = weights.of_compiles if fact.holds == A_JIT else of_arrays
        outlives = partial(_outlives, program, fact)
        if found := program.repeated_compile(
            fact.site, fact.start, fact.causes, outlives, None, weigh
        ):
            advice = "drop old entries" if is_by_hand else "give it a maxsize"
            advice += ", or keep the result on its owner"
            problem = (
                f"{fact.name} gets a new {found.what} as its key on each pass and "
                f"keeps {fact.holds} for ever"
            )
            yield program.candidate_in_loop(
                "JXL113",
                fact.site,
                problem,
                advice,
                "container" if is_by_hand else "cache",
                fact.start,
                found,
            )


def _outlives(program: Program, fact: CacheEntry, loop: Reach) -> bool:
    return program.predates(fact.cache_born, loop.context)
