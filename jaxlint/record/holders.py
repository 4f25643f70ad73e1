"""Find what keeps the live arrays alive, and gather those with like chains into holders."""

from __future__ import annotations

import gc
import re
import time
import types
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from . import cells, garbage, heap, roots, runtime, schema, sources
from .census import Live, Tally
from .chains import MANY, Chain, Namer
from .schema import ARRAY_OVERHEAD, Holder, Line

_SEARCH_SECONDS = 1.0
"""Of processor time. What is left then has an unknown holder."""
_PATIENCE = 60
"""A search that the user has asked for may take so many times as long."""
_NEGLIGIBLE = 0.02
_NOT_WORTH_A_SEARCH = 1 << 18
"""So few bytes are not looked for among the objects of libraries, unless they pile up."""
_MAJORITY = 0.6
_MOST_NAMED = 500
"""Of more like arrays, only some are named, and each stands for its neighbours."""
_MOST_EXPLAINED = 3
_MOST_ALIASES = 200
_MOST_CELLS = 10
_TOO_LATE = Chain("unknown", ("something that the search had no time to reach",))

Kind = Literal["jax", "numpy", "tracer"]


class HolderQuery(NamedTuple):
    arrays: Mapping[int, Live] = {}
    """By identity."""
    optional: Collection[int] = ()
    """Those whose absence is no reason to search on, such as what the running line may hold."""
    keys: Mapping[int, tuple[Any, str, Line | None]] = {}
    ended_frames: Iterable[types.FrameType] = ()
    also: Collection[Kind] = ()
    old_numpy: Collection[int] = ()
    """The identities of NumPy arrays to pass over."""
    is_deep: bool = False
    """Whether to look among the objects of libraries in any case."""
    is_thorough: bool = False
    """Whether to look for every array, however small."""


class Found(NamedTuple):
    holder: Holder
    kind: Kind
    piles: Counter[Tally | None]
    """The weight that it has of each."""
    identities: list[int]


class _Item(NamedTuple):
    identity: int
    bytes: int
    tally: Tally | None


