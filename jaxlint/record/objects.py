"""Look inside the user's objects without running any of the user's code."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import places, runtime, sources
from .places import Origin
from .schema import Line

_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)
_MOST_WRAPPERS = 20


def _classes(kind: type) -> tuple[type, ...]:
    classes: tuple[type, ...] = type.__getattribute__(kind, "__mro__")
    return classes


def members(kind: type) -> Any:
    return type.__getattribute__(kind, "__dict__")


def class_attribute(kind: type, name: str) -> Any:
    return next((members(one)[name] for one in _classes(kind) if name in members(one)), None)


def module_of(kind: type) -> str:
    try:
        return str(type.__dict__["__module__"].__get__(kind))
    except AttributeError:  # A class that native code has made may have none.
        return ""


def is_from(kind: type, *packages: str) -> bool:
    return any(module_of(one).startswith(packages) for one in _classes(kind))


def attributes(value: object) -> dict[str, Any]:
    """What is in an object's `__dict__` and its slots."""
    kind, found = type(value), {}
    if type(descriptor := class_attribute(kind, "__dict__")) in _DESCRIPTORS:
        found.update(descriptor.__get__(value))
    for one in _classes(kind):
        for name, slot in list(members(one).items()) if "__slots__" in members(one) else ():
            if type(slot) is types.MemberDescriptorType:
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def fields(value: tuple[Any, ...]) -> tuple[str, ...]:
    """The names in a named tuple."""
    names = class_attribute(type(value), "_fields")
    return names if type(names) is tuple else ()


def closure(function: types.FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def layers(function: Any) -> Iterator[Any]:
    """A callable, and each one that it wraps."""
    for _ in range(_MOST_WRAPPERS):
        yield function
        if type(function) is types.MethodType:
            function = function.__func__
        elif is_partial(function):
            function = function.func
        elif "__wrapped__" in (own := attributes(function)):
            function = own["__wrapped__"]
        elif type(call := class_attribute(type(function), "__call__")) is types.FunctionType:
            function = call
        else:
            return


def codes(function: object) -> list[types.CodeType]:
    return [one.__code__ for one in layers(function) if type(one) is types.FunctionType]


def name_of(function: object) -> str:
    *_, inner = layers(function)
    name = inner.__qualname__ if type(inner) is types.FunctionType else type(inner).__name__
    return name.rpartition("<locals>.")[2]


def defined_at(function: object) -> Line | None:
    """Where the user wrote a callable, if they did."""
    lines = ((places.own_file(c.co_filename), c.co_firstlineno) for c in codes(function)[::-1])
    return next(((path, line) for path, line in lines if path), None)


def origin(array: Any) -> Origin | None:
    stack = getattr(array, "traceback", None) if runtime.is_array(array) else None
    return None if stack is None else origin_of(stack)


@functools.lru_cache(maxsize=256)
def origin_of(stack: Any) -> Origin:
    return places.origin(runtime.made_on(stack))


def is_partial(value: object) -> bool:
    return issubclass(type(value), functools.partial)


def is_function(value: object) -> bool:
    kinds = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)
    return issubclass(type(value), kinds) or runtime.is_jitted(value)


def literal(value: object) -> str | None:
    """The text of a number or None. A string may be a secret, so it is only called one."""
    if issubclass(type(value), (str, bytes)):
        return "a string" if issubclass(type(value), str) else "some bytes"
    for kind in (type(None), bool, int, float, complex):
        if issubclass(type(value), kind):
            with suppress(ValueError):
                return f"{kind.__repr__(value):.60}"  # type: ignore[call-arg]
    return None


def key(value: object, position: int) -> str:
    """How to write a key of a dict or a member of a set. A string shows only if it is a name."""
    if not issubclass(type(value), (str, bytes)):
        return literal(value) or f"<{type(value).__name__} {position}>"
    is_name = type(value) is str and sources.is_name(value)
    return repr(value) if is_name else f"<key {position}>"
