"""Lint the named files of one project: link it, check it, and make findings of the drafts."""

from __future__ import annotations

import gc
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from jaxlint import batches, catalogue, checks
from jaxlint.analysis.graph import Site
from jaxlint.analysis.limits import TOO_DEEP
from jaxlint.analysis.link.declared import Declared
from jaxlint.analysis.link.program import Entries, link
from jaxlint.checks.base import Draft, Program
from jaxlint.config import Configuration
from jaxlint.errors import InternalError, SourceError
from jaxlint.findings import Finding, Related, Span
from jaxlint.focus import Focus
from jaxlint.project import Project
from jaxlint.result import Result, display_path
from jaxlint.sources import noqa
from jaxlint.sources.source import Source

if TYPE_CHECKING:
    from jaxlint.fixes import Fixer

_WORTH_COLLECTING = 500_000
"""So many objects are what an earlier batch, project or round of fixes has left."""


@dataclass
class Run:
    """Lints the named files of one project."""

    project: Project
    named: list[str]
    configuration: Configuration
    result: Result
    proposes_fixes: bool = True
    keeps_drafts: bool = False
    """A draft keeps the whole linked program alive."""

    def lint(self, others: Collection[str] = ()) -> None:
        """`others` are the rest of the project's files."""
        # Nearly all that is allocated here stays alive, so collecting would only waste time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            self._lint({*self.named, *others})
        finally:
            if collecting:
                gc.enable()

    def _lint(self, known: set[str]) -> None:
        project, named = self.project, set(self.named)
        settings = [self.configuration.of_file(path) for path in self.named]
        declared = Declared(
            {name for one in settings for name in one.jit_wrappers},
            {name for one in settings for name in one.traced_functions},
        )
        relevant = project.reaching_jax(known, declared.packages())
        # What they import may lie outside the project, or be ignored by it.
        if beside := project.imported_beside(named - relevant if project.root else named) - known:
            relevant = project.reaching_jax(known | beside, declared.packages())
        # A file with no JAX in reach can still hold the loop that drives one.
        matters = relevant & named or project.imported_beside(relevant) & named
        self._check_syntax(named - relevant)
        if matters:
            self._check(relevant, declared)
        self._finish()

    def _finish(self) -> None:
        for path in self.named:
            self._report_errors(path)
        self.result.is_repeatable &= not any(e.is_passing for e in self.project.errors.values())

    def _check_syntax(self, paths: set[str]) -> None:
        self.project.summaries.prepare((), paths)
        for path in paths:
            self.project.check_syntax(path)

    def _check(self, relevant: set[str], declared: Declared) -> None:
        project, drafts = self.project, list[Draft]()
        for entries in Focus(project, self.named, relevant).rings():
            if entries is None:
                self._check_whole(relevant, declared)
                return
            project.summaries.prepare(project.imported_beside(entries) & relevant, ())
            program = self._link(entries, declared, entries)
            drafts = list(checks.run(program))
            if not drafts and not program.has_suspects():
                break
        self._report_all(drafts)

    def _check_whole(self, relevant: set[str], declared: Declared) -> None:
        project = self.project

        def check(run: Run, files: set[str]) -> None:
            project.summaries.prepare(files, ())
            run._report_all(list(checks.run(run._link(files, declared, None))))

        def apart(files: set[str]) -> Result:
            run = replace(self, result=Result())
            check(run, files)
            run._finish()
            return run.result

        has_jax = partial(project.imports_jax, extra=declared.packages())
        parts = batches.split(project, relevant, has_jax)
        self._check_syntax(relevant.difference(*parts).intersection(self.named))
        if not self.keeps_drafts:
            parts = batches.share_out(project, parts, apart, self.result)
        for files in parts:
            check(self, files)

    def _link(self, files: Collection[str], declared: Declared, only: Entries | None) -> Program:
        if gc.get_count()[0] > _WORTH_COLLECTING:
            gc.collect()
        facts = link(files, self.project, declared, only)
        for path, error in facts.failures.items():
            self._note_failure(path, error)
        return Program(facts, frozenset(self.named), self._threshold)

    def _report_all(self, found: list[Draft]) -> None:
        by_file: dict[str, list[Draft]] = {}
        for draft in found:
            path = draft.site.path
            if self._wants(path, draft.code) and not self._is_excluded(path):
                by_file.setdefault(path, []).append(draft)
        spans = self._locate([draft for drafts in by_file.values() for draft in drafts])
        for path, drafts in by_file.items():
            try:
                self._report(path, drafts, spans)
            except Exception as error:  # One file's failure must not hide the findings of the rest.
                self._note_failure(path, error)

    def _note_failure(self, path: str, error: Exception) -> None:
        is_deep = isinstance(error, RecursionError)
        self.project.errors[path] = SourceError(TOO_DEEP) if is_deep else InternalError(error)

    def _threshold(self, path: str) -> int:
        return self.configuration.of_file(path).large_array_bytes

    def _wants(self, path: str, code: str) -> bool:
        settings = self.configuration.of_file(path)
        return code in settings.enabled | settings.offered and code not in settings.ignored_in(path)

    def _is_excluded(self, path: str) -> bool:
        return self.configuration.of_file(path).exclude.match(path) and path not in self.named

    def _is_shown(self, draft: Draft) -> bool:
        return draft.code in self.configuration.of_file(draft.site.path).enabled

    def _locate(self, drafts: list[Draft]) -> dict[Site, Span]:
        """Positions are costly. A finding that is only counted needs one just for a `noqa`."""
        wanted: dict[str, set[int]] = {}
        may_hide = cache(lambda path, code: noqa.may_hide(self.project.text(path), code))
        for draft in drafts:
            may_be_hidden = may_hide(draft.site.path, draft.code)
            for site in draft.sites() if self._is_shown(draft) else [draft.site] * may_be_hidden:
                wanted.setdefault(site.path, set()).add(site.at)
        spans = {}
        for path, numbers in wanted.items():
            try:
                found = self.project.summaries.positions(path, numbers)
            except Exception as error:
                self._note_failure(path, error)
            else:
                spans.update({Site(path, at): span for at, span in found.items()})
                self.result.sources[path] = self.project.source(path) or Source(path, "")
        return spans

    def _report(self, path: str, drafts: list[Draft], spans: dict[Site, Span]) -> None:
        comments = noqa.Suppressions(self.project.text(path))
        fixer = cache(partial(self._fixer, path))
        for draft in sorted(drafts, key=lambda d: (spans.get(d.site, ()), d.code)):
            span = spans.get(draft.site)
            if (
                span
                and not self.configuration.ignores_noqa
                and comments.hides(draft.code, span.line)
            ):
                continue
            if not self._is_shown(draft):
                self.result.opt_in += 1
            elif span:
                finding = self._finding(draft, spans)
                if draft.fault and self.proposes_fixes:
                    loop = spans[draft.loop] if draft.loop and draft.loop.path == path else None
                    finding = replace(finding, fix=fixer().propose(draft, span, loop))
                self.result.findings.append(finding)
                if self.keeps_drafts:
                    self.result.drafts[finding] = draft, self.project

    def _fixer(self, path: str) -> Fixer:
        from jaxlint.fixes import Fixer

        return Fixer(self.result.sources[path], partial(self.project.is_used_elsewhere, path))

    def _finding(self, draft: Draft, spans: dict[Site, Span]) -> Finding:
        related = []
        for site, message in (one for one in draft.related if one[0] in spans):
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
        if not self._wants(path, code):
            return
        errors = [*(source.errors if source else ())]
        errors += [self.project.errors[path]] if path in self.project.errors else []
        for error in errors:
            self.result.failed |= isinstance(error, InternalError)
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
