"""The watch for a tracer that outlives its trace, which asks JAX's own leak checker.

The checker turns JAX's caches off and raises at the first leak. So it is on only from a flagged
store to the end of that trace, and what it finds is taken from it before it can raise.
"""

from __future__ import annotations

import gc
import sys
import time
import weakref
from collections.abc import Callable
from typing import Any

from ...record import runtime
from .watches import PLENTY, SiteWatch

_OPTION = "jax_check_tracer_leaks"
_LONGEST_CHECK_SECONDS = 5.0
_OVERDUE_SECONDS = 15.0
_MANY_TRACES = 8
"""Nesting never keeps so many traces running at once."""


class Checker:
    def __init__(self) -> None:
        self.watches: list[EscapeWatch] = []
        self.on_since: float | None = None
        self._find: Callable[[Any], Any] | None = None

    def turn_on(self) -> None:
        core: Any = sys.modules.get("jax._src.core")
        if self._find is None and hasattr(core, "maybe_find_leaked_tracers"):
            self._find, core.maybe_find_leaked_tracers = core.maybe_find_leaked_tracers, self._found
        if self._find and not getattr(runtime.jax().config, _OPTION):
            self.on_since = time.monotonic()
            runtime.jax().config.update(_OPTION, True)

    def turn_off_if_idle(self) -> None:
        since = self.on_since
        overdue = since is not None and time.monotonic() - since > _LONGEST_CHECK_SECONDS
        if overdue or (
            since and not any(watch.alive() for watch in self.watches if not watch.done)
        ):
            self.on_since = None
            runtime.jax().config.update(_OPTION, False)

    def _found(self, trace: Any) -> Any:
        assert self._find is not None
        leaked, ours = self._find(trace), self.on_since is not None
        numbers = {id(tracer) for tracer in leaked or ()}
        for watch in self.watches:
            if any(id(tracer) in numbers for tracer in watch.alive()):
                watch.conclude("checker")
        self.turn_off_if_idle()
        return [] if ours else leaked


class EscapeWatch(SiteWatch):
    def __init__(self, number: int, checker: Checker, on_change: Callable[[], None]) -> None:
        super().__init__(number)
        self._checker = checker
        self._on_change = on_change
        self._stored: list[weakref.ref[Any]] = []
        checker.watches.append(self)

    @property
    def measured(self) -> bool:
        return self.done or bool(self.alive())

    def alive(self) -> list[Any]:
        return [tracer for ref in self._stored if (tracer := ref()) is not None]

    def conclude(self, escaped: Any) -> None:
        if not self.done:
            self.escaped, self.done = escaped, True
            self._on_change()

    def tag(self, value: Any) -> Any:
        self.hit()
        if self.done:
            return value
        tracers = list(filter(runtime.is_tracer, runtime.jax().tree_util.tree_leaves(value)))
        self._stored = [ref for ref in self._stored if ref() is not None]
        self._stored += [
            weakref.ref(t, lambda _: self._checker.turn_off_if_idle()) for t in tracers
        ]
        if self._traces() >= _MANY_TRACES and gc.isenabled():
            gc.collect()
            if self._traces() >= _MANY_TRACES:
                self.conclude("alive")
        elif tracers and self.hits <= PLENTY:
            self._checker.turn_on()
        return value

    def _traces(self) -> int:
        return len({id(getattr(tracer, "_trace", None)) for tracer in self.alive()})

    def settle(self, ended: bool, in_jax: bool) -> None:
        """Decide without the checker, which on some releases does not look at `grad`."""
        overdue = time.monotonic() - self.first_hit > _OVERDUE_SECONDS and self.alive()
        if self.hits and not self.done and not in_jax and (ended or overdue):
            gc.collect()
            if ended or self.alive():
                self.conclude("alive" if self.alive() else "no")
