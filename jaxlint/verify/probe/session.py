"""What instrumented code talks to: it counts passes, decides when to stop, and reports."""

from __future__ import annotations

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

from . import meter, protocol
from .protocol import Ending, Plan, Report
from .watches import (
    BreakpointWatch,
    CaptureWatch,
    CompileWatch,
    ContainerWatch,
    LoopWatch,
    Watch,
    size_pins,
)

_SAVE_SECONDS = 1.0
_CUT_SECONDS = (3.0, 0.5)
"""How long a loop that is done with may go on: at first, and once any loop has been cut."""
_RETURN_SECONDS = (0.5, 10.0)
"""How long after a breakpoint to wait if its callers have returned, and if they have not."""


class Session:
    def __init__(self, plan: Plan, refused: list[str]) -> None:
        self._plan = plan
        self._refused = refused
        self._watches = [self._make(n, w) for n, w in enumerate(plan["watches"])]
        self._by_loop: dict[int | None, list[LoopWatch]] = {}
        for watch, planned in zip(self._watches, plan["watches"], strict=True):
            if isinstance(watch, LoopWatch):
                self._by_loop.setdefault(planned["loop"], []).append(watch)
        self._passes: Counter[int] = Counter()
        self._runs: Counter[int] = Counter()
        self._idle_since: dict[int, float] = {}
        self._cut_short = False
        self._saved = 0.0
        self._process = os.getpid()
        self._finishing = threading.RLock()
        self._finished = False

    def _make(self, number: int, planned: protocol.Watch) -> Watch:
        measure = planned["measure"]
        if measure == "capture":
            return CaptureWatch(number, planned["large_array_bytes"], self._stop_if_done)
        if measure == "breakpoint":
            return BreakpointWatch(number)
        return ContainerWatch(number) if measure == "container" else CompileWatch(number)

    def watch(self, number: int) -> Watch:
        return self._watches[number]

    def tag(self, number: int, value: Any) -> Any:
        return self._watches[number].tag(value)

    def next_pass(self, loop: int) -> None:
        self._boundary(loop, last=False)
        self._passes[loop] += 1

    def goes_on(self, loop: int) -> bool:
        """False if a loop that is done with keeps the script from the findings beyond it.

        Leaving a loop changes what the script computes, so one that ends soon is let be.
        """
        if not all(watch.done for watch in self._by_loop.get(loop, ())):
            return True
        waited = time.monotonic() - self._idle_since.setdefault(loop, time.monotonic())
        if waited < _CUT_SECONDS[self._cut_short]:
            return True
        planned = list(zip(self._watches, self._plan["watches"], strict=True))
        if any(loop in plan["within"] and self._waits(watch) for watch, plan in planned):
            return True
        self._cut_short = True
        for watch in self._watches:
            watch.disturbed |= not watch.done
        return False

    def while_it_goes_on(self, loop: int, iterable: Iterable[Any]) -> Iterator[Any]:
        for item in iterable:
            yield item
            del item
            if not self.goes_on(loop):
                break

    def leave(self, loop: int) -> None:
        if sys.exception() is None:
            self._boundary(loop, last=True)
        self._runs[loop] += 1
        self._idle_since.pop(loop, None)

    def passes(self, loop: int, iterable: Iterable[Any]) -> Iterator[Any]:
        for item in self.while_it_goes_on(loop, iterable):
            self.next_pass(loop)
            yield item
        self.leave(loop)

    def _boundary(self, loop: int, last: bool) -> None:
        if os.getpid() != self._process:
            return
        for watch in self._by_loop.get(loop, ()):
            if not watch.done:
                watch.boundary(self._passes[loop], self._runs[loop], last)
                if watch.done:
                    self._stop_if_done()
                if watch.done or time.monotonic() - self._saved > _SAVE_SECONDS:
                    self.save("running")

    def _waits(self, watch: Watch) -> bool:
        return not (watch.hits if isinstance(watch, BreakpointWatch) else watch.done)

    def _stop_if_done(self) -> None:
        if all(watch.done for watch in self._watches):
            self.finish("enough", None, sys._getframe())

    def check_breakpoints(self, frame: types.FrameType | None) -> None:
        """Called by the clock: a breakpoint has no loop, and the script may never end."""
        now = time.monotonic()
        for watch in self._watches:
            if isinstance(watch, BreakpointWatch) and watch.hits:
                watch.done = now - watch.first_hit > _RETURN_SECONDS[watch.callers_running(frame)]
        if all(watch.done for watch in self._watches):
            self.finish("enough", None, frame)

    def wants_clock(self) -> bool:
        pending = [watch for watch in self._watches if not watch.done]
        return bool(pending) and all(isinstance(w, BreakpointWatch) and w.hits for w in pending)

    def finish(self, ending: Ending, cause: str | None, frame: types.FrameType | None) -> NoReturn:
        """Report and exit at once: the script's own clean-up has nothing to add."""
        with self._finishing:
            if os.getpid() == self._process and not self._finished:
                self._finished = True
                self.save(ending, cause)
                pins = [w for w in self._watches if isinstance(w, BreakpointWatch) and w.hits]
                if pins:
                    size_pins(pins, frame)
                    self.save(ending, cause)
            with suppress(Exception):
                sys.stdout.flush()
                sys.stderr.flush()
            os._exit(0)

    @property
    def finished(self) -> bool:
        return self._finished

    def save(self, ending: Ending, cause: str | None = None) -> None:
        """Write what is known so far, which survives if the process is killed."""
        self._saved = time.monotonic()
        ran = meter.has_jax() and any(watch.hits for watch in self._watches)
        report: Report = {
            "ending": ending,
            "cause": cause,
            "cut_short": self._cut_short,
            "device": meter.jax().default_backend() if ran else None,
            "jax": meter.jax().__version__ if ran else None,
            "refused": self._refused,
            "observations": [watch.observation() for watch in self._watches],
        }
        draft = f"{self._plan['report']}.{threading.get_ident()}"
        with open(draft, "w", encoding="utf-8") as stream:
            json.dump(report, stream)
        os.replace(draft, self._plan["report"])
