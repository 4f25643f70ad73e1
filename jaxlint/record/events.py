"""Hear of each compile from JAX, with the seconds that went into it."""

from __future__ import annotations

import importlib
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from . import places, runtime

_STAGES = {
    "/jax/core/compile/jaxpr_trace_duration": "trace",
    "/jax/core/compile/jaxpr_to_mlir_module_duration": "lower",
    "/jax/core/compile/backend_compile_duration": "compile",
}
_MOST_SPANS = 10_000


class _Span(NamedTuple):
    stage: str
    began: float
    seconds: float
    compiling: float
    """The part of those seconds that is counted already, for compiles inside it."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.spans: deque[_Span] = deque(maxlen=_MOST_SPANS)
        self.awaits_compile = False


class Listener:
    def __init__(self, on_compile: Callable[[float], None]) -> None:
        self._on_compile = on_compile
        self._thread = _Thread()
        self.heard = self._missed = 0

    def start(self) -> Callable[[], None]:
        """Gives back what ends it."""
        monitoring = importlib.import_module("jax._src.monitoring")
        stop = getattr(monitoring, "unregister_event_duration_listener", None)
        stop = stop or monitoring._unregister_event_duration_listener_by_callback
        monitoring.register_event_duration_secs_listener(self._on_event)
        return lambda: stop(self._on_event)

    @property
    def is_deaf(self) -> bool:
        """Whether calls were lowered, and mostly no compile was heard of after that."""
        return self._missed + self._thread.awaits_compile > self.heard

    def _on_event(self, event: str, seconds: float, **_: object) -> None:
        if (stage := _STAGES.get(event)) is None:
            return
        thread, began, inner = self._thread, time.monotonic() - seconds, 0.0
        # What lies inside a stage has ended before it, as a trace does inside a lowering.
        while thread.spans and thread.spans[-1].began >= began:
            inner += thread.spans.pop().compiling
        span = _Span(stage, began, seconds, inner)
        if stage == "lower" and sys.exc_info()[1] is None:
            self._missed += thread.awaits_compile
            thread.awaits_compile = any(f.f_code.co_name == "cache_miss" for f in places.stack())
        elif stage == "compile":
            self.heard, thread.awaits_compile = self.heard + 1, False
            for earlier in ("lower", "trace"):
                if thread.spans and thread.spans[-1].stage == earlier:
                    one = thread.spans.pop()
                    span = _Span(stage, one.began, span.seconds + one.seconds, span[3] + one[3])
            with runtime.reading("compiles"):
                self._on_compile(max(span.seconds - span.compiling, 0))
            span = span._replace(compiling=span.seconds)
        thread.spans.append(span)
