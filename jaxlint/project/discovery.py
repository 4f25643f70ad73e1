"""Find the files under a directory, and the project that a file belongs to."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from jaxlint.project.patterns import Patterns

SUFFIXES = (".py", ".ipynb")
_SKIPPED = frozenset(
    {".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints", ".direnv"}
    | {"__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"}
)
_INSTALLED = ("site-packages", "dist-packages")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")

Excluded = Callable[[str, bool], bool]
"""Whether the settings exclude a path, given whether it is a directory."""


def marked_roots(folder: str) -> list[str]:
    """The projects that a folder lies in, nearest first. What is installed lies in none."""
    outwards = takewhile(lambda p: p.name not in _INSTALLED, (Path(folder), *Path(folder).parents))
    roots = list(filter(is_root, map(str, outwards)))
    return [root for root in roots[:-1] if not _is_subpackage(root)] + roots[-1:]


def _is_subpackage(folder: str) -> bool:
    """It can import the package around it, so a pyproject.toml does not set it apart."""
    inits = (os.path.join(one, "__init__.py") for one in (folder, os.path.dirname(folder)))
    return all(map(os.path.isfile, inits)) and not is_repository(folder)


def is_root(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "pyproject.toml")) or is_repository(folder)


def is_repository(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def is_searched(folder: str, top: str) -> bool:
    """Whether it lies under `top`, and in nothing that is skipped by its name."""
    path = Path(folder)
    return path.is_relative_to(top) and _SKIPPED.isdisjoint(path.relative_to(top).parts)


def walk(top: str, excluded: Excluded) -> Iterator[str]:
    """Python files, notebooks and unreadable directories under the absolute path `top`.

    `top` was asked for by name, so it is searched even if it is ignored itself.
    """
    inherited = [ignore for ignore in _ignores_above(top) if not ignore.match(top, folder=True)]
    stack = [(top, inherited)]
    while stack:
        folder, ignores = stack.pop()
        ignores = [*ignores, *_read_ignores(folder, ".gitignore")]
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield folder
            continue
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if is_folder:
                if entry.name in _SKIPPED or _is_environment(entry.path):
                    continue
            elif not entry.name.lower().endswith(SUFFIXES) or not _is_file(entry):
                continue
            verdicts = (ignore.verdict(entry.path, is_folder) for ignore in reversed(ignores))
            if next((v for v in verdicts if v is not None), False) or excluded(
                entry.path, is_folder
            ):
                continue
            if is_folder:
                stack.append((entry.path, ignores))
            else:
                yield entry.path


def once_each(paths: Iterable[str]) -> list[str]:
    """Sorted, and without the symbolic links to files that are there already."""
    found = set(paths)
    links = sorted(filter(os.path.islink, found))
    seen = set(map(os.path.realpath, found.difference(links))) if links else set()
    for link in links:
        if (target := os.path.realpath(link)) in seen:
            found.remove(link)
        seen.add(target)
    return sorted(found)


def _is_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file(follow_symlinks=False) or os.path.isfile(entry)


def _is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in _ENVIRONMENT_MARKERS)


def _ignores_above(top: str) -> list[Patterns]:
    """The ignore files of the repository that lie above `top`, outermost first."""
    found: list[Patterns] = []
    for folder in map(str, (top, *Path(top).parents)):
        if folder != top:
            found[:0] = _read_ignores(folder, ".gitignore")
        if is_repository(folder):
            return _read_ignores(folder, ".git/info/exclude") + found
    return []


def _read_ignores(folder: str, name: str) -> list[Patterns]:
    try:
        text = Path(folder, name).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return []
    return [Patterns(folder, text.splitlines(), strict=False)]
