"""Write a chain of references as the user would write it."""

from __future__ import annotations

import functools
import itertools
import re
import sys
import types
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import cells, frames, objects, places, runtime
from .schema import HolderKind, Line, Via

MANY = "[*]"
_FEW_KEYS = 8
_LONGEST = 14
_FARTHEST_NAMED = 3
"""A closure's variable is so many references from its function: the tuple, the cell, the value."""
_CACHE_TYPES = ("PjitFunction", "PmapFunction", "WeakrefLRUCache", "Jaxpr", "ClosedJaxpr")
_FRAMES = {
    types.GeneratorType: "gi_frame",
    types.CoroutineType: "cr_frame",
    types.AsyncGeneratorType: "ag_frame",
}


class Chain(NamedTuple):
    kind: HolderKind
    steps: tuple[str, ...]
    files: tuple[str, ...] = ()
    function: str | None = None
    """The running function whose variable it starts from."""
    put_at: Line | None = None
    via: Via | None = None
    is_bounded: bool = False
    inside_jax: str | None = None
    """While the way leads through JAX's own objects: the best word so far for what they keep."""
    also: tuple[str, ...] = ()
    """In a notebook: IPython's own names for the first object."""
    to_free: str | None = None

    def then(self, step: str) -> Chain:
        is_needed = step and len(self.steps) < _LONGEST
        return self._replace(steps=(*self.steps, step)) if is_needed else self


class Root(NamedTuple):
    """A namespace, of a module or a frame."""

    chain: Chain
    prefix: str
    is_notebook: bool = False


class Namer:
    def __init__(
        self,
        parents: Mapping[int, Any],
        roots: Mapping[int, Root],
        keys: Mapping[int, tuple[Any, str, Line | None]],
    ) -> None:
        self._parents, self._roots, self._keys = parents, roots, keys
        self._chains: dict[int, Chain] = {}
        self._names: dict[int, dict[int, str]] = {}

    def chain(self, array: Any) -> Chain:
        way = [array]
        while id(way[-1]) not in self._chains and id(way[-1]) in self._parents:
            way.append(self._parents[id(way[-1])])
        for value in reversed(way):
            if id(value) not in self._chains:
                self._chains[id(value)] = self._extended(value)
        found = self._chains[id(array)]
        return found.then(f" -> {found.inside_jax}") if found.inside_jax else found

    def _extended(self, value: Any) -> Chain:
        if id(value) not in self._parents:
            root = self._roots.get(id(value))
            return root.chain if root else self._within_jax(IN_JAX, value)
        parent = self._parents[id(value)]
        above, step = self._chains[id(parent)], self._step(parent, value)
        if above.inside_jax:
            return self._within_jax(above, value)
        owners = [parent]
        while len(owners) < _FARTHEST_NAMED and id(owners[-1]) in self._parents:
            owners.append(self._parents[id(owners[-1])])
        for owner in reversed(owners):
            if (name := self._names_in(owner).get(id(value))) is not None:
                above, step = self._chains[id(owner)], name
                above = _with_file(above, owner)
                if id(owner) in self._roots and self._roots[id(owner)].is_notebook:
                    also = cells.also_kept_as(owner, name)
                    via, to_free = cells.kept_unasked([name, *also])
                    above = above._replace(also=tuple(also), via=via, to_free=to_free)
                break
        else:
            is_namespace = type(value) is dict and "__wrapped__" in value
            if type(parent).__name__ in _CACHE_TYPES and not is_namespace:
                return self._within_jax(above.then(" -> JAX's cache")._replace(**_ENTERED), value)
        if above.inside_jax:
            return self._within_jax(above, value)
        if issubclass(type(value), sys.modules["threading"].Thread):
            above = above._replace(kind="thread")
        return _through(value, above).then(step)

    def _within_jax(self, above: Chain, value: Any) -> Chain:
        """JAX's own objects go unnamed, up to the first that was given to it."""
        kind = type(value)
        is_function = kind is types.FunctionType
        module = str(value.__module__) if is_function else objects.module_of(kind)
        if module.startswith("jax._src.debugger"):
            return above._replace(inside_jax=_BREAKPOINT, via="breakpoint")
        if above.via == "breakpoint" or runtime.is_array(value):
            return above
        if id(value) in self._keys:
            _, label, line = self._keys[id(value)]
            above = above._replace(inside_jax=None, put_at=line, via="static argument")
            return above.then(f" -> {label}")
        if is_function and not places.is_jaxs(value.__code__.co_filename):
            if not module.startswith(_WRAPPING_LIBRARIES):
                return above._replace(inside_jax=None, put_at=objects.defined_at(value))
        elif kind.__name__ in ("Jaxpr", "ClosedJaxpr"):
            return _captured_by(value, above) if above.inside_jax == _KEPT else above
        elif not is_function and not module.startswith((*_PLUMBING, *_WRAPPING_LIBRARIES)):
            return above.then(f" -> an object of class {kind.__name__}")._replace(inside_jax=None)
        return above

    def _step(self, parent: Any, value: Any) -> str:
        kind = type(parent)
        if kind is types.TracebackType or kind is types.FrameType:
            return ""
        if kind is _LRU_CACHE and type(value) is not types.FunctionType:
            return " -> its cache" + MANY * (type(value) is not dict)
        is_collection = issubclass(kind, (list, tuple, dict, set, frozenset, deque))
        return MANY if is_collection else ""

    def _names_in(self, owner: Any) -> dict[int, str]:
        if id(owner) not in self._names:
            root = self._roots.get(id(owner))
            if root:
                found = {f"{root.prefix}{_local(name)}": v for name, v in list(owner.items())}
            else:
                found = named_parts(owner)
            self._names[id(owner)] = {id(v): name for name, v in reversed(found.items())}
        return self._names[id(owner)]


