"""One watch for each finding. It counts what happens at the flagged site, and only there."""

from __future__ import annotations

import functools
import gc
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

from ...diagnose import series
from ...diagnose.series import FEWEST_PASSES, RUNS_TOLD_APART, WARM_UP, Observation
from ...record import heap, runtime
from ...record.compiles import Ledger
from ...record.places import Stack
from ...record.runtime import Counts
from ...record.schema import Holder, Sample
from .protocol import Choice
from .proxy import Proxy

PLENTY = 20
_SITE_FILE = "<jaxlint site"
LONGEST_LOOK = 20_000
"""After so many passes with no growth, a loop is given up on."""
_DRAIN_STORES = 2_500
"""A container is watched for so many stores, in case something empties it."""
_SETTLE_COMPILES = 60
"""So is a site that compiles, in case it has only so many shapes or static values."""
_MOST_COMPILES = 200
_MOST_BYTES = 1 << 30
"""Watching ends when the process has compiled so often, or has grown by so much."""


class SiteWatch:
    def __init__(self, number: int) -> None:
        self.number = number
        self.hits = 0
        self.passes = 0
        self.first_hit = 0.0
        self.samples: list[Sample] = []
        self.holders: list[Holder] = []
        self.held_at_search = 0
        self.retained_bytes: int | None = None
        self.copied: bool | None = None
        self.escaped: Literal["checker", "alive", "no"] | None = None
        self.problem: str | None = None
        self.loop_ended = False
        self.was_left = False
        self.choice: Choice | None = None
        self.on_result: Callable[[object], None] = lambda result: None
        self.done = False

    def tag(self, value: Any) -> Any:
        """Take the value at the site, and give back what the script is to use in its place."""
        raise NotImplementedError

    def claims(self, stack: Stack) -> bool:
        """Whether a compile belongs to this site."""
        return False

    @property
    def measured(self) -> bool:
        """Whether what it has seen could confirm the finding."""
        raise NotImplementedError

    def explains(self) -> Iterable[Any]:
        """The arrays that may be alive because of this finding."""
        return ()

    def hit(self) -> None:
        self.first_hit = self.first_hit or time.monotonic()
        self.hits += 1

    def observation(self) -> Observation:
        return {
            "hits": self.hits,
            "passes": self.passes,
            "samples": self.samples,
            "holders": self.holders,
            "retained_bytes": self.retained_bytes,
            "copied": self.copied,
            "escaped": self.escaped,
            "problem": self.problem,
            "loop_ended": self.loop_ended,
            "was_left": self.was_left,
        }


