"""Which parts of a large project can bear on the findings of the few files that were named."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from jaxlint.analysis.link.program import Entries
from jaxlint.project import Project

_SMALL_PROJECT = 1_000_000
"""Up to so many characters, the whole project is linked whatever is named."""
_NEAR = 60_000
"""So many characters of the nearest users are tried first."""
_WORTH_IT = 0.4
"""With more than this share of the code as users, the whole project is linked."""
_DEFINED = re.compile(r"(?m)^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)")
_FUNCTION = re.compile(r"def +(\w+)")
_TOP_LEVEL = re.compile(r"\n(?=[\w@])")
_PROSE = re.compile(r'(?s)""".*?"""|#[^\n]*')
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

    def rings(self) -> Iterator[Entries | None]:
        """Entry points, widened in place for each ring. None is everything."""
        size = sum(map(len, self._texts.values()))
        if size <= _SMALL_PROJECT or len(self._named) == len(self._texts) or self._drives_jax():
            yield None
            return
        users, left = self._users(), _WORTH_IT * size
        left -= sum(len(self._texts[path]) for path in self._named)
        entries = self._relatives()
        near = left - _NEAR if len(self._named) * _NEAR < left else -math.inf
        for user in users:
            if left < near:
                yield entries
                near = -math.inf
            if left < 0:
                yield None
                return
            left -= len(user.code)
            if (names := entries.setdefault(user.path, set())) is not None:
                names.update(_FUNCTION.findall(user.code), ["<lambda>"])
        yield entries

    def _drives_jax(self) -> bool:
        """Whether JAX code imports a named file that has no JAX in reach, and may hold its loop."""
        return bool(self._without_jax) and not self._without_jax.isdisjoint(
            self._project.imported_beside(self._texts)
        )

    def _relatives(self) -> Entries:
        """The named files, those with their base classes, and subclasses of what they mention."""
        texts = self._texts
        code = " ".join(_PROSE.sub("", texts[path]) for path in self._named)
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

    def _users(self) -> Iterator[_Statement]:
        """The top-level statements that use the named files' definitions, nearest first."""
        importers = cache(self._project.importers(self._texts))
        wave = [one for path in self._named for one in self._statements(path)]
        seen = set(wave)
        while wave:
            offered: dict[str, set[str]] = {}
            for path, name, _ in wave:
                for other in importers(path) | {path} if name[1:] and name[:2] != "__" else ():
                    offered.setdefault(other, set()).add(name)
            wave = []
            for path, names in sorted(offered.items()):
                present = [name for name in names if name in self._texts[path]]
                for one in self._statements(path) if present else ():
                    if one not in seen and _mentions(one.code, present):
                        seen.add(one)
                        wave.append(one)
                        yield one

    def _split(self, path: str) -> list[_Statement]:
        found, decorators = [], ""
        for part in _TOP_LEVEL.split(_PROSE.sub("", self._texts[path])):
            if part.startswith("@"):
                decorators += part + "\n"
            elif not part.startswith(("from ", "import ")):
                name = "".join(_DEFINED.findall(part)[:1])
                found.append(_Statement(path, name, decorators + part))
                decorators = ""
        return found


def _mentions(code: str, names: list[str]) -> bool:
    present = [name for name in names if name in code]
    return bool(present) and not _words(code).isdisjoint(present)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
