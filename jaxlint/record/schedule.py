"""When the recorder may do its chores, so that the job is slowed only by a small share."""

from __future__ import annotations

import time
from collections.abc import Callable

from .census import Census
from .holders import HolderQuery
from .host_arrays import HostArrays
from .schema import REPEATED, weight

HOST_RISE = 16 << 20
_ARRAYS_RISE = 1 << 20
_GROWTH = 1.3
"""A search is due when the arrays, or the rest of host memory, have risen by so much and so far."""


class Allowance:
    """The time that a chore may take: some at the start, and then a share of the run."""

    def __init__(self, seconds: float, share: float) -> None:
        self._most, self._share = seconds, share
        self._left, self._at = seconds, time.monotonic()
        self.last = 0.0
        """What the chore took last time."""

    def remains(self) -> bool:
        now = time.monotonic()
        self._left = min(self._left + self._share * (now - self._at), self._most)
        self._at = now
        return self._left > 0

    def spend(self, chore: Callable[[], object]) -> None:
        began = time.thread_time()
        try:
            chore()
        finally:
            self.last = time.thread_time() - began
            self._left -= self.last


class Searches:
    """Each search for holders comes at a fixed factor above the last, so there are only so many."""

    def __init__(self, census: Census, host: HostArrays) -> None:
        self._census, self._host = census, host
        self._allowance = Allowance(1.0, 0.005)
        self._weight = self._level = self._tick = self._unexplained = 0

    def run_if_due(self, search: Callable[[HolderQuery], object]) -> None:
        census, level, tick = self._census, self._host.level, self._census.steady_ticks
        piling = [tally for tally in list(census.tallies.values()) if tally.is_piling_up]
        is_first = any(not t.searched and weight(t.pile) > _ARRAYS_RISE for t in piling)
        is_due = census.weight > _GROWTH * self._weight + _ARRAYS_RISE
        is_due |= any(len(tally.calls) > 4 * tally.searched for tally in piling)
        wants_numpy = level > _GROWTH * self._level + HOST_RISE
        wants_numpy |= bool(self._host.bytes) and tick > _GROWTH * self._tick + REPEATED
        # A compile takes host memory too, and so does loading.
        is_deep = wants_numpy and tick > self._tick + REPEATED
        is_deep &= level - self._host.bytes > 2 * (self._unexplained + HOST_RISE)
        if is_first or ((is_due or wants_numpy) and self._allowance.remains()):
            query = HolderQuery(also=["numpy"] if wants_numpy else [], is_deep=is_deep)
            self._allowance.spend(lambda: search(query))
            self._weight = max(census.weight, self._weight)
            if wants_numpy:
                self._level, self._tick = level, tick
            if is_deep:
                self._unexplained = level - self._host.bytes