class Search:
    def __init__(self, query: HolderQuery, hidden: Iterable[object]) -> None:
        self.aliases: list[Live] = []
        """The arrays that turn out to have no memory of their own."""
        self._query, self._hidden = query, hidden
        self._lost = dict(query.arrays)
        self._found: dict[tuple[Kind, Tally | None, object], list[Any]] = {}
        """Arrays of like size that lie as deep are likely to have one holder."""
        self._groups: dict[tuple[Chain, Kind], list[_Item]] = {}
        self._piling = {t for t in {a.tally for a in self._lost.values()} if t and t.is_piling_up}
        self._left = [0, 0]
        """Of the arrays that are still to be found: their weight, and how many pile up."""
        for key, one in self._lost.items():
            self._count(key, one, 1)
        self._negligible = [_NEGLIGIBLE * n * (not query.is_thorough) for n in self._left]

    def _count(self, key: int, one: Live, sign: int) -> None:
        if key not in self._query.optional:
            self._left[0] += sign * (one.bytes + ARRAY_OVERHEAD)
            self._left[1] += sign * (one.tally in self._piling)

    def _has_all(self) -> bool:
        return all(left <= most for left, most in zip(self._left, self._negligible))

    def _is_wanted(self, value: Any) -> bool:
        if heap.is_numpy(value):
            return "numpy" in self._query.also and id(value) not in self._query.old_numpy
        return id(value) in self._lost or (
            "tracer" in self._query.also and runtime.is_tracer(value)
        )

    def _note(self, value: Any, depth: int) -> None:
        if one := self._lost.pop(id(value), None):
            self._count(id(value), one, -1)
            self._found.setdefault(("jax", one.tally, (one.bytes.bit_length(), depth)), []).append(
                value
            )
        elif self._is_wanted(value):
            size = heap.numpy_bytes(value) if heap.is_numpy(value) else None
            kind: Kind = "tracer" if size is None else "numpy"
            self._found.setdefault((kind, None, ((size or 0).bit_length(), depth)), []).append(
                value
            )

    def run(self) -> list[Found]:
        """The heaviest first. Other threads have to be paused."""
        query = self._query
        deadline = time.thread_time() + _SEARCH_SECONDS * (_PATIENCE if query.is_thorough else 1)
        own, others, hidden = roots.find(query.ended_frames)
        hidden += [*self._hidden, *(space for space, _ in own)]
        walk = heap.Heap(hidden, self._is_wanted, self._note, deadline)

        def is_done(goes_on: object = query.is_deep) -> bool:
            return not goes_on and self._has_all()

        walk.spread(
            [s for s, _ in own], lambda: is_done(query.also or self._lacks_optional()), True
        )
        self._negligible[0] = max(
            self._negligible[0], _NOT_WORTH_A_SEARCH * (not query.is_thorough)
        )
        # These come first, as they are the way into JAX's cache that has the user's names.
        keys = [key for ref, *_ in list(query.keys.values()) if (key := ref()) is not None]
        walk.spread([key for key in keys if id(key) not in walk.depths], is_done, puts_off=True)
        self._drop_aliases()
        walk.spread([*walk.put_off, *(space for space, _ in others)], is_done)
        self._name(walk, {id(space): root for space, root in (*own, *others)})
        if not self._has_all():
            self._explain(walk)
        found = [*self._gather()]
        self._found.clear()
        return sorted(found, key=lambda one: -schema.weight(one.holder))

    def _lacks_optional(self) -> bool:
        return any(key in self._lost for key in self._query.optional)

    def _drop_aliases(self) -> None:
        """To bake an array into a program, JAX makes a second one on the same memory."""
        tallies = {one.tally for one in self._lost.values()} if self._lost else ()
        if self._has_all() or len(self._lost) > _MOST_ALIASES:
            return
        twins = [
            a for k, some in self._found.items() if k[0] == "jax" and k[1] in tallies for a in some
        ]
        sizes = {(id(a.traceback), a.nbytes) for a in twins if a.traceback is not None}
        suspects = [one.reference() for one in self._lost.values()] if sizes else []
        suspects = [a for a in suspects if a is not None and (id(a.traceback), a.nbytes) in sizes]
        owners = (
            [one for one in gc.get_referrers(*suspects) if one is not suspects] if suspects else []
        )
        # The tuple of that call's arguments is among the owners, and is known by its length.
        held = [one for one in owners if type(one) is not tuple or len(one) != len(suspects)]
        for key in set(map(id, suspects)).difference(map(id, gc.get_referents(*held))):
            self.aliases.append(self._lost.pop(key))
            self._count(key, self.aliases[-1], -1)

    def _name(self, walk: heap.Heap, spaces: Mapping[int, Any]) -> None:
        runs = [
            (kind, tally, some[start : start + step])
            for (kind, tally, _), some in self._found.items()
            for step in [len(some) // _MOST_NAMED + 1]
            for start in range(0, len(some), step)
        ]
        namer = Namer(walk.parents(id(run[0]) for *_, run in runs), spaces, self._query.keys)
        for kind, tally, run in runs:
            items = self._groups.setdefault((namer.chain(run[0]), kind), [])
            items += (_Item(id(value), self._size(value), tally) for value in run)

    def _size(self, value: Any) -> int:
        live = self._query.arrays.get(id(value))
        return live.bytes if live else heap.numpy_bytes(value) if heap.is_numpy(value) else 0

    def _explain(self, walk: heap.Heap) -> None:
        """What nothing in sight leads to is traced upwards, from one array of each pile."""
        piles: dict[Tally | None, list[_Item]] = {}
        for key, one in self._lost.items():
            if key not in self._query.optional:
                piles.setdefault(one.tally, []).append(_Item(key, one.bytes, one.tally))
        for rank, items in enumerate(sorted(piles.values(), key=_weight, reverse=True)):
            chain, array = _TOO_LATE, self._lost[items[len(items) // 2].identity].reference()
            if array is not None and rank < _MOST_EXPLAINED and not walk.is_late:
                chain = garbage.explain(array, walk.depths)
            self._groups.setdefault((chain, "jax"), []).extend(items if array is not None else ())

    def _gather(self) -> Iterator[Found]:
        families: dict[tuple[object, tuple[str, ...], Kind], dict[Chain, list[_Item]]] = {}
        for (chain, kind), items in self._groups.items():
            # One variable, and one step from it unless that is into a collection.
            root = chain.steps[: 1 if chain.steps[1:2] == (MANY,) else 2]
            if items:
                families.setdefault((chain.kind, root, kind), {})[chain] = items
        for (_, root, kind), family in families.items():
            for members, depth in _split(
                {c: _weight(some) for c, some in family.items()}, len(root)
            ):
                items = [item for chain in members for item in family[chain]]
                yield self._holder(max(members, key=members.__getitem__), depth, root, kind, items)

    def _holder(
        self, chain: Chain, depth: int, root: tuple[str, ...], kind: Kind, items: list[_Item]
    ) -> Found:
        steps, piles = chain.steps[:depth], Counter[Any]()
        for item in items:
            piles[item.tally] += item.bytes + ARRAY_OVERHEAD
        fan = next((n for n, step in enumerate(steps) if step.endswith(MANY)), len(steps))
        names = [m[0] for s in steps[:fan] if (m := re.search(r"\w+$", s)) and m[0] != "queue"]
        name = names[-1] if names and chain.kind in ("global", "local", "thread") else None
        filled: list[Line] = []
        put_at = chain.put_at
        if name and (MANY in steps or kind == "tracer"):
            made_in = [line[0] for tally in piles if tally for line in tally.pile["stack"]]
            files = (*chain.files[::-1], *cells.filenames()[: -_MOST_CELLS - 1 : -1], *made_in)
            filled, set_at = sources.writers(name, chain.function, tuple(dict.fromkeys(files)))
            put_at = put_at or next(iter([] if filled else set_at), None)
            filled = filled + set_at if kind == "tracer" else filled
        holder: Holder = {
            "kind": chain.kind,
            "chain": "".join(steps) + f" (also kept as {', '.join(chain.also)})" * bool(chain.also),
            "arrays": len(items),
            "bytes": sum(item.bytes for item in items),
            "is_numpy": kind == "numpy",
            "root": "".join(root),
            "container": chain.to_free or name,
            "via": chain.via,
            "is_bounded": chain.is_bounded,
            "filled": filled,
            "put_at": put_at,
            "sites": [],
        }
        return Found(holder, kind, piles, [item.identity for item in items])


def _weight(items: list[_Item]) -> int:
    return sum(item.bytes for item in items) + ARRAY_OVERHEAD * len(items)


def _split(family: dict[Chain, int], depth: int) -> Iterator[tuple[dict[Chain, int], int]]:
    """Follow the chains for as long as most of the weight goes one way. The rest stays behind."""
    weights: Counter[tuple[str, ...]] = Counter()
    for chain, weight in family.items():
        weights[chain.steps[depth : depth + 1]] += weight
    [(step, most)] = weights.most_common(1)
    if not step or most < _MAJORITY * sum(weights.values()):
        yield family, depth
        return
    onward = {c: weight for c, weight in family.items() if c.steps[depth : depth + 1] == step}
    yield from _split(onward, depth + 1)
    if rest := {chain: weight for chain, weight in family.items() if chain not in onward}:
        yield from _split(rest, depth)
