"""The session in which a fix is tried: it counts for the whole loop, and notes what is computed."""

from __future__ import annotations

import builtins
import gc
import itertools
import random
import sys
import time
import types
from collections import Counter
from typing import Any

from ...record import frames, places, runtime
from ...record.imports import after_import
from ...record.recorder import Recorder
from ...record.runtime import Counts
from ...record.schema import Ending, Sample
from ..instrument.protocol import Plan
from ..instrument.session import Session
from ..instrument.watches import LoopWatch, SiteWatch, collect_and_freeze
from .figures import Figures

_DENSE = 30
"""Values are noted at so many passes and prints, and then ever more seldom."""
_EXTRA_SECONDS = 3.0
"""How long a program may go on once it is measured, to show a difference that comes late."""
_MOST_NUMBERS = 2_000


class WholeLoopWatch(LoopWatch):
    """Counts for the whole process, so that a fault which a fix only moves still shows."""

    def __init__(self, number: int, recorder: Recorder, passes: int, figures: Figures) -> None:
        super().__init__(number, recorder.ledger)
        self._recorder = recorder
        self._enough = passes
        self._figures = figures

    def boundary(self, passes: int, runs: int, last: bool) -> None:
        if passes > self.passes or not self.hits:
            self.hit()
        if not self.samples or self.samples[-1].passes < self._enough:
            super().boundary(passes, runs, last or passes == self._enough)
        self.passes = passes
        self.done = passes >= self._enough and time.monotonic() - self.first_hit > _EXTRA_SECONDS

    def is_over(self, sample: Sample) -> bool:
        return False

    def claims(self, stack: places.Stack) -> bool:
        return bool(self.hits) and not self._figures.is_computing

    def counts(self) -> Counts:
        collect_and_freeze()
        whole = self._recorder.sample()
        return self.compiles, whole.executables, whole.arrays, whole.array_bytes


class TrialSession(Session):
    def __init__(self, plan: Plan) -> None:
        self._figures = Figures()
        super().__init__(plan)
        self._counts: Counter[str] = Counter()
        self._done_since: float | None = None
        self._print = builtins.print
        builtins.print = self._noting_print
        random.seed(0)
        after_import({"numpy.random": lambda module: module.seed(0)})

    def new_watch(self, number: int) -> SiteWatch:
        if self.plan["watches"][number]["measure"] == "loop":
            return WholeLoopWatch(number, self.recorder, self.plan["trial_passes"], self._figures)
        return super().new_watch(number)

    def _note(self, kind: str, value: object) -> None:
        count = self._counts[kind] = self._counts[kind] + 1
        if count <= _DENSE or count & (count - 1) == 0:
            found = self._figures.of(f"{kind} {count}: ", value)
            self.values.update(itertools.islice(found, _MOST_NUMBERS))

    def _noting_print(self, *args: Any, **kwargs: Any) -> None:
        if places.own_file(sys._getframe(1).f_code.co_filename):
            self._note("print", args)
        self._print(*args, **kwargs)

    def look_for_holders(self, watch: SiteWatch) -> None:
        """A trial has no use for them."""

    def note_result(self, value: object) -> None:
        self._note("result", value)

    def tag(self, number: int, value: Any) -> Any:
        self.watches[number].on_result = self.note_result
        return super().tag(number, value)

    def boundary(self, loop: int, last: bool) -> None:
        frame: types.FrameType | None = sys._getframe()
        while frame and not places.own_file(frame.f_code.co_filename):
            frame = frame.f_back
        if frame:
            self._note("pass", dict(frames.variables(frame)))
        super().boundary(loop, last)

    def changed(self) -> None:
        """With no loop to watch, the program gets a while to compute something to compare."""
        if self.plan["loops"]:
            super().changed()

    def wants_clock(self) -> bool:
        return not self.plan["loops"] and runtime.has_backend()

    def on_clock(self, frame: types.FrameType | None) -> None:
        if all(watch.hits for watch in self.watches) and not self.plan["loops"]:
            self._done_since = self._done_since or time.monotonic()
            if time.monotonic() - self._done_since > 2 * _EXTRA_SECONDS:
                self.finish("enough", None, frame)

    def wind_up(self, ending: Ending, frame: types.FrameType | None) -> None:
        if ending == "finished":
            self._note("end", vars(sys.modules["__main__"]))
        if runtime.has_backend():
            gc.unfreeze()
            gc.collect()
            self.alive_bytes = self.recorder.sample().array_bytes
        super().wind_up(ending, frame)
