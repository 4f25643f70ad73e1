"""Split a very large project where no import crosses, so that it need not be in memory at once."""

from __future__ import annotations

from collections.abc import Callable

from jaxlint.project import Project

_LARGEST_BATCH = 8_000_000
"""Characters of code. Linking takes about 35 bytes for each."""


def split(project: Project, files: set[str], has_jax: Callable[[str], bool]) -> list[set[str]]:
    """Parts in which no file `has_jax` are left out."""
    if _size(project, files) <= _LARGEST_BATCH:
        return [files]
    batches: list[set[str]] = []
    room = 0
    for part in (part for part in _unconnected(project, files) if any(map(has_jax, part))):
        size = _size(project, part)
        if size > room:
            batches.append(set())
            room = _LARGEST_BATCH
        batches[-1] |= part
        room -= size
    return batches


def _size(project: Project, files: set[str]) -> int:
    return sum(len(project.text(path)) for path in files)


def _unconnected(project: Project, files: set[str]) -> list[set[str]]:
    """Importing a package gives access to all of it, so its files stay together."""
    leaders: dict[str, str] = {}

    def leader(path: str) -> str:
        place = project.outermost_package(path)
        while (above := leaders.setdefault(place, place)) != place:
            leaders[place] = leaders[above]
            place = above
        return place

    for path in sorted(files):
        for imported in sorted(project.imported_by(path)):
            leaders[leader(path)] = leader(imported)
    parts: dict[str, set[str]] = {}
    for path in sorted(files):
        parts.setdefault(leader(path), set()).add(path)
    return list(parts.values())
