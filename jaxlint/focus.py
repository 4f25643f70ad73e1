"""Which parts of a large project can bear on the findings of the few files that were named."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from jaxlint.analysis.link.program import Entries
from jaxlint.project import Project

_SMALL_PROJECT = 1_000_000
"""Up to so many characters, the whole project is linked whatever is named."""
_NEAR = 60_000
"""So many characters of the nearest users are tried first."""
_WORTH_IT = 0.6
"""Rather than start from more than this share of some files, it starts from all of them."""
_DEFINED = re.compile(r"(?m)^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)")
_FUNCTION = re.compile(r"def +(\w+)")
_TOP_LEVEL = re.compile(r"\n(?=[\w@])")
_PROSE = re.compile(
    r"""(?s)#[^\n]*|"{3}.*?"{3}|'{3}.*?'{3}|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
)
_FIELD = re.compile(r"\{[^{}\n]*\}")
_BASES = re.compile(r"class +\w+\(([^)]*)")


class _Statement(NamedTuple):
    path: str
    name: str
    code: str


class Focus:
    def __init__(self, project: Project, named: Collection[str], relevant: set[str]) -> None:
        self._project = project
        self._texts = {path: project.text(path) for path in sorted(relevant)}
        self._named = relevant.intersection(named)
        self._without_jax = set(named) - relevant
        self._statements = cache(self._split)
        self._words = cache(lambda path: _words(self._texts[path]))

    def rings(self) -> Iterator[Entries | None]:
        """Entry points, widened in place for each ring. None is everything."""
        size = self._size(self._texts)
        if (
            size <= _SMALL_PROJECT
            or self._size(self._named) > _WORTH_IT * size
            or self._drives_jax()
        ):
            yield None
            return
        dependents = self._project.dependents(self._named, self._texts)
        entries, taken = self._relatives(), 0
        near = _NEAR if len(self._named) * _NEAR < _WORTH_IT * size else math.inf
        most = _WORTH_IT * self._size(dependents)
        for user in self._users(dependents):
            if taken > near:
                yield entries
                near = math.inf
            if taken > most and near == math.inf:
                is_part = self._size(dependents) <= _WORTH_IT * size
                yield entries | dict.fromkeys(dependents) if is_part else None
                return
            taken += len(user.code)
            if (names := entries.setdefault(user.path, set())) is not None:
                names.update(_FUNCTION.findall(user.code), ["<lambda>"])
        yield entries

    def _size(self, paths: Iterable[str]) -> int:
        return sum(len(self._texts[path]) for path in paths)

    def _drives_jax(self) -> bool:
        """Whether JAX code imports a named file that has no JAX in reach, and may hold its loop."""
        return bool(self._without_jax) and not self._without_jax.isdisjoint(
            self._project.imported_beside(self._texts)
        )

    def _relatives(self) -> Entries:
        """The named files, those with their base classes, and subclasses of what they mention."""
        texts = self._texts
        code = " ".join(_code(texts[path]) for path in self._named)
        bases = _words(" ".join(_BASES.findall(code)))
        imported = {file for path in self._named for file in self._project.imported_by(path)}
        defined = {path: _DEFINED.findall(texts[path]) for path in imported & texts.keys()}
        # A class that is only a base of the named files' own does not bring in its other heirs.
        used = {name for names in defined.values() for name in names} & _words(code) - bases
        entries: Entries = {
            path: set()
            for path, text in texts.items()
            if used and used & _words(" ".join(_BASES.findall(text)))
        }
        for path in (path for path, names in defined.items() if bases.intersection(names)):
            parents = " ".join(one.code for one in self._statements(path) if one.name in bases)
            entries[path] = set(_FUNCTION.findall(parents))
        return entries | dict.fromkeys(self._named)

    def _users(self, among: set[str]) -> Iterator[_Statement]:
        """The top-level statements that use the named files' definitions, nearest first."""
        importers = cache(self._project.importers(among))
        wave = [one for path in self._named for one in self._statements(path)]
        seen = set(wave)
        while wave:
            offered: dict[str, set[str]] = {}
            for path, name, _ in wave:
                for other in importers(path) | {path} if name[1:] and name[:2] != "__" else ():
                    offered.setdefault(other, set()).add(name)
            wave = []
            for path, names in sorted(offered.items()):
                present = names & self._words(path)
                for one in self._statements(path) if present else ():
                    if one not in seen and _mentions(one.code, present):
                        seen.add(one)
                        wave.append(one)
                        yield one

    def _split(self, path: str) -> list[_Statement]:
        found, decorators = [], ""
        for part in _TOP_LEVEL.split(_code(self._texts[path])):
            if part.startswith("@"):
                decorators += part + "\n"
            elif not part.startswith(("from ", "import ")):
                name = "".join(_DEFINED.findall(part)[:1])
                found.append(_Statement(path, name, decorators + part))
                decorators = ""
        return found


def _code(text: str) -> str:
    """Without comments and messages. An f-string's fields stay, as may a name in quotes."""

    def kept(found: re.Match[str]) -> str:
        prose = found.group()
        if text.endswith("f", 0, found.start()) and prose[0] != "#":
            return "".join(_FIELD.findall(prose))
        return prose if prose[1:-1].replace(".", "").isidentifier() and prose[0] != "#" else ""

    return _PROSE.sub(kept, text)


def _mentions(code: str, names: set[str]) -> bool:
    return any(name in code for name in names) and not _words(code).isdisjoint(names)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
