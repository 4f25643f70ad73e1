"""Watches for what is kept once and for all: captured arrays, and a breakpoint's locals."""

from __future__ import annotations

import functools
import gc
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ...record import constants, frames, heap, places, runtime
from .proxy import Proxy
from .watches import LONGEST_LOOK, SiteWatch

_HITS_REMEMBERED = 50


class CaptureWatch(SiteWatch):
    """Sizes the constants of the flagged function. Other static arguments may capture more."""

    def __init__(self, number: int, large: int, on_change: Callable[[], None]) -> None:
        super().__init__(number)
        self._large = large
        self._on_change = on_change
        self._signatures: set[object] = set()

    @property
    def measured(self) -> bool:
        return (self.retained_bytes or 0) > self._large

    def tag(self, value: Any) -> Any:
        return Proxy(value, functools.partial(self._around, value))

    def _around(self, wrapper: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        self.on_result(result)
        if not self.done and getattr(function, "__name__", "") != "compile":
            self.hit()
            signature = (id(wrapper), constants.signature(args, kwargs))
            if signature not in self._signatures and len(self._signatures) < _HITS_REMEMBERED:
                self._signatures.add(signature)
                self._measure(wrapper, args, kwargs)
            self.done = self.measured or self.hits > LONGEST_LOOK or self.problem is not None
            self._on_change()
        return result

    def _measure(self, wrapper: Any, args: Any, kwargs: Any) -> None:
        try:
            size, copied = constants.captured(wrapper, args, kwargs)
        except Exception as error:
            self.problem = f"its constants could not be read: {type(error).__name__}"
        else:
            if size >= (self.retained_bytes or 0):
                self.retained_bytes, self.copied = size, copied


class BreakpointWatch(SiteWatch):
    """Finds the arrays that only JAX's caches keep alive, among its callers' locals."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._locals: list[object] = []
        self._callers: set[int] = set()
        self._candidates: list[weakref.ref[Any]] = []
        self._wrapper: Callable[..., Any] | None = None

    @property
    def measured(self) -> bool:
        return self.hits > 0

    def tag(self, value: Any) -> Any:
        # One wrapper serves every pass, so that JAX caches it just as it does the real function.
        if self._wrapper is None:

            @functools.wraps(value)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                self.note_callers()
                return value(*args, **kwargs)

            self._wrapper = wrapper
        return self._wrapper

    def note_callers(self) -> None:
        self.hit()
        frame: types.FrameType | None = sys._getframe()
        while frame and self.hits <= _HITS_REMEMBERED:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package != "jax" and not places.is_ours(frame.f_code.co_filename):
                self._locals += list(frames.variables(frame).values())
                if frame.f_code.co_name != "<module>":
                    self._callers.add(id(frame.f_code))
            frame = frame.f_back

    def explains(self) -> Iterable[Any]:
        return [array for ref in self._candidates if (array := ref()) is not None]

    def callers_running(self, frame: types.FrameType | None) -> bool:
        while frame and id(frame.f_code) not in self._callers:
            frame = frame.f_back
        return frame is not None

    def release(self) -> None:
        """Swap the callers' locals for weak references to their arrays."""
        self._candidates += [weakref.ref(array) for array in heap.arrays_in(self._locals)]
        self._locals.clear()

    def alive_bytes(self) -> int:
        return sum({id(array): runtime.size(array) for array in self.explains()}.values())


def size_pins(watches: list[BreakpointWatch], frame: types.FrameType | None) -> None:
    """Measure what each breakpoint pins. This clears JAX's caches, so it comes last."""
    for watch in watches:
        watch.release()
    gc.unfreeze()
    gc.collect()
    before = [watch.alive_bytes() for watch in watches]
    runtime.jax().effects_barrier()
    runtime.jax().clear_caches()
    gc.collect()
    for watch, alive in zip(watches, before):
        pinned = alive - watch.alive_bytes()
        if pinned or not watch.callers_running(frame):
            watch.retained_bytes = pinned
        else:
            watch.problem = "its callers had not returned, so their locals were alive anyway"
