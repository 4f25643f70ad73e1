"""One watch for each finding. It counts what happens at the flagged site, and only there."""

from __future__ import annotations

import functools
import gc
import operator
import os
import sys
import threading
import time
import types
import weakref
from collections.abc import Callable
from typing import Any

from . import meter
from .protocol import ENOUGH, WARM_UP, Observation, Sample

_PLENTY = 20
_SLOW_SECONDS = 15.0
"""After this long, a slow loop has to make do with `ENOUGH` passes."""
_DRAIN_SECONDS = 3.0
_DRAIN_PASSES = 2_500
"""A container is watched for this long or this many passes, in case something empties it."""
_HITS_REMEMBERED = 50
_PROBE = (os.path.dirname(__file__), "<jaxlint site")


class Watch:
    def __init__(self, number: int) -> None:
        self.number = number
        self.hits = 0
        self.first_hit = 0.0
        self.samples: list[Sample] = []
        self.retained_bytes: int | None = None
        self.copied: bool | None = None
        self.problem: str | None = None
        self.disturbed = False
        self.done = False

    def tag(self, value: Any) -> Any:
        """Take the value at the site, and give back what the script is to use in its place."""
        raise NotImplementedError

    def hit(self) -> None:
        self.first_hit = self.first_hit or time.monotonic()
        self.hits += 1

    def observation(self) -> Observation:
        return {
            "hits": self.hits,
            "samples": self.samples,
            "retained_bytes": self.retained_bytes,
            "copied": self.copied,
            "problem": self.problem,
            "disturbed": self.disturbed,
        }


