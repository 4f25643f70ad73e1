"""A stand-in that lets a watch see each use of a callable or an array."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable
from typing import Any


class Proxy:
    """Stands in for a callable or an array, and has `around` make each use of it."""

    __slots__ = ("__weakref__", "_jaxlint_around", "_jaxlint_target")

    def __init__(self, target: Any, around: Callable[..., Any]) -> None:
        object.__setattr__(self, "_jaxlint_target", target)
        object.__setattr__(self, "_jaxlint_around", around)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._jaxlint_target)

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
