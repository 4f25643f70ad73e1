"""Size the arrays that a function closes over."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .runtime import is_array, jax


def _is_traceable(leaf: object) -> bool:
    return isinstance(leaf, (jax().Array, jax().core.Tracer, sys.modules["numpy"].ndarray))


def signature(args: Any, kwargs: Any) -> tuple[object, ...]:
    """What may tell one trace of a call from another: all but the arrays' contents."""
    leaves = jax().tree_util.tree_leaves((args, kwargs))
    plain = (int, str, type(None))
    return tuple(
        leaf.shape if _is_traceable(leaf) else leaf if isinstance(leaf, plain) else type(leaf)
        for leaf in leaves
    )


def captured(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[int, bool | None]:
    """The bytes of the constants in the function's trace, and whether this JAX copies them."""
    leaves, tree = jax().tree_util.tree_flatten((args, kwargs))
    traced = [n for n, leaf in enumerate(leaves) if _is_traceable(leaf)]

    def call(*tracers: object) -> object:
        given = dict(zip(traced, tracers))
        args, kwargs = tree.unflatten([given.get(n, leaf) for n, leaf in enumerate(leaves)])
        result = jax().tree_util.tree_leaves(function(*args, **kwargs))
        return [leaf for leaf in result if isinstance(leaf, jax().Array)]

    return weigh(jax().make_jaxpr(call)(*(leaves[n] for n in traced)))


def weigh(jaxpr: Any, consts: Iterable[Any] = ()) -> tuple[int, bool | None]:
    """The bytes of a jaxpr's constants, and whether this JAX copies them."""
    found = {id(c): c for c in (*_constants(jaxpr), *filter(_is_concrete, consts))}
    if not found:
        return 0, None
    largest = max(found.values(), key=_constant_size)
    return sum(map(_constant_size, found.values())), not _is_passed_by_reference(largest)


def _is_passed_by_reference(constant: Any) -> bool:
    """Newer JAX embeds only small constants. A NumPy array is still copied to the device."""
    settings = jax().config.values
    limit = settings.get("jax_embedded_constants_max_bytes")
    hoists = settings.get("jax_use_simplified_jaxpr_constants", limit is not None)
    is_small = limit is not None and not 0 <= limit < _constant_size(constant)
    return bool(hoists and not is_small and is_array(constant))


def _is_concrete(constant: Any) -> bool:
    return bool(getattr(constant, "ndim", 0)) and not isinstance(constant, jax().core.Tracer)


def _constant_size(constant: Any) -> int:
    return int(constant.size * constant.dtype.itemsize)


def _constants(value: Any) -> Iterator[Any]:
    """The array constants of a jaxpr and of those nested in it."""
    if isinstance(value, (tuple, list)):
        for item in value:
            yield from _constants(item)
    elif hasattr(value, "eqns"):
        literals = [getattr(v, "val", None) for eqn in value.eqns for v in eqn.invars]
        literals += [getattr(v, "val", None) for v in getattr(value, "outvars", ())]
        yield from filter(_is_concrete, (*getattr(value, "consts", ()), *literals))
        for eqn in value.eqns:
            yield from _constants(list(eqn.params.values()))