class LoopWatch(SiteWatch):
    """Samples between those passes of its loop that reached the site."""

    def __init__(self, number: int, ledger: Ledger) -> None:
        super().__init__(number)
        self.containers = 0
        self.ledger = ledger
        self._earlier_compiles = ledger.at_site[number]
        self._hits_seen = 0
        self._run = (0, 0)
        self._passes_with_hit = 0
        self._at_start = (0, 0)

    def counts(self) -> Counts:
        raise NotImplementedError

    def compile_counts(
        self, count: Callable[[], int | None], collect: Callable[[], None]
    ) -> Counts:
        last = self.samples[-1] if self.samples else None
        alive = last.executables if last and last.compiles == self.compiles else count()
        if last and (alive or 0) > (last.executables or 0) and len(self.samples) >= WARM_UP:
            collect()  # They may only be waiting for the collector.
            alive = count()
        return self.compiles, alive, None, None

    @property
    def compiles(self) -> int:
        return self.ledger.at_site[self.number] - self._earlier_compiles

    @property
    def measured(self) -> bool:
        return len(self.samples) >= FEWEST_PASSES

    def has_seen_enough(self) -> bool:
        """Whether growth that lasts until now is unlikely to stop by itself."""
        return self.hits >= _DRAIN_STORES or (self.samples[-1].executables or 0) >= _SETTLE_COMPILES

    def gives_up(self) -> bool:
        return self._passes_with_hit >= LONGEST_LOOK

    def _is_young(self, passes: int, runs: int) -> bool:
        """Whether the loop has only just been entered again, perhaps with a new container."""
        if runs != self._run[0]:
            self._run = (runs, passes)
        return runs < RUNS_TOLD_APART and passes - self._run[1] < FEWEST_PASSES

    def is_due(self, passes: int) -> bool:
        """Samples thin out as they get dearer, which keeps their total cost linear."""
        is_early = self._passes_with_hit < WARM_UP + PLENTY or not self.samples
        return is_early or passes >= 1.1 * self.samples[-1].passes

    def boundary(self, passes: int, runs: int, last: bool) -> None:
        self.passes = passes
        if self.done or self.hits == self._hits_seen:
            return
        self._hits_seen = self.hits
        is_due = self.is_due(passes)
        self._passes_with_hit += 1
        is_young = self._passes_with_hit > WARM_UP + PLENTY and self._is_young(passes, runs)
        if (last and runs < RUNS_TOLD_APART) or is_young or is_due:
            sample = runtime.sample(self.counts())
            self.samples.append(
                sample._replace(passes=passes, runs=runs, containers=self.containers)
            )
            self.done = self.was_left = self.is_over(sample)

    def is_over(self, sample: Sample) -> bool:
        """What does not grow is watched on, as only a loop that ends by itself can refute."""
        now = self.ledger.compiles, (sample.host_bytes or 0) + (sample.device_bytes or 0)
        if len(self.samples) <= WARM_UP:
            self._at_start = now
        compiles, size = (after - before for before, after in zip(self._at_start, now))
        if self.measured and (compiles > _MOST_COMPILES or size > _MOST_BYTES):
            return True
        if self._passes_with_hit < WARM_UP + PLENTY:
            return False
        grows = self.has_seen_enough() and series.growing(series.longest_life(self.samples))
        return bool(grows) or self.gives_up()


def collect_and_freeze() -> None:
    gc.collect()
    if not gc.get_freeze_count():
        gc.freeze()  # This makes later collections quick.


