"""Make findings of candidates and errors: select, locate and suppress them, and propose fixes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from jaxlint import catalogue
from jaxlint.analysis.graph import Site
from jaxlint.checks.base import COUNTED, MADE_ANEW, Candidate
from jaxlint.config import Configuration
from jaxlint.engine.result import Result, display_path
from jaxlint.engine.workspace import Workspace
from jaxlint.errors import InternalError
from jaxlint.findings import Finding, Related, Span
from jaxlint.project import noqa
from jaxlint.project.source import Source

if TYPE_CHECKING:
    from jaxlint.fixes import Codebase


@dataclass
class Collector:
    project: Workspace
    named: list[str]
    configuration: Configuration
    result: Result
    proposes_fixes: bool = True
    keeps_candidates: bool = False
    """A candidate keeps the whole linked program alive."""

    def add(self, found: list[Candidate]) -> None:
        by_file: dict[str, list[Candidate]] = {}
        for candidate in found:
            path = candidate.site.path
            if self._wants(path, candidate.code) and not self._is_excluded(path):
                by_file.setdefault(path, []).append(candidate)
        spans = self._locate(
            [candidate for candidates in by_file.values() for candidate in candidates]
        )
        for path, candidates in by_file.items():
            try:
                self._report(path, candidates, spans)
            except Exception as error:  # One file's failure must not hide the findings of the rest.
                self.project.note_failure(path, error)

    def each(self, found: list[Candidate]) -> Iterator[Result]:
        """What each candidate would add."""
        total, self.result = self.result, Result()
        self._locate([one for one in found if self._wants(one.site.path, one.code)])
        for candidate in found:
            self.result = Result()
            self.add([candidate])
            yield self.result
        self.result = total

    def _wants(self, path: str, code: str) -> bool:
        settings = self.configuration.of_file(path)
        return code in settings.enabled | settings.offered and code not in settings.ignored_in(path)

    def _is_excluded(self, path: str) -> bool:
        return self.configuration.of_file(path).exclude.match(path) and path not in self.named

    def _is_shown(self, candidate: Candidate) -> bool:
        return candidate.code in self.configuration.of_file(candidate.site.path).enabled

    def _locate(self, candidates: list[Candidate]) -> dict[Site, Span]:
        """Positions are costly. A finding that is only counted needs one just for a `noqa`."""
        wanted: dict[str, set[int]] = {}
        may_hide = cache(lambda path, code: noqa.may_hide(self.project.text(path), code))
        for candidate in candidates:
            may_be_hidden = may_hide(candidate.site.path, candidate.code)
            for site in (
                candidate.sites() if self._is_shown(candidate) else [candidate.site] * may_be_hidden
            ):
                wanted.setdefault(site.path, set()).add(site.at)
        spans = {}
        for path, numbers in wanted.items():
            try:
                found = self.project.positions(path, numbers)
            except Exception as error:
                self.project.note_failure(path, error)
            else:
                spans.update({Site(path, at): span for at, span in found.items()})
                self.result.sources[path] = self.project.source(path) or Source(path, "")
        return spans

    def _report(self, path: str, candidates: list[Candidate], spans: dict[Site, Span]) -> None:
        comments = noqa.Suppressions(self.project.text(path))
        for candidate in sorted(candidates, key=lambda d: (spans.get(d.site, ()), d.code)):
            span = spans.get(candidate.site)
            if (
                span
                and not self.configuration.ignores_noqa
                and comments.hides(candidate.code, span.line)
            ):
                continue
            if not self._is_shown(candidate):
                self.result.opt_in += 1
            elif span:
                finding = self._finding(candidate, spans)
                if candidate.fault and self.proposes_fixes:
                    from jaxlint.fixes import with_fix

                    loop = (
                        spans[candidate.loop]
                        if candidate.loop and candidate.loop.path == path
                        else None
                    )
                    source = self.result.sources[path]
                    finding = with_fix(finding, candidate, span, loop, source, self._codebase)
                self.result.findings.append(finding)
                if self.keeps_candidates:
                    self.result.candidates[finding] = candidate, self.project

    @cached_property
    def _codebase(self) -> Codebase:
        from jaxlint.fixes import Codebase

        return Codebase(self.project, self.named)

    def _finding(self, candidate: Candidate, spans: dict[Site, Span]) -> Finding:
        related = []
        for site, message in (one for one in candidate.related if one[0] in spans):
            cell, line = self.result.sources[site.path].place(spans[site].line)
            # What lies on a line that is shown already adds nothing.
            shown = (one for one in (candidate.site, candidate.loop) if one and one in spans)
            is_shown = any(
                (one.path, spans[one].line) == (site.path, spans[site].line) for one in shown
            )
            if not (is_shown and message in (MADE_ANEW, COUNTED)):
                related.append(
                    Related(display_path(site.path), cell, line, spans[site].column, message)
                )
        span = spans[candidate.site]
        cell, line = self.result.sources[candidate.site.path].place(span.line)
        return Finding(
            severity=candidate.weight.severity,
            estimate=candidate.weight.estimate,
            code=candidate.code,
            name=catalogue.NAMES[candidate.code],
            message=f"{candidate.problem}; {candidate.advice}",
            advice=candidate.advice,
            path=display_path(candidate.site.path),
            cell=cell,
            line=line,
            column=span.column,
            end_line=line + span.end_line - span.line,
            end_column=span.end_column,
            related=tuple(dict.fromkeys(related)),
        )

    def add_errors(self) -> None:
        for path in self.named:
            self._report_errors(path)
        self.result.is_repeatable &= not any(e.is_passing for e in self.project.errors.values())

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
                severity="error",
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
