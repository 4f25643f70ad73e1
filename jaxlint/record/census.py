"""Follow the live JAX arrays from one look to the next, in piles by the place that made them.

JAX gives the results of one call the same traceback object, and lists arrays in the order in which
they were made. So one look tells how many calls a pile has kept, however quickly they came.
"""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterable
from typing import Any

from . import places, runtime, schema
from .places import Origin
from .schema import REPEATED, Pile

_MOST_STACKS = 20_000
_LEAST_SECONDS = 1e-4


class Live:
    """A live array."""

    __slots__ = ("bytes", "call", "reference", "stack", "tally", "tick")

    def __init__(self, reference: weakref.ref[Any], size: int, tick: int) -> None:
        self.reference, self.bytes, self.tick = reference, size, tick
        self.tally: Tally | None = None
        self.call = 0
        self.stack: object = None


class Tally:
    """A pile, with what is alive of it now."""

    def __init__(self, number: int, origin: Origin, now: float) -> None:
        self.pile: Pile = {
            "number": number,
            "stack": list(origin.stack),
            "loop": origin.loop,
            "maker": origin.maker,
            "is_built": origin.is_built,
            "course": schema.new_course(now),
            "arrays": 0,
            "bytes": 0,
            "seen": 0,
            "amid_work": 0,
            "used": 0,
            "holders": [],
        }
        self.calls: dict[int, int] = {}
        """The live arrays of each call, the oldest first."""
        self.arrays = self.bytes = 0
        self.let_go = 0
        """How deep it has let go. That counts once it goes on, as all goes when a job ends."""
        self.kept = 0
        """How many of its calls were alive after its last loss."""
        self.searched = 0
        """Its calls when its holders were last found."""

    def depth(self, calls: Iterable[int]) -> int:
        """How many calls are alive from the oldest of these on."""
        oldest = min(calls)
        return len(self.calls) - next(n for n, call in enumerate(self.calls) if call == oldest)

    @property
    def is_piling_up(self) -> bool:
        return len(self.calls) >= max(REPEATED, 2 * self.pile["course"]["released"] + 1)