def _invoke(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


class CompileWatch(LoopWatch):
    """Claims what is compiled inside the flagged call, or inside calls of the flagged wrapper."""

    def __init__(self, number: int, ledger: Ledger, is_snippet: bool) -> None:
        super().__init__(number, ledger)
        self._is_snippet = is_snippet
        self._inside = threading.local()
        self._filename = f"{_SITE_FILE} {number} {id(self)}>"
        # JAX keeps each executable's traceback, in which this frame names the site.
        code = _invoke.__code__.replace(co_filename=self._filename)
        self._invoke = types.FunctionType(code, globals())

    def tag(self, value: Any) -> Any:
        return Proxy(value, self._around)

    def _around(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        self.hit()
        outer = getattr(self._inside, "now", False)
        self._inside.now = True
        try:
            return self._invoke(function, args, kwargs)
        finally:
            self._inside.now = outer

    def claims(self, stack: Stack) -> bool:
        return getattr(self._inside, "now", False)

    def has_seen_enough(self) -> bool:
        """New objects never run out. What is left to see is whether their executables stay."""
        chains = [one for one in self.ledger.chains() if self.number in one["sites"]]
        is_endless = sum(one["needless"] for one in chains) >= PLENTY
        keeps_some = (self.samples[-1].executables or 0) > WARM_UP
        is_clear = not keeps_some or "executables" in series.growing(self.samples)
        return (is_endless and is_clear) or self.compiles >= _SETTLE_COMPILES

    def gives_up(self) -> bool:
        return self._is_snippet or super().gives_up()

    def counts(self) -> Counts:
        return self.compile_counts(self._executables, collect_and_freeze)

    def _executables(self) -> int | None:
        return runtime.executables_made_in(self._filename)


class ClearingWatch(LoopWatch):
    """Counts what compiles again after the flagged call has cleared JAX's caches."""

    def tag(self, value: Any) -> Any:
        self.hit()
        return value

    def claims(self, stack: Stack) -> bool:
        return self.hits > 0 and not self.loop_ended

    def has_seen_enough(self) -> bool:
        return True

    def counts(self) -> Counts:
        chains = (one for one in self.ledger.chains() if self.number in one["sites"])
        causes = (cause for chain in chains for cause in chain["causes"])
        return sum(one["count"] for one in causes if one["kind"] == "caches-cleared"), 0, None, None


class ContainerWatch(LoopWatch):
    """Counts the device arrays that the flagged container still holds."""

    out_of_sight: Collection[int] = ()
    """The identities of what a snippet has handed to a stand-in for a missing module."""

    def __init__(self, number: int, ledger: Ledger) -> None:
        super().__init__(number, ledger)
        self._containers: dict[int, object] = {}
        self._lock = threading.Lock()

    def tag(self, value: Any) -> Any:
        self.hit()
        if self.done:
            self._containers.clear()
        else:
            is_method = isinstance(value, (types.MethodType, types.BuiltinMethodType))
            container = value.__self__ if is_method else value
            if id(container) not in self._containers:
                self.containers += 1
                self._held()
                with self._lock:
                    self._containers[id(container)] = container
        return value

    def _held(self) -> list[object]:
        """Let go of containers that only this watch holds. A list takes no weak reference."""
        with self._lock:
            held = self._containers
            held[0] = []
            alone = sys.getrefcount(held[0])
            for key in [key for key in held if sys.getrefcount(held[key]) <= alone]:
                del held[key]
            return list(held.values())

    def explains(self) -> Iterable[Any]:
        return heap.arrays_in(self._held())

    def counts(self) -> Counts:
        if any(key in self.out_of_sight for key in list(self._containers)):
            self.problem = "the container goes to a module that is missing, which may empty it"
        return counts_of(list(heap.held_by(self._held())))


def counts_of(held: list[Any]) -> Counts:
    sizes = [runtime.size(value) for value in held if runtime.is_array(value)]
    jitted = [value for value in held if runtime.is_jitted(value)]
    # A function that is jitted in another way counts as the one executable it has at least.
    executables = sum(getattr(one, "_cache_size", lambda: 1)() for one in jitted)
    return None, executables if jitted else None, sum(map(bool, sizes)), sum(sizes)


class CacheWatch(LoopWatch):
    """Counts the arrays in the flagged cache, and the executables of the jitted functions in it."""

    def __init__(self, number: int, ledger: Ledger) -> None:
        super().__init__(number, ledger)
        self._caches: weakref.WeakSet[Any] = weakref.WeakSet()
        self._cleared_calls = 0

    def tag(self, value: Any) -> Any:
        if hasattr(value, "cache_info"):
            self._caches.add(value)
            if hasattr(type(value), "cache_clear"):
                value.cache_clear = functools.partial(self._clear, weakref.ref(value))
        return value

    def _clear(self, reference: weakref.ref[Any]) -> None:
        """Clearing a cache also resets its count of calls, which has to be kept."""
        if (cache := reference()) is not None:
            self._cleared_calls += _calls(cache)
            type(cache).cache_clear(cache)

    def boundary(self, passes: int, runs: int, last: bool) -> None:
        # The cache counts its own calls, so it need not be wrapped.
        calls = self._cleared_calls + sum(map(_calls, self._caches))
        if calls and calls != self.hits:
            self.hit()
            self.hits = calls
        super().boundary(passes, runs, last)

    def explains(self) -> Iterable[Any]:
        return heap.arrays_in(list(self._caches))

    def counts(self) -> Counts:
        _, executables, arrays, size = counts_of(list(heap.held_by(list(self._caches))))
        return None, executables or 0, arrays, size


def _calls(cache: Any) -> int:
    info = cache.cache_info()
    return int(info.hits + info.misses)
