"""The session of the user's own command, which also takes a census of the whole process."""

from __future__ import annotations

import atexit
import os
import threading
import time
from contextlib import suppress

from . import meter, places
from .compilers import Ledger
from .protocol import Census, Line, Plan, Tally
from .session import Session

_SHORTEST_WAIT = 0.02
_LONGEST_WAIT = 10.0
_WAIT_PER_COST = 50
"""Waiting so many times what a tally cost keeps the tallies to a fiftieth of the run."""
_WAIT_PER_AGE = 0.02
_SAVE_SECONDS = 0.5
_MOST_TALLIES = 400
_FEWEST_ARRAYS = 3


class CensusSession(Session):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._ledger = Ledger(self.running_loops, lambda: self.checker.on_since is not None)
        self._origins: dict[Line, int] = {}
        self._tallies: list[Tally] = []
        self._ended: float | None = None
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Begin, now that the program has imported JAX."""
        meter.on_compile(self._ledger.note_compile)
        # Registered after JAX's own handlers, this runs before they take the backend down.
        atexit.register(self._end)
        os.register_at_fork(after_in_child=self._after_fork)
        self._start_thread()

    def _start_thread(self) -> None:
        self._thread = threading.Thread(target=self._keep_count, name="jaxlint", daemon=True)
        self._thread.start()

    def _after_fork(self) -> None:
        # A running backend does not survive a fork, so such a child does no JAX work.
        self._thread = None
        if not meter.has_backend():
            self.forked()
            self._stop = threading.Event()
            self._start_thread()

    def _keep_count(self) -> None:
        due = 0.0
        # Whatever goes wrong here, such as a full disk, must not disturb the job.
        while not self._stop.wait(min(max(due - time.monotonic(), _SHORTEST_WAIT), _SAVE_SECONDS)):
            with suppress(Exception):
                self.checker.turn_off_if_idle()
                if time.monotonic() >= due and meter.has_backend():
                    started = time.thread_time()
                    self._tally()
                    cost, now = time.thread_time() - started, time.monotonic()
                    unhurried = min(_WAIT_PER_AGE * (now - self._tallies[0].seconds), _LONGEST_WAIT)
                    due = now + max(_WAIT_PER_COST * cost, unhurried)
                if time.monotonic() - self.saved > _SAVE_SECONDS:
                    self.save("running")

    def _tally(self) -> None:
        explained = {id(array) for watch in self.watches for array in watch.explains()}
        by_origin: dict[int, tuple[int, int]] = {}
        for array in meter.jax().live_arrays():
            stack = None if id(array) in explained else meter.frames(array)
            if stack and (line := places.innermost(*stack)):
                origin = self._origins.setdefault(line, len(self._origins))
                count, size = by_origin.get(origin, (0, 0))
                by_origin[origin] = (count + 1, size + meter.size(array))
        used, headroom = meter.device_memory()
        counts = (self._ledger.compiles, self._ledger.count_executables())
        arrays = {origin: held for origin, held in by_origin.items() if held[0] >= _FEWEST_ARRAYS}
        if len(self._tallies) >= _MOST_TALLIES:
            del self._tallies[1::2]
        self._tallies.append(
            Tally(time.monotonic(), headroom, *counts, meter.host_bytes(), used, arrays)
        )

    def _end(self) -> None:
        if self._thread is None:
            return
        self._ended = time.monotonic()
        self._stop.set()
        self._thread.join()
        with suppress(Exception):
            if meter.has_backend():
                self._tally()
            self.wind_up("finished", None, None)

    def census(self) -> Census:
        return {
            "seconds": self._ended or time.monotonic(),
            "tallies": self._tallies,
            "origins": list(self._origins),
            "compilers": self._ledger.suspects(),
        }
