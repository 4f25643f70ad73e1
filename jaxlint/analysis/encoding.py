"""Summaries as JSON, for the cache and for the way back from a worker."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from operator import attrgetter
from typing import Any

from jaxlint.analysis import summary as s
from jaxlint.analysis.parsing import recursion_limit
from jaxlint.errors import SourceError

_CLASSES: dict[str, Any] = {
    str(number): cls
    for number, cls in enumerate(
        c for c in vars(s).values() if isinstance(c, type) and is_dataclass(c)
    )
}
_FIELDS = {cls: (tag, [attrgetter(f.name) for f in fields(cls)]) for tag, cls in _CLASSES.items()}
_CLASSES |= {"set": lambda *names: frozenset(names), "error": SourceError}


def _flattened(node: Any) -> dict[str, Any]:
    if isinstance(node, frozenset):
        return {"set": sorted(node)}
    if isinstance(node, SourceError):
        return {"error": [node.cause, node.line, node.column]}
    tag, getters = _FIELDS[type(node)]
    return {tag: [get(node) for get in getters]}


def _built(pairs: list[tuple[str, list[Any]]]) -> Any:
    tag, values = pairs[0]
    return _CLASSES[tag](*[tuple(value) if type(value) is list else value for value in values])


def encode(outcome: s.Summary | SourceError | None) -> bytes:
    with recursion_limit():
        return json.dumps(
            outcome, default=_flattened, separators=(",", ":"), check_circular=False
        ).encode()


def decode(data: bytes) -> s.Summary | SourceError | None:
    with recursion_limit():
        outcome: s.Summary | SourceError | None = json.loads(data, object_pairs_hook=_built)
    return outcome
