"""The flow from paths to findings."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from jaxlint import catalogue, checks
from jaxlint.analysis.graph import Site
from jaxlint.analysis.link.declared import Declared
from jaxlint.analysis.link.program import link
from jaxlint.analysis.parsing import TOO_DEEP
from jaxlint.analysis.positions import locate
from jaxlint.checks.base import Draft, Program
from jaxlint.config import Configuration, Overrides, Settings
from jaxlint.errors import SourceError, UsageError
from jaxlint.findings import Finding, Related, Span
from jaxlint.project import Project
from jaxlint.sources import discovery
from jaxlint.sources.noqa import Suppressions
from jaxlint.sources.source import Source

if TYPE_CHECKING:
    from jaxlint.fixes import Fixer


@dataclass
class Result:
    findings: list[Finding] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The absolute paths of the files that were asked for."""
    opt_in: int = 0
    """How many more findings `--extend-select JXL9` would show."""
    sources: dict[str, Source] = field(default_factory=dict)
    """The files that findings lie in or point to, by absolute path."""
    failed: bool = False
    """Whether jaxlint itself failed on some file, or could measure nothing of a command."""
    notes: list[str] = field(default_factory=list)
    drafts: dict[Finding, tuple[Draft, Project]] = field(default_factory=dict)
    """What lies behind each finding, for `--verify` and `--fix`."""


def lint_files(
    paths: Sequence[str],
    configuration: Configuration,
    texts: Mapping[str, str | bytes] | None = None,
) -> Result:
    """Lint files and directories, with their projects as context. `texts` replace files on disk."""
    given = {os.path.abspath(path): text for path, text in (texts or {}).items()}
    result = Result(files=sorted(set(_named_files(paths, configuration, given))))
    groups: dict[str | None, list[str]] = {}
    for path in result.files:
        groups.setdefault(discovery.project_root(path), []).append(path)
    for root, named in groups.items():
        project = Project(root, given)
        known = project.imported_beside(named)
        if root:
            known.update(discovery.walk(root, _exclusion(configuration)))
        _Run(project, named, configuration, result).lint(known)
    result.findings = sorted(set(result.findings), key=order)
    return result


def lint_text(
    text: str, path: str, settings: Overrides | Configuration, proposes_fixes: bool = True
) -> Result:
    """Lint one text with no other file as context."""
    if isinstance(settings, Overrides):
        settings = Configuration(settings, read_files=False)
    absolute = os.path.abspath(path)
    result = Result(files=[absolute])
    project = Project(None, {absolute: text}, alone=True)
    _Run(project, [absolute], settings, result, proposes_fixes).lint({absolute})
    result.findings.sort(key=order)
    return result


def order(finding: Finding) -> tuple[str, int, int, int, str]:
    return finding.path, finding.cell or 0, finding.line, finding.column, finding.code


def _exclusion(configuration: Configuration) -> discovery.Excluded:
    return lambda path, folder: configuration.of_file(path).exclude.match(path, folder)


def _named_files(
    paths: Sequence[str], configuration: Configuration, given: dict[str, str | bytes]
) -> Iterator[str]:
    for name in paths:
        path = os.path.abspath(name)
        if path not in given and not os.path.exists(name):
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
            yield from discovery.walk(path, _exclusion(configuration))


def display_path(path: str) -> str:
    try:
        return os.path.relpath(path)
    except ValueError:  # It is on another drive.
        return path


