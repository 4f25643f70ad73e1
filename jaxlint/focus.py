"""Which files of a large project can bear on the findings of the few that were named."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from functools import cache

from jaxlint.project import Project

_SMALL_PROJECT = 1_000_000
"""Up to so many characters, the whole project is linked whatever is named."""
_WORTH_IT = 0.4
"""With more than this share of the files as users, the whole project is linked."""
_DEFINED = re.compile(r"(?m)^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)")
_TOP_LEVEL = re.compile(r"\n(?=[\w@])")
_PROSE = re.compile(r'(?s)""".*?"""|#[^\n]*')
_BASES = re.compile(r"(?m)^[ \t]*class +\w+\(([^)]*)")


def entry_files(project: Project, named: Collection[str], relevant: set[str]) -> set[str]:
    """The files whose top level and uncalled functions are run. What they import is loaded too.

    These are the named files, those that use their definitions, directly or not, and those that
    define a base class or a subclass of a class which they mention.
    """
    texts = {path: project.text(path) for path in relevant}
    if relevant <= set(named) or sum(map(len, texts.values())) <= _SMALL_PROJECT:
        return relevant
    found = set(named) & relevant
    if len(found) < len(named) and not project.imported_beside(relevant).isdisjoint(
        set(named) - found
    ):
        return relevant
    users = _users(found, texts, cache(project.importers(relevant)))
    words = _words(" ".join(_PROSE.sub("", texts[path]) for path in found))
    bases = {
        word for path in found for word in re.findall(r"\w+", " ".join(_BASES.findall(texts[path])))
    }
    imported = {file for path in found for file in project.imported_by(path)} & relevant
    classes = {name for path in imported for name in re.findall(r"(?m)^class +(\w+)", texts[path])}
    parents = {path for path in imported if not bases.isdisjoint(_DEFINED.findall(texts[path]))}
    # A class that is only a base of the named files' own does not bring in its other heirs.
    used = classes & words - bases
    heirs = {
        path
        for path, text in texts.items()
        if used and used & _words(" ".join(_BASES.findall(text)))
    }
    return users | parents | heirs


def _users(
    named: set[str], texts: dict[str, str], importers: Callable[[str], set[str]]
) -> set[str]:
    """Follow names from one top-level statement to the next, through the files that import them."""

    @cache
    def statements(path: str) -> list[tuple[str, set[str]]]:
        parts = _TOP_LEVEL.split(_PROSE.sub("", texts[path]))
        return [
            ("".join(_DEFINED.findall(part)[:1]), _words(part))
            for part in parts
            if not part.startswith(("from ", "import "))
        ]

    tainted = {path: {name for name, _ in statements(path)} for path in named}
    news = dict(tainted)
    while news and len(tainted) < _WORTH_IT * len(texts):
        offered: dict[str, set[str]] = {}
        for path, names in news.items():
            for other in importers(path) | {path}:
                offered.setdefault(other, set()).update(n for n in names if n[1:] and n[:2] != "__")
        news = {}
        for path, names in offered.items():
            if any(name in texts[path] for name in names):
                using = {name for name, words in statements(path) if not names.isdisjoint(words)}
                if more := using - tainted.get(path, set()):
                    news[path], tainted[path] = more, using | tainted.get(path, set())
    return set(texts) if news else set(tainted)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
