"""Judge a few calls or one test, for `assert_steady` and the pytest marker."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from jaxlint.diagnose import blind_spots, compiling, profile, remedies
from jaxlint.diagnose.sources import Sources
from jaxlint.findings import format_bytes, plural
from jaxlint.record.schema import CompileStats, Holder, Record
from jaxlint.report import profile as account
from jaxlint.report import words

COUNTED_AFTER = (0, 4, 7, 10)
"""The calls after which the holders are counted. A drain of any period to 10 shows as a fall."""
_MANY_SHAPES = 10
_FETCHED_NUMBERS = 1 << 10
"""NumPy arrays of at most so many bytes are what the advice has people keep."""
_MOST_HOLDERS = 5


def counted(chain: CompileStats) -> int:
    """Any earlier test may have compiled one of JAX's own operations for a few shapes."""
    counts_all = compiling.is_users(chain) or chain["compiles"] >= _MANY_SHAPES
    return chain["compiles"] if counts_all else chain["needless"]


def gained(searches: Sequence[Sequence[Holder]]) -> list[Holder]:
    """The holders that gained repeatedly and never let go, each with what it gained."""
    found: list[Holder] = []
    for key in dict.fromkeys((one["root"], one["is_numpy"]) for one in searches[-1]):
        own = [[h for h in some if (h["root"], h["is_numpy"]) == key] for some in searches]
        totals = [total(some) for some in own]
        count, size = (last - first for first, last in zip(totals[0], totals[-1], strict=True))
        steps = [(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(totals)]
        grows = min(map(min, steps)) >= 0 and sum(map(any, steps)) > 1
        is_fetched = key[1] and size <= _FETCHED_NUMBERS * count
        main = max(own[-1], key=lambda one: one["arrays"])
        if grows and not is_fetched and not main["is_bounded"]:
            found.append({**main, "arrays": count, "bytes": size})
    return found


def total(holders: Iterable[Holder]) -> tuple[int, int]:
    figures = [(one["arrays"], one["bytes"]) for one in holders]
    return sum(count for count, _ in figures), sum(size for _, size in figures)


def amount(holders: Iterable[Holder], noun: str = "array") -> str:
    count, size = total(holders)
    return f"{plural(count, noun) if count else 'larger arrays'} ({format_bytes(size)})"


def unseen(record: Record, needed: Iterable[str]) -> list[str]:
    missing = [one for one in record["missing"] if one in needed]
    return [f"Could not tell: {one}." for one in blind_spots.of_signals(missing, record["jax"])]


def why_compiled(
    chains: Sequence[CompileStats], record: Record, most: int | None = None
) -> list[str]:
    """With `most`, it is a summary, and has no advice: a test may try many shapes on purpose."""
    found = profile.functions(chains, Sources(record))
    ranked = sorted(found, key=lambda one: (not one.causes, -one.compiles, one.name))[:most]
    causes = profile.summed(chain for chain in chains if chain["name"] == ranked[0].name)
    advice = [f"help: {remedies.for_causes(causes)}"] if causes and not most else []
    return [words.printable(line) for line in (*account.of_functions(ranked), *advice)]


def why_kept(holders: Sequence[Holder], record: Record) -> Iterator[str]:
    shown = profile.holders(holders[:_MOST_HOLDERS], Sources(record))
    yield from (words.printable(f"held by {line}") for line in account.of_holders(shown))
    yield from (f"help: {remedies.for_holder(one)}" for one in holders[:1])
