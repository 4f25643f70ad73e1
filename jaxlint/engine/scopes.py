"""The projects that a file is linted in, which are those in which `jaxlint .` would meet it."""

import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxlint.config import Configuration
from jaxlint.errors import UsageError
from jaxlint.project import discovery


@dataclass
class Scope:
    root: str | None
    files: list[str]
    """All that lie under the root. With no root, those beside the named files."""
    own: list[str]
    """Those for which `jaxlint .` reports from here: all that lie in no inner project.

    A named file that `jaxlint .` would skip is among them too.
    """
    named: list[str]
    is_cut_short: bool = False
    """Whether `jaxlint .` would read more: the working directory is too wide to be a project."""


def named_files(
    paths: Sequence[str], configuration: Configuration, texts: Collection[str]
) -> list[str]:
    """The absolute paths of the files among `paths`, and of those in the directories."""
    return discovery.once_each(_each_named(paths, configuration, texts))


def of(
    named: Sequence[str],
    configuration: Configuration,
    texts: Collection[str],
    paths: Sequence[str] = (),
) -> list[Scope]:
    """`texts` are files that may not have been saved yet, and `paths` are as the user gave them."""
    folders = sorted({os.path.abspath(path) for path in paths if os.path.isdir(path)}, key=len)
    around = cache(lambda folder: list(_roots(folder, folders)))
    direct: dict[str | None, list[str]] = {}
    inner: dict[str | None, list[str]] = {}
    for path in named:
        roots = around(os.path.dirname(path))
        direct.setdefault(roots[0] if roots else None, []).append(path)
        for outer in roots[1:]:
            inner.setdefault(outer, []).append(path)
    excluded, marked, scopes = exclusion(configuration), cache(discovery.marked_roots), []
    for root in direct | inner:
        here = direct.get(root, [])
        if root is None:
            files = _beside(here, excluded)
        elif here or _has_own_files(root, excluded):
            files = _under(root, excluded, texts)
        else:
            continue
        own = {path for path in files if marked(os.path.dirname(path))[:1] in ([], [root])}
        # Where all of its own files are named, a project has nothing more to tell.
        more = [] if own.issubset(here) else inner.get(root, [])
        if here or more:
            is_cut_short = root is None and any(_top_of(os.path.dirname(path)) for path in here)
            own.update(here)
            scopes.append(Scope(root, files, sorted(own), sorted(here + more), is_cut_short))
    return scopes


def exclusion(configuration: Configuration) -> discovery.Excluded:
    return lambda path, folder: configuration.of_file(path).exclude.match(path, folder)


def _is_missing(name: str) -> bool:
    try:
        os.lstat(name)
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False


def _each_named(
    paths: Sequence[str], configuration: Configuration, texts: Collection[str]
) -> Iterator[str]:
    for name in paths:
        path = os.path.abspath(name)
        if path not in texts and _is_missing(name):
            raise UsageError(f"no such file or directory: {name}")
        is_folder = os.path.isdir(path)
        settings = configuration.of_named(path)
        if settings.force_exclude and settings.exclude.match(path, is_folder):
            continue
        if not is_folder:
            yield path
        elif settings.exclude.match(path, folder=True):
            yield from discovery.walk(path, lambda path, folder: False)
        else:
            yield from discovery.walk(path, exclusion(configuration))


def _roots(folder: str, named_folders: Sequence[str]) -> Iterator[str]:
    """Nearest first. A loop in an outer project may repeat a site in an inner one."""
    top, marked = _top_of(folder), discovery.marked_roots(folder)
    for root in marked:
        yield root
        # Only from further up does `jaxlint .` see beyond a repository.
        if discovery.is_repository(root) and not (top and Path(top) in Path(root).parents):
            return
    if top and not discovery.marked_roots(top) and not _is_shared(top):
        yield top
    elif not marked:
        yield from [one for one in named_folders if Path(folder).is_relative_to(one)][:1]


def _top_of(folder: str) -> str | None:
    """The working directory, if `jaxlint .` would come to this folder."""
    try:
        working = os.getcwd()
    except OSError:
        return None
    return working if discovery.is_searched(folder, working) else None


def _is_shared(folder: str) -> bool:
    """Whether it is far too much to search unless it is named, as the home directory is."""
    places = (os.path.expanduser("~"), tempfile.gettempdir())
    return any(Path(place).resolve().is_relative_to(folder) for place in places)


def _has_own_files(root: str, excluded: discovery.Excluded) -> bool:
    def is_left_out(path: str, is_folder: bool) -> bool:
        return (is_folder and discovery.is_root(path)) or excluded(path, is_folder)

    return any(discovery.walk(root, is_left_out))


def _under(root: str, excluded: discovery.Excluded, texts: Collection[str]) -> list[str]:
    new = (path for path in texts if path.startswith(root + os.sep) and not os.path.lexists(path))
    return discovery.once_each([*discovery.walk(root, excluded), *new])


def _beside(paths: Sequence[str], excluded: discovery.Excluded) -> list[str]:
    folders = set(map(os.path.dirname, paths))
    found = (
        file
        for folder in folders
        for file in discovery.walk(folder, lambda path, inner: inner or excluded(path, False))
    )
    return discovery.once_each(file for file in found if file not in folders)
