"""Follow the holders of NumPy arrays from one search to the next.

NumPy keeps no list of its arrays, and a weak reference would make `resize` fail. So only a search
finds them, and a rise in host memory calls for one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import schema
from .census import Census, Tally
from .holders import Found
from .places import Origin
from .schema import Holder, Pile

LEAST_BYTES = 1 << 20
"""A holder with less is passed over, as the numbers that a job fetches are harmless."""
_NUMPY = Origin((), None, "numpy", False)


class _Seen(NamedTuple):
    """A holder at the last search."""

    tally: Tally
    identities: Sequence[int] = ()
    steady_ticks: float = math.inf
    level: int = 0
    has_gained: bool = False


class HostArrays:
    def __init__(self, census: Census) -> None:
        self.bytes = 0
        self._census = census
        self._seen: dict[str, _Seen] = {}
        self._compiled = 0
        self._highs = [(0, 0.0)]
        """Each new high of the memory that is in no JAX array or program, and when it came."""

    @property
    def level(self) -> int:
        return self._highs[-1][0]

    def note_level(self, level: int) -> None:
        if level - self._compiled > self.level + LEAST_BYTES:
            self._highs.append((level - self._compiled, self._census.now()))

    def discount(self, seconds: float) -> None:
        """What host memory gained in these last seconds went to a compile."""
        level, began = self.level, self._census.now() - seconds
        while len(self._highs) > 1 and self._highs[-1][1] > began:
            self._highs.pop()
        self._compiled += level - self.level

    def piles(self) -> list[Pile]:
        """One that gained at the last search is taken to go on while host memory does."""
        found = []
        for seen in self._seen.values():
            pile = seen.tally.pile.copy()
            if seen.has_gained and self.level > seen.level + pile["bytes"] / 20:
                pile["course"] = {**pile["course"], "gained": self._highs[-1][1]}
            found.append(pile)
        return found

    def note(self, found: Iterable[Found]) -> None:
        by_root: dict[str, list[Found]] = {}
        for one in found:
            if one.kind == "numpy" and one.holder["bytes"] >= LEAST_BYTES:
                by_root.setdefault(one.holder["root"], []).append(one)
        self.bytes = sum(one.holder["bytes"] for some in by_root.values() for one in some)
        for root, some in by_root.items():
            now = [identity for one in some for identity in one.identities]
            last = self._seen.get(root) or _Seen(Tally(-1 - len(self._seen), _NUMPY, 0))
            self._advance(last, now, [one.holder for one in some])
            has_gained = 0 < len(last.identities) < len(now)
            self._seen[root] = _Seen(
                last.tally, now, self._census.steady_ticks, self.level, has_gained
            )

    def _advance(self, last: _Seen, now: list[int], holders: list[Holder]) -> None:
        pile, course, before = last.tally.pile, last.tally.pile["course"], last.identities
        # An address is soon used again, so a full window shows in the order of its arrays.
        if len(now) == len(before) and now != before:
            course["released"] = len(now)
        elif len(now) < len(before):
            last.tally.let_go = len(before)
        elif len(now) > len(before):
            course["released"] = max(course["released"], last.tally.let_go)
        # Searches are rare, so a gain is put at the time when host memory had risen by most of it.
        size = sum(one["bytes"] for one in holders)
        risen = last.level + 0.9 * (size - pile["bytes"])
        when = next((at for level, at in self._highs if level >= risen), self._highs[-1][1])
        if schema.advance(course, max(when, course["gained"]), len(now)):
            pile["holders"], pile["arrays"], pile["bytes"] = holders, len(now), size
            pile["amid_work"] += last.steady_ticks < self._census.steady_ticks
            course["began"], course["pause"], course["made"] = 0, 0, course["gained"]