class LoopWatch(Watch):
    """Samples between those passes of its loop that reached the site."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._hits_seen = 0
        self._run = (0, 0)
        self._passes_with_hit = 0

    def counts(self) -> tuple[int | None, int | None, int | None, int | None]:
        """Compiles, executables, arrays and their bytes."""
        raise NotImplementedError

    def patient(self) -> bool:
        return False

    def _is_young(self, passes: int, runs: int) -> bool:
        """Whether the loop has only just been entered again, perhaps with a new container."""
        if runs != self._run[0]:
            self._run = (runs, passes)
        return runs < _PLENTY and passes - self._run[1] < WARM_UP + ENOUGH

    def boundary(self, passes: int, runs: int, last: bool) -> None:
        if self.done or self.hits == self._hits_seen:
            return
        self._hits_seen = self.hits
        self._passes_with_hit += 1
        measured = self._passes_with_hit - WARM_UP
        slow = time.monotonic() - self.first_hit > _SLOW_SECONDS
        self.done = (measured >= _PLENTY and not self.patient()) or (slow and measured >= ENOUGH)
        # Samples thin out as they get dearer, which keeps their total cost linear.
        if (
            last
            or self.done
            or measured <= _PLENTY
            or self._is_young(passes, runs)
            or passes >= 1.1 * self.samples[-1].passes
        ):
            if not self.samples:
                gc.collect()
                gc.freeze()
            gc.collect()
            memory = (meter.host_bytes(), meter.device_bytes())
            self.samples.append(Sample(passes, runs, *self.counts(), *memory))


class Proxy:
    """Stands in for a callable or an array, and has `around` make each use of it."""

    __slots__ = ("__weakref__", "_jaxlint_around", "_jaxlint_target")

    def __init__(self, target: Any, around: Callable[..., Any]) -> None:
        object.__setattr__(self, "_jaxlint_target", target)
        object.__setattr__(self, "_jaxlint_around", around)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._jaxlint_target, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, ([self._jaxlint_target], 0)

    def __deepcopy__(self, memo: object) -> Proxy:
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._jaxlint_around(self._jaxlint_target, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._jaxlint_around(self._jaxlint_target.__getitem__, (key,), {})

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self._jaxlint_target), "__get__")
        return types.MethodType(self, instance) if binds else self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_jaxlint"):
            raise AttributeError(name)
        value = getattr(self._jaxlint_target, name)
        around = self._jaxlint_around
        if name in ("lower", "trace"):
            return lambda *args, **kwargs: Proxy(value(*args, **kwargs), around)
        if name == "compile":
            return lambda *args, **kwargs: Proxy(around(value, args, kwargs), around)
        return value


def _invoke(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


class CompileWatch(LoopWatch):
    """Counts what is compiled inside the flagged call, or inside calls of the flagged wrapper."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.compiles = 0
        self._inside = threading.local()
        self._filename = f"<jaxlint site {number}>"
        # JAX keeps each executable's traceback, in which this frame names the site.
        code = _invoke.__code__.replace(co_filename=self._filename)
        self._invoke = types.FunctionType(code, globals())

    def tag(self, value: Any) -> Any:
        return Proxy(value, self._around)

    def _around(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if not self.hits:
            meter.on_compile(self._count)
        self.hit()
        outer = getattr(self._inside, "now", False)
        self._inside.now = True
        try:
            return self._invoke(function, args, kwargs)
        finally:
            self._inside.now = outer

    def _count(self) -> None:
        self.compiles += getattr(self._inside, "now", False)

    def counts(self) -> tuple[int | None, int | None, int | None, int | None]:
        return self.compiles, meter.executables_made_under(self._filename), None, None


class ContainerWatch(LoopWatch):
    """Counts the device arrays that the flagged container still holds."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._containers: dict[int, object] = {}

    def tag(self, value: Any) -> Any:
        self.hit()
        if not self.done:
            is_method = isinstance(value, types.MethodType | types.BuiltinMethodType)
            container = value.__self__ if is_method else value
            if id(container) not in self._containers:
                self._forget_dropped()
                self._containers[id(container)] = container
        return value

    def _forget_dropped(self) -> None:
        """Let go of containers that only this watch holds. A list takes no weak reference."""
        held = self._containers
        held[0] = []
        alone = sys.getrefcount(held[0])
        for key in [key for key in held if sys.getrefcount(held[key]) <= alone]:
            del held[key]

    def patient(self) -> bool:
        return self.hits < _DRAIN_PASSES and time.monotonic() - self.first_hit < _DRAIN_SECONDS

    def counts(self) -> tuple[int | None, int | None, int | None, int | None]:
        self._forget_dropped()
        sizes = [meter.size(array) for array in meter.arrays_in(self._containers.values())]
        if self.done:
            self._containers.clear()
        return None, None, sum(map(bool, sizes)), sum(sizes)


class CaptureWatch(Watch):
    """Sizes the constants of the flagged function. Other static arguments may capture more."""

    def __init__(self, number: int, large: int, measured: Callable[[], None]) -> None:
        super().__init__(number)
        self._large = large
        self._measured = measured
        self._signatures: set[object] = set()

    def tag(self, value: Any) -> Any:
        return Proxy(value, functools.partial(self._around, value))

    def _around(self, wrapper: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if not self.done and getattr(function, "__name__", "") != "compile":
            self.hit()
            signature = (id(wrapper), meter.signature(args, kwargs))
            if signature not in self._signatures and len(self._signatures) < _HITS_REMEMBERED:
                self._signatures.add(signature)
                self._measure(wrapper, args, kwargs)
            is_large = (self.retained_bytes or 0) > self._large
            watched = time.monotonic() - self.first_hit > _SLOW_SECONDS and self.hits > _PLENTY
            self.done = is_large or watched or self.problem is not None
            self._measured()
        return result

    def _measure(self, wrapper: Any, args: Any, kwargs: Any) -> None:
        try:
            size, copied = meter.captured(wrapper, args, kwargs)
        except Exception as error:
            first_line = str(error).partition("\n")[0]
            self.problem = f"its constants could not be read: {type(error).__name__}: {first_line}"
        else:
            if size >= (self.retained_bytes or 0):
                self.retained_bytes, self.copied = size, copied


class BreakpointWatch(Watch):
    """Finds the arrays that only JAX's caches keep alive, among its callers' locals."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self._locals: list[object] = []
        self._callers: set[int] = set()
        self._candidates: list[weakref.ref[Any]] = []
        self._wrapper: Callable[..., Any] | None = None

    def tag(self, value: Any) -> Any:
        # One wrapper serves every pass, so that JAX caches it just as it does the real function.
        if self._wrapper is None:

            @functools.wraps(value)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                self._note_callers()
                return value(*args, **kwargs)

            self._wrapper = wrapper
        return self._wrapper

    def _note_callers(self) -> None:
        self.hit()
        frame: types.FrameType | None = sys._getframe(2)
        while frame and self.hits <= _HITS_REMEMBERED:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package != "jax" and not frame.f_code.co_filename.startswith(_PROBE):
                self._locals += frame.f_locals.values()
                if frame.f_code.co_name != "<module>":
                    self._callers.add(id(frame.f_code))
            frame = frame.f_back

    def callers_running(self, frame: types.FrameType | None) -> bool:
        while frame and id(frame.f_code) not in self._callers:
            frame = frame.f_back
        return frame is not None

    def release(self) -> None:
        """Swap the callers' locals for weak references to their arrays."""
        self._candidates = [weakref.ref(array) for array in meter.arrays_in(self._locals)]
        self._locals.clear()

    def alive_bytes(self) -> int:
        return sum(meter.size(array) for ref in self._candidates if (array := ref()) is not None)


def size_pins(watches: list[BreakpointWatch], frame: types.FrameType | None) -> None:
    """Measure what each breakpoint pins. This clears JAX's caches, so it comes last."""
    for watch in watches:
        watch.release()
    gc.unfreeze()
    gc.collect()
    before = [watch.alive_bytes() for watch in watches]
    meter.jax().effects_barrier()
    meter.jax().clear_caches()
    gc.collect()
    for watch, alive in zip(watches, before, strict=True):
        pinned = alive - watch.alive_bytes()
        if pinned or not watch.callers_running(frame):
            watch.retained_bytes = pinned
        else:
            watch.problem = "its callers had not returned, so their locals were alive anyway"
