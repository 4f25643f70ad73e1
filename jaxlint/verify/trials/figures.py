"""Reduce what a program computes to a few figures, by which two runs of it are compared."""

from __future__ import annotations

import functools
import itertools
import sys
import types
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...record import objects, runtime

_MOST_ITEMS = 64
_DEEPEST = 5
_ELEMENTS = 8
_MOST_ON_HOST = 1 << 16
"""Above so many elements, a JAX array is reduced on its device, and a NumPy array is sampled."""


class Figures:
    def __init__(self) -> None:
        self.is_computing = False
        """Whether a compile that happens now is this class's own."""
        self._known: dict[int, tuple[weakref.ref[Any], list[float]]] = {}

    def of(
        self, label: str, value: Any, depth: int = _DEEPEST
    ) -> Iterator[tuple[str, list[float]]]:
        """The figures of each number and array in a value. An array has more than one."""
        kind, numpy = type(value), sys.modules.get("numpy")
        is_numpy = numpy is not None and issubclass(kind, (numpy.ndarray, numpy.generic))
        if kind in (int, float, bool):
            with suppress(OverflowError):
                yield label, [float(value)]
        elif is_numpy or (runtime.has_jax() and runtime.is_array(value)):
            # Keys, strings and donated arrays cannot be read as numbers.
            with suppress(Exception):
                on_host = is_numpy or value.size <= _MOST_ON_HOST
                yield label, [*(_on_host(value) if on_host else self._on_device(value)), value.size]
        elif depth:
            is_top = depth == _DEEPEST
            for name, item in itertools.islice(
                _items(value, is_top), _MOST_ITEMS * (10 if is_top else 1)
            ):
                yield from self.of(f"{label}{'' if is_top else '.'}{name}", item, depth - 1)

    def _on_device(self, array: Any) -> list[float]:
        """A JAX array never changes, so it is read once."""
        known = self._known.get(id(array))
        if known is None or known[0]() is not array:
            self.is_computing = True
            try:
                with runtime.jax().ensure_compile_time_eval():
                    known = weakref.ref(array), _jitted_reduction()(array).tolist()
            finally:
                self.is_computing = False
            self._known[id(array)] = known
        return known[1]


def _on_host(array: Any) -> list[float]:
    numpy = sys.modules["numpy"]
    sample = numpy.asarray(array).flat[:: max(array.size // _MOST_ON_HOST, 1)]
    return list(_reduction(numpy, sample).tolist())


@functools.cache
def _jitted_reduction() -> Any:
    jax = runtime.jax()
    return jax.jit(functools.partial(_reduction, jax.numpy))


def _reduction(numpy: Any, array: Any) -> Any:
    """A few evenly spaced elements, and the sum of all magnitudes."""
    flat = array.ravel()
    flat = (numpy.abs(flat) + flat.real if flat.dtype.kind == "c" else flat).astype(float)
    some = flat[:: max(flat.size // _ELEMENTS, 1)][:_ELEMENTS]
    return numpy.append(some, numpy.abs(flat).sum())


def _items(value: Any, are_names: bool) -> Iterator[tuple[object, Any]]:
    kind = type(value)
    if issubclass(kind, dict):
        pairs = enumerate(list(dict.items(value)), 1)
        plain = ((n, k, v) for n, (k, v) in pairs if type(k) in (str, int) and str(k)[:2] != "__")
        return ((k if are_names else objects.key(k, n).strip("'"), v) for n, k, v in plain)
    if issubclass(kind, (list, tuple, deque)):
        return enumerate(list(value))
    is_code = issubclass(kind, (type, types.ModuleType, types.FunctionType))
    is_foreign = kind.__module__.startswith(("jax.", "jaxlib", __name__.partition(".")[0]))
    if not (is_code or is_foreign or runtime.is_jitted(value)):
        with suppress(Exception):
            return _items(object.__getattribute__(value, "__dict__"), True)
    return iter(())
