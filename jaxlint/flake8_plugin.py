"""The flake8 plugin. It leaves `noqa` to flake8."""

from __future__ import annotations

import ast
import gc
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from jaxlint import __version__
from jaxlint.ecosystem import ECOSYSTEM
from jaxlint.errors import UsageError

if TYPE_CHECKING:
    from jaxlint.config import Configuration
    from jaxlint.engine.result import Result
    from jaxlint.findings import Finding

_UNREADABLE = "JXL001"


class OptionManager(Protocol):
    def extend_default_select(self, error_codes: Sequence[str]) -> None: ...

    def add_option(self, *flags: str, **details: Any) -> None: ...


class Plugin:
    name = "jaxlint"
    version = __version__
    _options: Any = None
    _filenames: object = None
    _paths: tuple[str, ...] | None = None
    """Those that flake8 was started with, unless each file is to be linted alone."""

    def __init__(self, tree: ast.AST, lines: Sequence[str], filename: str) -> None:
        # flake8 only runs plugins that ask for `tree`. On stdin, `filename` may not exist.
        self._text = "".join(lines)
        self._filename = filename

    @staticmethod
    def add_options(manager: OptionManager) -> None:
        # The entry point's name, JXL1, selects the default rules and leaves JXL9 off.
        manager.extend_default_select([_UNREADABLE])
        manager.add_option(
            "--jaxlint-project",
            action="store_true",
            default=True,
            parse_from_config=True,
            help="lint each file with the rest of its project as context (the default)",
        )
        manager.add_option(
            "--no-jaxlint-project",
            action="store_false",
            dest="jaxlint_project",
            default=True,
            help="lint each file alone, which is quicker and misses loops in other files",
        )

    @classmethod
    def parse_options(cls, options: Any) -> None:
        cls._options, cls._paths = options, _given(options) if options.jaxlint_project else None
        cls._filenames = options.filenames
        _by_file.cache_clear()
        if cls._paths and "-" not in cls._paths:
            # flake8's workers then inherit the result, or find it in the cache.
            with suppress(Exception):
                _by_file(cls._paths)

    def run(self) -> Iterator[tuple[int, int, str, type[Plugin]]]:
        try:
            reports = list(self._reports())
        except UsageError as error:
            reports = [(1, 0, f"{_UNREADABLE} {error}")]
        except Exception as error:  # One exception would end the whole flake8 run.
            reports = [(1, 0, f"{_UNREADABLE} internal error in jaxlint: {error!r}")]
        for line, column, text in reports:
            yield line, column, text, type(self)

    def _reports(self) -> Iterator[tuple[int, int, str]]:
        for finding in self._findings():
            message = finding.message
            # flake8 has no related places, and the loop may be in a file that is not open.
            if loop := next((r for r in finding.related[:1] if r.path != finding.path), None):
                message += f" ({loop.path}:{loop.line}: {loop.message})"
            yield finding.line, finding.column - 1, f"{finding.code} {finding.severity}: {message}"

    def _findings(self) -> list[Finding]:
        # Editors send a notebook's cells as joined Python, under the notebook's name.
        name = self._filename + ".py" if self._filename.endswith(".ipynb") else self._filename
        path, found = os.path.realpath(name), {}
        if self._paths and "-" in self._paths:
            found = _lint([name], {name: self._text})
        elif self._paths and self._options.filenames is self._filenames:
            found = _by_file(self._paths)
        elif self._paths:
            # flake8's Python API names its files later, and may do so again after an edit.
            found = _by_file.__wrapped__(_given(self._options))
        if path in found:
            return found[path]
        if not _may_use_jax(name, self._text):
            return []
        from jaxlint.engine import linter

        return linter.lint_text(self._text, name, _configuration(), proposes_fixes=False).findings


def _given(options: Any) -> tuple[str, ...]:
    return tuple(options.filenames or ["."])