@dataclass
class _Run:
    """Lints the named files of one project."""

    project: Project
    named: list[str]
    configuration: Configuration
    result: Result
    proposes_fixes: bool = True

    def lint(self, known: set[str]) -> None:
        # Nearly all that is allocated here stays alive, so collecting would only waste time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            self._lint(known)
        finally:
            if collecting:
                gc.enable()

    def _lint(self, known: set[str]) -> None:
        project = self.project
        settings = [self.configuration.of_file(path) for path in self.named]
        declared = Declared(
            {name for one in settings for name in one.jit_wrappers},
            {name for one in settings for name in one.traced_functions},
        )
        relevant = project.reaching_jax(known, declared.packages())
        for path in set(self.named) - relevant:
            project.check_syntax(path)
        # A file with no JAX in reach can still hold the loop that drives one.
        if not relevant.isdisjoint(self.named) or not project.imported_beside(relevant).isdisjoint(
            self.named
        ):
            facts = link(relevant, project, declared)
            for path, error in facts.failures.items():
                crashed = not isinstance(error, RecursionError)
                cause = f"internal error, please report it: {error!r}" if crashed else TOO_DEEP
                project.errors[path] = SourceError(cause)
                self.result.failed |= crashed and path in self.named
            program = Program(facts, frozenset(self.named), self._threshold)
            self._report(list(checks.run(program)))
        for path in self.named:
            self._report_errors(path)

    def _threshold(self, path: str) -> int:
        return self.configuration.of_file(path).large_array_bytes

    def _wants(self, settings: Settings, code: str, path: str) -> bool:
        return code in settings.enabled | settings.offered and code not in settings.ignored_in(path)

    def _report(self, drafts: list[Draft]) -> None:
        drafts = [
            draft
            for draft in drafts
            if self._wants(self.configuration.of_file(draft.site.path), draft.code, draft.site.path)
            and not self._is_excluded(draft.site.path)
        ]
        spans = self._locate(drafts)
        comments = cache(lambda path: Suppressions(self.result.sources[path].text))
        fixers = cache(self._fixer)
        for draft in sorted(
            drafts, key=lambda draft: (draft.site.path, spans[draft.site], draft.code)
        ):
            path = draft.site.path
            if not self.configuration.ignores_noqa and comments(path).hides(
                draft.code, spans[draft.site].line
            ):
                continue
            if draft.code not in self.configuration.of_file(path).enabled:
                self.result.opt_in += 1
                continue
            finding = self._finding(draft, spans)
            if draft.fault and self.proposes_fixes:
                loop = spans[draft.loop] if draft.loop and draft.loop.path == path else None
                finding = replace(finding, fix=fixers(path).propose(draft, spans[draft.site], loop))
            self.result.findings.append(finding)
            self.result.drafts[finding] = draft, self.project

    def _fixer(self, path: str) -> Fixer:
        from jaxlint.fixes import Fixer

        return Fixer(self.result.sources[path], partial(self.project.is_used_elsewhere, path))

    def _is_excluded(self, path: str) -> bool:
        return path not in self.named and self.configuration.of_file(path).exclude.match(path)

    def _locate(self, drafts: list[Draft]) -> dict[Site, Span]:
        wanted: dict[str, set[int]] = {}
        for draft in drafts:
            shown = draft.code in self.configuration.of_file(draft.site.path).enabled
            for site in draft.sites() if shown else (draft.site,):
                wanted.setdefault(site.path, set()).add(site.at)
        spans = {}
        for path, numbers in wanted.items():
            source = self.project.source(path)
            assert source is not None
            self.result.sources[path] = source
            spans.update(
                {Site(path, at): span for at, span in locate(source.text, numbers).items()}
            )
        return spans

    def _finding(self, draft: Draft, spans: dict[Site, Span]) -> Finding:
        related = []
        for site, message in draft.related:
            cell, line = self.result.sources[site.path].place(spans[site].line)
            related.append(
                Related(display_path(site.path), cell, line, spans[site].column, message)
            )
        span = spans[draft.site]
        cell, line = self.result.sources[draft.site.path].place(span.line)
        return Finding(
            code=draft.code,
            name=catalogue.NAMES[draft.code],
            message=draft.message,
            path=display_path(draft.site.path),
            cell=cell,
            line=line,
            column=span.column,
            end_line=line + span.end_line - span.line,
            end_column=span.end_column,
            related=tuple(related),
        )

    def _report_errors(self, path: str) -> None:
        source, code = self.project.source(path), catalogue.UNREADABLE
        if not self._wants(self.configuration.of_file(path), code, path):
            return
        errors = [*(source.errors if source else ())]
        errors += [self.project.errors[path]] if path in self.project.errors else []
        for error in errors:
            cell, line = error.cell, error.line
            if source:
                self.result.sources[path] = source
                cell, line = source.place(line) if cell is None else (cell, line)
            what = "this cell" if error.cell else "this file"
            cause = " ".join(error.cause.split())
            finding = Finding(
                code=code,
                name=catalogue.NAMES[code],
                message=f"cannot analyse {what}: {cause}",
                path=display_path(path),
                cell=cell,
                line=line,
                column=error.column,
                end_line=line,
                end_column=error.column + 1,
            )
            self.result.findings.append(finding)