class Census:
    def __init__(self) -> None:
        self.live: dict[int, Live] = {}
        """By the identity of the weak reference, which Python shares and this keeps."""
        self.tallies: dict[object, Tally] = {}
        self.ticks = self.steady_ticks = self.bytes = 0
        self.worked = 0.0
        self.idle = time.monotonic()
        """What to take from the clock to get `worked`."""
        self._made: dict[int, tuple[set[Live], list[int]]] = {}
        """By the identity of a traceback: the live results of its call, and the views of those."""
        self._by_stack: dict[int, tuple[Tally | None, bool]] = {}

    @property
    def weight(self) -> int:
        return self.bytes + schema.ARRAY_OVERHEAD * len(self.live)

    def is_newest(self, one: Live) -> bool:
        return bool(one.tally and one.call == one.tally.pile["seen"] and one.tick >= self.ticks - 2)

    def now(self) -> float:
        return time.monotonic() - self.idle

    def look(self, has_compiled: bool = False, counts: bool = True) -> bool:
        """Only what has come or gone costs anything. Without `counts`, new arrays join no pile."""
        references = runtime.live_arrays()
        now = dict(zip(map(id, references or ()), references or ()))
        gone = [self.live.pop(key) for key in self.live.keys() - now.keys()]
        lost = self._lose(gone)
        fresh = now.keys() - self.live.keys()
        new = [now[key] for key in now if key in fresh] if fresh else []
        born = self._admit(new, counts)
        self.ticks += bool(born or has_compiled)
        before = self.worked
        if born:
            self.worked = max(self.now(), self.worked + _LEAST_SECONDS)
        replaced = {t for t in born if t in lost and t.pile["maker"] != "transfer"}
        # Looks may be far apart. What was over before another pile began belongs to the last.
        later = max((first for first, _, calls in born.values() if calls >= REPEATED), default=0)
        moments = {t: before if last < later else self.worked for t, (_, last, _) in born.items()}
        goes_on = {tally for tally in lost if tally in born and born[tally][2] >= REPEATED}
        for tally in goes_on:
            tally.let_go = max(tally.let_go, lost.pop(tally))
        gaining = [tally for tally, at in moments.items() if _note_births(tally, at, replaced)]
        for tally, depth in lost.items():
            tally.let_go = max(tally.let_go, depth)
        is_steady = any(t.pile["maker"] == "call" for t in replaced) or (born and not gaining)
        self.steady_ticks += bool(is_steady and not has_compiled)
        return references is not None

    def _lose(self, gone: list[Live]) -> dict[Tally, int]:
        ended: dict[Tally, list[int]] = {}
        for one in gone:
            self.bytes -= one.bytes
            self._forget(one)
            if tally := one.tally:
                tally.arrays, tally.bytes = tally.arrays - 1, tally.bytes - one.bytes
                tally.calls[one.call] -= 1
                if not tally.calls[one.call]:
                    ended.setdefault(tally, []).append(one.call)
        depths = {tally: tally.depth(calls) for tally, calls in ended.items()}
        for tally, calls in ended.items():
            for call in calls:
                del tally.calls[call]
            tally.kept = len(tally.calls)
        return depths

    def _forget(self, one: Live) -> None:
        """A view that outlives its array has the memory, and is counted anew."""
        results, views = self._made.get(id(one.stack)) or (set(), [])
        results.discard(one)
        if one.stack is not None and not results:
            self._made.pop(id(one.stack), None)
            for key in (key for key in views if key in self.live and not self.live[key].bytes):
                del self.live[key]
        one.stack = None

    def _admit(self, new: list[weakref.ref[Any]], counts: bool) -> dict[Tally, list[int]]:
        """For each pile: the places of its first and last new array, and its new calls."""
        born: dict[Tally, list[int]] = {}
        last = None
        for place, reference in enumerate(new):
            if (array := reference()) is None:
                continue
            one = self.live[id(reference)] = Live(reference, runtime.allocated(array), self.ticks)
            self.bytes += one.bytes
            try:
                stack = array.traceback if counts and one.bytes else None
                tally, is_first_call = self._by_stack.get(hash(stack)) or self._tally(stack)
            except Exception:
                runtime.FAILURES["origins"] += not array.is_deleted()
                continue
            if stack is not last and id(stack) in self._made:
                # `jax.device_get` and `addressable_shards` leave views, with the array's traceback.
                self._made[id(stack)][1].append(id(reference))
                self.bytes, one.bytes = self.bytes - one.bytes, 0
            elif tally:
                one.stack = stack
                self._made.setdefault(id(stack), (set(), []))[0].add(one)
                # On jax 0.4.30, the results of a call that compiled have equal tracebacks.
                is_same = tally in born and (stack is last or (is_first_call and stack == last))
                tally.pile["seen"] += not is_same
                first, _, calls = born.get(tally) or (place, 0, 0)
                born[tally] = [first, place, calls + (not is_same)]
                one.tally, one.call, last = tally, tally.pile["seen"], stack
                tally.calls[one.call] = tally.calls.get(one.call, 0) + 1
                tally.arrays, tally.bytes = tally.arrays + 1, tally.bytes + one.bytes
        return born

    def _tally(self, stack: Any) -> tuple[Tally | None, bool]:
        way = runtime.made_on(stack)
        origin = places.origin(way)
        if origin.stack and origin not in self.tallies:
            self.tallies[origin] = Tally(len(self.tallies), origin, self.worked)
        if len(self._by_stack) > _MOST_STACKS:
            self._by_stack.clear()
        is_first_call = origin.maker == "call" and any(c.co_name == "cache_miss" for c, _ in way)
        return self._by_stack.setdefault(hash(stack), (self.tallies.get(origin), is_first_call))

    def of(self, arrays: Iterable[Any]) -> list[Live | None]:
        return [self.live.get(id(weakref.ref(array))) for array in arrays]

    def note_use(self, arguments: Iterable[Any], is_operation: bool) -> None:
        """A model's weights go into a later program. So does the last of a job's many states."""
        used: dict[Tally, set[int]] = {}
        for one in self.of(arguments):
            if one and one.tally:
                used.setdefault(one.tally, set()).add(one.call)
        for tally, calls in used.items():
            is_sampled = is_operation and tally.pile["amid_work"] > 1
            is_result = tally.pile["maker"] == "call" or is_sampled
            reach = len(calls) if is_result else tally.depth(calls)
            tally.pile["used"] = max(tally.pile["used"], reach)

    def disown(self, aliases: Iterable[Live]) -> None:
        """These have no memory of their own."""
        aliases = list(aliases)
        self._lose(aliases)
        for one in aliases:
            one.bytes, one.tally = 0, None


def _note_births(tally: Tally, now: float, replaced: set[Tally]) -> bool:
    pile, course = tally.pile, tally.pile["course"]
    # If it is drained time and again, a look finds it anywhere between empty and full.
    is_drained_again = course["released"] >= REPEATED and tally.let_go >= max(REPEATED, tally.kept)
    released = max(course["released"], tally.let_go, len(tally.calls) * is_drained_again)
    course["released"], course["made"], tally.let_go = released, now, 0
    if is_gain := schema.advance(course, now, len(tally.calls)):
        pile["arrays"], pile["bytes"] = tally.arrays, tally.bytes
        pile["amid_work"] += any(t.pile["stack"][0] != pile["stack"][0] for t in replaced)
    return is_gain
