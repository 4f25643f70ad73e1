"""Search the objects of the process breadth first, and retrace the way to some of them.

Whole levels go through `gc.get_referents` at once, and no parent is noted on the way out. A wide
container is entered only if the items at its ends lead to an array, so a dataset costs nothing.
"""

from __future__ import annotations

import gc
import sys
import time
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from . import objects, places, runtime

_ATOMS = frozenset(map(id, (int, float, str, bytes, bool, complex, type(None), types.CodeType)))
_COLLECTIONS: tuple[Any, ...] = (dict, list, tuple, set, deque)
_CODE = (type, types.ModuleType, types.FunctionType, types.MethodType, types.FrameType)
_WIDE = 256
_ENDS, _PROBED = 8, 2_000
"""How many items at each end of a wide container are tried, and through how many objects."""
_BULK = 50_000


class Heap:
    """`is_wanted` and `found` get each JAX array, tracer, and NumPy array with its own memory."""

    def __init__(
        self,
        hidden: Iterable[object],
        is_wanted: Callable[[Any], bool],
        found: Callable[[Any, int], None],
        deadline: float,
    ) -> None:
        self.depths: dict[int, int] = dict.fromkeys(map(id, hidden), -1)
        self.deadline = deadline
        self.put_off: list[object] = []
        """Libraries' classes and jitted functions, which come after all that the user holds."""
        self._is_wanted, self._found = is_wanted, found
        self._levels: list[list[object]] = []
        self._roles: dict[int, Any] = {}

    @property
    def is_late(self) -> bool:
        return time.thread_time() > self.deadline

    def spread(self, roots: list[Any], is_done: Callable[[], bool], puts_off: bool = False) -> None:
        level, wide = roots, list[Any]()
        for root in roots:
            self.depths.setdefault(id(root), -1)
        while level and not is_done() and not self.is_late:
            self._levels.append(level)
            inner: list[object] = []
            for start in range(0, len(level), _BULK):
                if not self.is_late:
                    inner += self._expand(level[start : start + _BULK], wide, puts_off)
            while wide and not self.is_late:
                inner += filter(self._is_fruitful, [wide.pop()])
            level = inner

    def _role(self, value: object) -> Any:
        kind = id(type(value))
        return self._roles.get(kind) or self._roles.setdefault(kind, _role(value))

    def _expand(self, some: list[object], wide: list[Any], puts_off: bool) -> list[object]:
        depths, roles, inner = self.depths, self._roles, list[object]()
        fresh = {
            id(value): value
            for value in referents(some)
            if id(type(value)) not in _ATOMS and id(value) not in depths
        }
        depths.update(dict.fromkeys(fresh, len(self._levels) - 1))
        for value in fresh.values():
            role = roles.get(id(type(value))) or self._role(value)
            if type(role) is type:
                (wide if _is_wide(value, role) else inner).append(value)
            elif role == "plain" or (role == "numpy" and not _has_own_memory(value)):
                inner.append(value)
            elif role in ("array", "numpy"):
                self._found(value, len(self._levels))
            elif role != "module":
                is_own = role == "class" and places.is_own_module(objects.module_of(value))
                (self.put_off if puts_off and not is_own else inner).append(value)
        return inner

    def _is_fruitful(self, container: Any) -> bool:
        queue = [container]
        for value in islice(queue, _PROBED):
            role = self._role(value)
            if role in ("array", "numpy") and self._is_wanted(value):
                return True
            if role not in ("array", "class", "module", "jitted"):
                is_wide = type(role) is type and _is_wide(value, role)
                parts = _ends(value, role) if is_wide else referents([value])
                queue += [
                    p for p in parts if id(type(p)) not in _ATOMS and id(p) not in self.depths
                ]
        return False

    def parents(self, wanted: Iterable[int]) -> dict[int, Any]:
        """What led to each of these objects, and to those in turn, up to the roots."""
        by_depth: dict[int, set[int]] = {}
        for key in wanted:
            by_depth.setdefault(self.depths[key], set()).add(key)
        parents: dict[int, Any] = {}
        for depth in range(len(self._levels) - 1, -1, -1):
            missing, level = by_depth.get(depth), self._levels[depth]
            for start in range(0, len(level), _WIDE) if missing else ():
                chunk = level[start : start + _WIDE]
                if not missing or missing.isdisjoint(map(id, referents(chunk))):
                    continue
                for parent in chunk:
                    if children := missing.intersection(map(id, referents([parent]))):
                        missing -= children
                        parents.update(dict.fromkeys(children, parent))
                        by_depth.setdefault(self.depths[id(parent)], set()).add(id(parent))
        return parents


def _role(value: object) -> Any:
    """For a collection, the built-in class whose methods read it without running the user's."""
    kind = type(value)
    if kind.__name__ == "ArrayImpl" or runtime.is_tracer(value):
        return "array"
    if is_numpy(value):
        return "numpy"
    if issubclass(kind, (type, types.ModuleType)):
        return "class" if issubclass(kind, type) else "module"
    collection = next((one for one in _COLLECTIONS if issubclass(kind, one)), None)
    return collection or ("jitted" if runtime.is_jitted(value) else "plain")


def _is_wide(container: Any, kind: Any) -> bool:
    return bool(kind.__len__(container) > _WIDE)


def _ends(container: Any, kind: Any) -> list[Any]:
    if kind is dict:
        views = (dict.values(container), dict.keys(container))
        ways = [way(view) for view in views for way in (iter, reversed)]
    elif kind is tuple:
        ways = [tuple.__iter__(container), iter(tuple.__getitem__(container, slice(-_ENDS, None)))]
    else:
        ways = [kind.__iter__(container), getattr(kind, "__reversed__", kind.__iter__)(container)]
    return [item for way in ways for item in list(islice(way, _ENDS))]


def is_numpy(value: object) -> bool:
    return issubclass(type(value), sys.modules["numpy"].ndarray)


def numpy_bytes(array: Any) -> int:
    return int(sys.modules["numpy"].ndarray.nbytes.__get__(array))


def _base(array: Any) -> Any:
    return sys.modules["numpy"].ndarray.base.__get__(array)


def _has_own_memory(array: Any) -> bool:
    """On a CPU, `jax.device_get` hands over the buffer itself, in a capsule."""
    return type(_base(array)).__name__ in ("NoneType", "bytes", "bytearray", "PyCapsule")


def referents(some: list[Any]) -> list[Any]:
    """The collector does not know that a NumPy view holds its base."""
    ndarray = sys.modules["numpy"].ndarray
    views = [_base(value) for value in some if issubclass(type(value), ndarray)]
    return gc.get_referents(*some) + views


def held_by(roots: Iterable[object]) -> Iterator[Any]:
    """The arrays and jitted functions that `roots` hold as data, once each."""
    seen: set[int] = set()
    level = list(roots)
    while level:
        plain: list[object] = []
        for value in level:
            kind = type(value)
            if id(kind) in _ATOMS or id(value) in seen:
                continue
            seen.add(id(value))
            if kind.__name__ == "ArrayImpl" or runtime.is_jitted(value):
                yield value
            elif not (issubclass(kind, _CODE) or runtime.is_tracer(value)):
                plain.append(value)
        level = referents(plain)


def arrays_in(roots: Iterable[object]) -> Iterator[Any]:
    return (value for value in held_by(roots) if type(value).__name__ == "ArrayImpl")
