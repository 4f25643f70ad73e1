"""What instrumented code talks to. It counts passes, and ends the run when it has seen enough."""

from __future__ import annotations

import functools
import json
import os
import sys
import threading
import time
import types
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from ...record import record_file, runtime
from ...record.places import Stack
from ...record.recorder import Client, Recorder
from ...record.schema import Ending
from .pins import BreakpointWatch, CaptureWatch, size_pins
from .protocol import REPORT, Failure, Plan, Refused, Report
from .tracers import Checker, EscapeWatch
from .watches import CacheWatch, ClearingWatch, CompileWatch, ContainerWatch, LoopWatch, SiteWatch

_SAVE_SECONDS = 0.5
_CUT_SECONDS = (3.0, 0.5)
"""How long a loop that is done with may go on: at first, and once any loop has been cut."""
_RETURN_SECONDS = (0.5, 10.0)
"""How long after a breakpoint to wait if its callers have returned, and if they have not."""


class Session(Client):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.recorder = Recorder(self, has_thread=False)
        self.refused: list[Refused] = []
        self.values: dict[str, list[float]] = {}
        self.alive_bytes: int | None = None
        self.cut_short = self.finished = False
        self.checker = Checker()
        self.watches = [self.new_watch(number) for number in range(len(plan["watches"]))]
        self._by_loop: dict[int | None, list[int]] = {}
        for number, planned in enumerate(plan["watches"]):
            self._by_loop.setdefault(planned["loop"], []).append(number)
        self._passes: Counter[int] = Counter()
        self._runs: Counter[int] = Counter()
        self._idle_since: dict[int, float] = {}
        self._saved, self._done = 0.0, 0
        self._process, self._saving = os.getpid(), threading.RLock()

    def new_watch(self, number: int) -> SiteWatch:
        planned = self.plan["watches"][number]
        measure = planned["measure"]
        if measure == "capture":
            return CaptureWatch(number, planned["large_array_bytes"], self.changed)
        if measure == "escape":
            return EscapeWatch(number, self.checker, self.changed)
        if measure == "breakpoint":
            return BreakpointWatch(number)
        if measure == "clearing":
            return ClearingWatch(number, self.recorder.ledger)
        if measure == "cache":
            return CacheWatch(number, self.recorder.ledger)
        if measure == "container":
            return ContainerWatch(number, self.recorder.ledger)
        return CompileWatch(number, self.recorder.ledger, is_snippet=bool(self.plan["snippet"]))

    def claims(self, stack: Stack) -> list[int]:
        return [watch.number for watch in self.watches if watch.claims(stack)]

    def of_loop(self, loop: int) -> list[SiteWatch]:
        return [self.watches[number] for number in self._by_loop.get(loop, ())]

    def tag(self, number: int, value: Any) -> Any:
        return self.watches[number].tag(value)

    def tagger(self, number: int) -> Any:
        return functools.partial(self.tag, number)

    def next_pass(self, loop: int) -> None:
        self.boundary(loop, last=False)
        self._passes[loop] += 1

    def returned(self, loop: int) -> None:
        """A call has ended, of a function whose calls are the passes."""
        if sys.exc_info()[1] is None:
            self.boundary(loop, last=False)

    def leave(self, loop: int) -> None:
        if sys.exc_info()[1] is None:
            self.boundary(loop, last=True)
        self._runs[loop] += 1
        self._idle_since.pop(loop, None)

    def goes_on(self, loop: int) -> bool:
        """False if a loop that is done with keeps the script from the findings beyond it.

        Leaving a loop changes what a script computes, so one that ends soon is let be.
        """
        if not all(watch.done for watch in self.of_loop(loop)):
            return True
        waited = time.monotonic() - self._idle_since.setdefault(loop, time.monotonic())
        if waited < _CUT_SECONDS[self.cut_short] and self.plan["snippet"] is None:
            return True
        planned = zip(self.watches, self.plan["watches"])
        if any(loop in plan["within"] and _waits(watch) for watch, plan in planned):
            return True
        self.cut_short = True
        return False

    def while_it_goes_on(self, loop: int, iterable: Iterable[Any]) -> Iterator[Any]:
        for item in iterable:
            yield item
            del item
            if not self.goes_on(loop):
                break

    def passes(self, loop: int, iterable: Iterable[Any]) -> Iterator[Any]:
        """A comprehension's items."""
        for item in self.while_it_goes_on(loop, iterable):
            self.next_pass(loop)
            yield item
            del item
        self.leave(loop)

    def boundary(self, loop: int, last: bool) -> None:
        if os.getpid() == self._process and runtime.has_jax():
            for watch in self.of_loop(loop):
                watch.loop_ended = last
                if isinstance(watch, LoopWatch) and not watch.done:
                    watch.boundary(self._passes[loop], self._runs[loop], last)
                    if last or watch.done:
                        self.look_for_holders(watch)
                    self.changed()

    def look_for_holders(self, watch: SiteWatch) -> None:
        """Look while the loop's function still has its locals."""
        held = watch.samples[-1].arrays or 0 if watch.samples else 0
        if held > 2 * watch.held_at_search + 1:
            watch.held_at_search = held
            with suppress(Exception):
                found = self.recorder.search(only=set(map(id, watch.explains())))
                watch.holders = [one.holder for one in found]

    def note_result(self, value: object) -> None:
        """Called with what each call of a snippet's driver gives."""

    def changed(self) -> None:
        """Called when a watch may have come to an end."""
        done = sum(watch.done for watch in self.watches)
        if self.finished:
            return
        if done == len(self.watches):
            self.finish("enough", None, sys._getframe())
        if done != self._done or time.monotonic() - self._saved > _SAVE_SECONDS:
            self._done = done
            self.save("running")

    def wants_clock(self) -> bool:
        """Whether all that is left has no loop, in a script that may never end."""
        pending = [watch for watch in self.watches if not watch.done]
        timed = (BreakpointWatch, EscapeWatch)
        return bool(pending) and all(isinstance(w, timed) and w.hits for w in pending)

    def on_clock(self, frame: types.FrameType | None) -> None:
        now = time.monotonic()
        for watch in self.watches:
            if isinstance(watch, BreakpointWatch) and watch.hits:
                is_running = watch.callers_running(frame) or _is_in_jax(frame)
                watch.done = now - watch.first_hit > _RETURN_SECONDS[is_running]
            elif isinstance(watch, EscapeWatch):
                watch.settle(ended=False, in_jax=_is_in_jax(frame))
        if all(watch.done for watch in self.watches):
            self.finish("enough", None, frame)

    def finish(
        self, ending: Ending, failure: Failure | None, frame: types.FrameType | None
    ) -> NoReturn:
        """Report and exit at once: the script's own clean-up has nothing to add."""
        with self._saving:
            if os.getpid() == self._process and not self.finished:
                self.finished = True
                self.save(ending, failure)
                self.wind_up(ending, frame)
                self.save(ending, failure)
            with suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(0)

    def wind_up(self, ending: Ending, frame: types.FrameType | None) -> None:
        """Take the measurements that have to come last."""
        for watch in self.watches:
            if isinstance(watch, EscapeWatch):
                watch.settle(ended=ending == "finished", in_jax=_is_in_jax(frame))
        if pins := [w for w in self.watches if isinstance(w, BreakpointWatch) and w.hits]:
            size_pins(pins, frame)

    def save(self, ending: Ending, failure: Failure | None = None) -> None:
        """Write what is known so far, which survives if the process is killed."""
        with self._saving:
            self._saved = time.monotonic()
            report: Report = {
                "record": self.recorder.record(ending),
                "failure": failure,
                "cut_short": self.cut_short,
                "refused": self.refused,
                "observations": [watch.observation() for watch in self.watches],
                "choices": [watch.choice for watch in self.watches],
                "values": self.values,
                "alive_bytes": self.alive_bytes,
            }
            record_file.replace(os.path.join(self.plan["scratch"], REPORT), json.dumps(report))


def _waits(watch: SiteWatch) -> bool:
    return not (watch.hits if isinstance(watch, (BreakpointWatch, EscapeWatch)) else watch.done)


def _is_in_jax(frame: types.FrameType | None) -> bool:
    while frame and not str(frame.f_globals.get("__name__")).startswith("jax."):
        frame = frame.f_back
    return frame is not None