def _may_use_jax(path: str, text: str) -> bool:
    """Most files do not, and for them nothing more is imported."""
    if any(name in text for name in ECOSYSTEM):
        return True
    folder, above = "", os.path.dirname(os.path.abspath(path))
    while above != folder:
        folder, above = above, os.path.dirname(above)
        with suppress(OSError), open(os.path.join(folder, "pyproject.toml"), "rb") as stream:
            if b"jit-wrappers" in stream.read():
                return True
    return False


def _configuration() -> Configuration:
    from jaxlint.config import Configuration, Overrides

    return Configuration(Overrides(ignore_noqa=True), offer_opt_in=True)


@cache
def _by_file(paths: tuple[str, ...]) -> dict[str, list[Finding]]:
    return _lint(list(filter(_can_be_named, paths)), {})


def _can_be_named(path: str) -> bool:
    """One file's unreadable settings must not cost the others their findings."""
    try:
        _configuration().of_named(os.path.abspath(path))
    except UsageError:
        return False
    return os.path.exists(path)


@contextmanager
def _uncollected() -> Iterator[None]:
    """flake8 exits soon, and would spend a tenth of its time on collecting the linked program.

    In a process that goes on, the next lint collects it.
    """
    collecting = gc.isenabled()
    gc.disable()
    if gc.get_freeze_count():
        gc.unfreeze()
        gc.collect()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()


@_uncollected()
def _lint(paths: Sequence[str], texts: dict[str, str]) -> dict[str, list[Finding]]:
    """The findings by real path. A file that jaxlint skips, and flake8 does not, is missing."""
    configuration = _configuration()
    if not _has_jax_in_reach(paths, texts, configuration):
        return {}
    from jaxlint.engine import linter
    from jaxlint.engine.cache import Cache, default_folder
    from jaxlint.report.words import printable

    result = linter.lint_files(
        paths, configuration, texts, Cache(default_folder()), proposes_fixes=False
    )
    for note in result.notes:
        _tell_once(printable(note))
    found: dict[str, list[Finding]] = {os.path.realpath(path): [] for path in result.files}
    for finding in linter.apply_min_severity(result, configuration).findings:
        is_checked = os.path.realpath(finding.path) in found and finding.cell is None
        for one in [finding] if is_checked else _at_its_loop(finding, result, found):
            found.get(os.path.realpath(one.path), []).append(one)
    return found


@cache
def _tell_once(note: str) -> None:
    print(f"jaxlint: {note}", file=sys.stderr)


def _has_jax_in_reach(
    paths: Sequence[str], texts: dict[str, str], configuration: Configuration
) -> bool:
    """A project without JAX is spared the import of the analysis, and a second parse."""
    from jaxlint.engine import scopes
    from jaxlint.project.disk import Disk
    from jaxlint.project.files import Project

    given = {os.path.abspath(path): text for path, text in texts.items()}
    named = scopes.named_files(paths, configuration, given)
    for scope in scopes.of(named, configuration, given, paths):
        project = Project(scope.root, Disk(given), files=scope.files)
        files = [*scope.named, *scope.files]
        if (
            any(map(project.imports_jax, files))
            or any(configuration.of_file(path).jit_wrappers for path in scope.own)
            or any(map(project.imports_jax, project.imported_beside(files)))
        ):
            return True
    return False


def _at_its_loop(finding: Finding, result: Result, checked: Collection[str]) -> Iterator[Finding]:
    """For a finding in a file that flake8 is not checking, and whose `noqa` it cannot see."""
    from dataclasses import replace

    from jaxlint.project.noqa import Suppressions
    from jaxlint.report.words import line

    source = result.sources.get(os.path.abspath(finding.path))
    number = source.line_in_text(finding.cell, finding.line) if source else 0
    if source and not Suppressions(source.text).hides(finding.code, number):
        # The first place is the costliest loop. If a checked file has another, that is the last.
        loops = (*finding.related[:1], *finding.related[-1:])
        for loop in [one for one in loops if os.path.realpath(one.path) in checked][:1]:
            message = f"in {line(finding)}, {finding.message}"
            yield replace(
                finding, path=loop.path, line=loop.line, column=loop.column, message=message
            )
