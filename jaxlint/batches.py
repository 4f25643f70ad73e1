"""Split a very large project where no import crosses, so that it need not be in memory at once."""

from __future__ import annotations

import os

from jaxlint.project import Project

_LARGEST_BATCH = 8_000_000
"""Characters of code. Linking takes about 35 bytes for each."""


def split(project: Project, files: set[str]) -> list[set[str]]:
    if _size(project, files) <= _LARGEST_BATCH:
        return [files]
    batches: list[set[str]] = []
    room = 0
    for part in _unconnected(project, files):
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

    def leader(place: str) -> str:
        while (above := leaders.setdefault(place, place)) != place:
            leaders[place] = place = leaders[above]
        return place

    imports = [(path, top) for path in sorted(files) for top in project.packages_imported_by(path)]
    imported = {top for _, top in imports}
    for path in sorted(files):
        place = path.removesuffix(".py")
        while place != (outer := os.path.dirname(place)):
            imports += [(path, place)] if place in imported else []
            place = outer
    for path, top in imports:
        leaders[leader(path)] = leader(top)
    parts: dict[str, set[str]] = {}
    for path in sorted(files):
        parts.setdefault(leader(path), set()).add(path)
    return list(parts.values())