_KEPT = "an array in a compiled program"
_BREAKPOINT = "the locals that a jax.debug.breakpoint pins"
_ENTERED: dict[str, Any] = {"kind": "jax-cache", "inside_jax": _KEPT}
IN_JAX = Chain("jax-cache", ("JAX's cache",), inside_jax=_KEPT)
_LRU_CACHE = type(functools.lru_cache(id))
_PLUMBING = ("jax", "builtins", "functools", "collections", "weakref", "_thread", "numpy", "types")
_WRAPPING_LIBRARIES = ("equinox._jit", "equinox._compile", "equinox._module", "flax.nnx.transforms")


def _through(value: Any, chain: Chain) -> Chain:
    """Note what has a remedy of its own, or a largest size."""
    kind, queue = type(value), getattr(sys.modules.get("queue"), "Queue", ())
    via: Via | None = "traceback" if kind is types.TracebackType else None
    bound = deque.maxlen.__get__(value) if issubclass(kind, deque) else None
    if issubclass(kind, queue):
        via, bound = "queue", objects.attributes(value).get("maxsize")
    elif kind is itertools.cycle:
        via = "cycle"
    elif kind is _LRU_CACHE:
        via, bound = "cache", value.cache_info().maxsize
    is_bounded = chain.is_bounded or (type(bound) is int and bound > 0)
    return chain._replace(via=chain.via or via, is_bounded=is_bounded)


def _captured_by(jaxpr: Any, chain: Chain) -> Chain:
    information = getattr(getattr(jaxpr, "jaxpr", jaxpr), "debug_info", None)
    found = re.fullmatch(r"(.*) at (.*):(\d+)", str(getattr(information, "func_src_info", "")))
    if found is None:
        return chain
    path = places.own_file(found[2])
    put_at = (path, int(found[3])) if path else None
    return chain._replace(inside_jax=f"an array that {found[1]}() closes over", put_at=put_at)


def _local(name: object) -> str:
    return "a local" if str(name).startswith("<") else str(name)


def _with_file(chain: Chain, owner: Any) -> Chain:
    kind = owner if issubclass(type(owner), type) else type(owner)
    file = places.file_of(sys.modules.get(objects.module_of(kind)))
    path = places.own_file(file) if file else None
    return chain._replace(files=(*chain.files, path)) if path and path not in chain.files else chain


def named_parts(owner: Any) -> dict[str, Any]:
    """What an object holds, by the text that leads from the one to the other."""
    kind = type(owner)
    if kind is list or kind is types.CellType or kind is deque:
        return {}
    if kind is dict:
        is_record = len(owner) <= _FEW_KEYS and all(type(key) is str for key in owner)
        pairs = enumerate(owner.items() if is_record else (), 1)
        return {f"[{objects.key(key, number)}]": value for number, (key, value) in pairs}
    if issubclass(kind, tuple):
        items = list(tuple.__iter__(owner)) if tuple.__len__(owner) <= _FEW_KEYS * 4 else []
        names = [f".{name}" for name in objects.fields(owner)]
        numbers = (f"[{n}]" for n in range(len(items) if len(items) <= _FEW_KEYS else 0))
        return dict(zip(names or numbers, items))
    frame = getattr(owner, _FRAMES[kind]) if id(kind) in map(id, _FRAMES) else owner
    if type(frame) is types.FrameType:
        name = frame.f_code.co_name
        return {f" -> {name}(): {_local(k)}": v for k, v in frames.variables(frame).items()}
    if kind is types.MethodType or kind is types.BuiltinMethodType:
        return {".__self__": owner.__self__}
    if issubclass(kind, type):
        return {f".{name}": value for name, value in list(objects.members(owner).items())}
    attributes = objects.attributes(owner)
    if kind.__name__ == "PRNGKeyArray" or kind.__name__ in _CACHE_TYPES:
        return {"": attributes.get("_base_array", attributes.get("__wrapped__"))}
    found = {f".{name}": value for name, value in attributes.items()}
    if kind is types.FunctionType:
        name = objects.name_of(owner)
        found |= {f" -> the closure of {name}(): {k}": v for k, v in objects.closure(owner).items()}
        found |= {f" -> the defaults of {name}()": owner.__defaults__}
    for base, names_of_slots in _BUILT_IN_SLOTS:
        if issubclass(kind, base):
            found |= {f".{n}": getattr(base, n).__get__(owner) for n in names_of_slots}
    return found


_BUILT_IN_SLOTS = (
    (BaseException, ("__traceback__", "__context__", "__cause__", "args")),
    (functools.partial, ("func", "args", "keywords")),
)
