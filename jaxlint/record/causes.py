"""Say what differed between a compile and the nearest earlier one of the same function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from . import bytecode, frames, objects, places
from .calls import FUNCTION, RESULT, Call
from .places import Stack
from .schema import Cause, CauseKind, Line
from .signatures import NONE, Identity, Part, Signature

_MOST_OF_A_KIND = 3
_CALLERS_SEARCHED = 3
_ASPECTS: tuple[CauseKind, ...] = ("shape", "dtype", "weak-type", "sharding")


def cause(
    kind: CauseKind,
    argument: str | None = None,
    before: str | None = None,
    after: str | None = None,
    is_fresh: bool = False,
    made: tuple[Line | None, Line | None] = (None, None),
) -> Cause:
    return {
        "kind": kind,
        "argument": argument,
        "before": before,
        "after": after,
        "count": 1,
        "is_fresh": is_fresh,
        "subject": None,
        "made_before": made[0],
        "made_after": made[1],
    }


def between(earlier: Sequence[Signature], now: Signature, call: Call) -> list[Cause]:
    """Of those that are as near, one with the same shapes is taken, or else the latest."""
    nearest: list[Cause] | None = None
    for one in reversed(earlier):
        found = list(_differences(one, now, call))
        if nearest is None or _distance(found) < _distance(nearest):
            nearest = found
            _tell_what_is_resized(found, one, now)
        if all(each["is_fresh"] for each in nearest):
            break
    nearest = nearest or []
    if call.is_operation:
        nearest = _of_operation(nearest)
    elif call.is_lowered:
        nearest = [one for one in nearest if one["kind"] != "function"] or nearest
    by_kind: dict[str, list[Cause]] = {}
    for each in nearest:
        by_kind.setdefault(each["kind"], []).append(each)
    return [each for same in by_kind.values() for each in same[:_MOST_OF_A_KIND]]


def _tell_what_is_resized(found: list[Cause], earlier: Signature, now: Signature) -> None:
    """Data changes along one axis. A width is the last axis of one layer and first of the next."""
    axes: dict[str, set[int]] = {}
    resized = [one for one in found if one["kind"] == "shape"]
    for one in resized:
        path = one["argument"] or ""
        part, old = now.parts[path], earlier.parts[path].array
        if old and part.array and "float" in old.dtype and part.maker:
            changed = (n for n, (a, b) in enumerate(zip(old.shape, part.array.shape)) if a != b)
            axes.setdefault(now.roots[path], set()).add(next(changed, 0))
            one["subject"] = "initialised" if part.maker == "initialiser" else None
    for one in resized:
        if len(axes.get(now.roots[one["argument"] or ""], ())) > 1:
            one["subject"] = "weights"


def _distance(found: list[Cause]) -> tuple[int, bool]:
    return len(found), any(one["kind"] == "shape" for one in found)


def _of_operation(found: list[Cause]) -> list[Cause]:
    """An operation takes sizes and indices as numbers, and its result follows its operands."""
    operands = [one for one in found if one["argument"] != RESULT]
    if any(one["kind"] in (*_ASPECTS, "function") for one in operands):
        return [one for one in operands if one["kind"] != "static"]
    if any(one["kind"] == "shape" for one in found):
        return [one for one in found if one["kind"] != "static"]
    return operands


def _differences(earlier: Signature, now: Signature, call: Call) -> Iterator[Cause]:
    for path, new in now.parts.items():
        old = earlier.parts.get(path)
        if old is not None and (found := _difference(path, old, new, call)):
            yield found
    if absent := sorted(set(earlier.roots.values()) ^ set(now.roots.values())):
        name = absent[0]
        old, new = (one.parts.get(name, Part("not given")) for one in (earlier, now))
        yield cause("structure", name, old.text, new.text)
    for name, value in now.context.items():
        if (before := earlier.context.get(name)) != value:
            was, has = (one.text if one else "none" for one in (before, value))
            yield cause("context", name, was, has)


def _difference(path: str, old: Part, new: Part, call: Call) -> Cause | None:
    made = (old.made, new.made)
    if old.array and new.array:
        kind = next((k for k, a, b in zip(_ASPECTS, old.array, new.array) if a != b), None)
        if kind == "sharding":
            return cause(kind, path, old.array.placement, new.array.placement, made=made)
        return cause(kind, path, _as_traced(old), _as_traced(new), made=made) if kind else None
    if old.value is not None and old.value == new.value:
        return None
    is_structural = any(part.is_container or part.value is None for part in (old, new))
    if is_structural or ((old.array or new.array) and NONE in (old, new)):
        return cause("structure", path, old.text, new.text, made=made)
    is_fresh = old.text == new.text and _is_identity(new.value)
    after = f"a new {new.text}" if is_fresh else "another" if old.text == new.text else new.text
    if path.startswith(FUNCTION):
        return cause("function", None, old.text, after, is_fresh, (None, new.made))
    is_body = call.is_operation and new.is_function
    found = cause("function" if is_body else "static", path, old.text, after, is_fresh, made)
    found["subject"] = "function" if new.is_function else None
    return found


def _as_traced(part: Part) -> str:
    return f"Python {part.value[0]}" if isinstance(part.value, tuple) else part.text


def _is_identity(value: object) -> bool:
    return isinstance(value[0] if isinstance(value, tuple) else value, Identity)


def name_for_the_user(found: Cause, call: Call, now: Signature, own: Stack) -> None:
    """Find the caller's variable, for the line that set it and, in an operation, for its name."""
    path = found["argument"]
    root = now.roots.get(path or "")
    if path is None and call.function:
        value = call.function[0]
    elif root in call.arguments and path:
        value = call.arguments[root]
    else:
        return
    for depth, frame in enumerate(own[:_CALLERS_SEARCHED]):
        variables = frames.variables(frame)
        names = [name for name, held in list(variables.items()) if held is value]
        # Small numbers are shared, so several names may have one by chance.
        if objects.literal(value) is not None and len(names) > 1:
            names = [name for name in names if name == root]
        if not names or not names[0].isidentifier():
            return
        if call.is_operation and not depth and path and root:
            found["argument"] = names[0] + path[len(root) :]
        file, code = places.own_file(frame.f_code.co_filename), frame.f_code
        if file and (line := bytecode.assignment(code, frame.f_lasti, names[0])):
            found["made_after"] = found["made_after"] or (file, line)
        if found["made_after"]:
            return
