"""Link and check one project, and report the findings that touch its named files.

The program that is linked is the same whichever files are named. They only select findings.
"""

import gc
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property, partial

from jaxlint import checks
from jaxlint.analysis.declared import Declared
from jaxlint.analysis.facts import Facts
from jaxlint.analysis.linker import link
from jaxlint.checks.base import Program
from jaxlint.engine import batches, sharing
from jaxlint.engine.collector import Collector
from jaxlint.engine.result import Result
from jaxlint.engine.scopes import Scope
from jaxlint.report.words import line

_WORTH_COLLECTING = 500_000
"""With more new objects than this, an earlier batch or round of fixes has left garbage."""
_WORTH_A_PREVIEW = 200_000
"""Characters of code. Less is linked about as soon as a preview would be."""
_NO_PROJECT = (
    "Callers in other folders were not looked for, as no pyproject.toml or .git marks a project. "
    "Add one, or name the directory."
)


Preview = Callable[[Result], None]


def lint(collector: Collector, scope: Scope | None = None, preview: Preview | None = None) -> None:
    """With no `scope`, only the named files and what they import are linked.

    In a large project, `preview` is first given what those alone would show.
    """
    # Nearly all that is allocated here stays alive, so collecting would only waste time.
    collecting = gc.isenabled()
    gc.disable()
    _collect()
    try:
        _Run(collector, scope or Scope(None, [], collector.named, collector.named)).lint(preview)
    finally:
        if collecting:
            gc.enable()


def _collect() -> None:
    if gc.get_count()[0] > _WORTH_COLLECTING:
        gc.collect()


class _Run:
    def __init__(self, collector: Collector, scope: Scope) -> None:
        self._collector, self._project = collector, collector.project
        self._named, self._own = frozenset(scope.named), frozenset(scope.own)
        self._known, self._is_cut_short = {*scope.files, *scope.own}, scope.is_cut_short
        settings = [collector.configuration.of_file(path) for path in scope.own]
        self._declared = Declared(
            {name for one in settings for name in one.jit_wrappers},
            {name for one in settings for name in one.traced_functions},
        )

    @cached_property
    def _relevant(self) -> set[str]:
        """The files from which the linker starts: those with JAX in reach."""
        project, known, packages = self._project, self._known, self._declared.packages()
        relevant = project.reaching_jax(known, packages)
        # What they import may lie outside the project, or be ignored by it.
        importers = self._own - relevant if project.root else self._own
        if beside := project.imported_beside(importers) - known:
            return project.reaching_jax(known | beside, packages)
        return relevant

    @cached_property
    def _parts(self) -> list[set[str]]:
        has_jax = partial(self._project.imports_jax, extra=self._declared.packages())
        return batches.split(self._project, self._relevant, has_jax)

    def lint(self, preview: Preview | None) -> None:
        if preview and batches.size(self._project, self._relevant) > _WORTH_A_PREVIEW:
            preview(self._first_look())
        unlinked = self._named.difference(*self._parts)
        self._project.prepare((), unlinked)
        for path in unlinked:
            self._project.check_syntax(path)
        sharing.merge(self._shares(), self._collector.result, self._collector.keeps_candidates)
        self._collector.add_errors()
        if self._is_cut_short and self._relevant:
            self._collector.result.notes.append(_NO_PROJECT)

    def _first_look(self) -> Result:
        facts = link(self._named & self._relevant, self._project, self._declared, is_part=True)
        early = replace(self._collector, result=Result(), proposes_fixes=False)
        early.add(list(checks.run(self._program(facts, self._named))))
        return early.result

    def _shares(self) -> list[sharing.Share]:
        """Of the parts that can load a named file, or a file that decides one of its findings."""
        done: dict[int, sharing.Share] = {}
        wanted = set(self._named)
        while due := self._loading(wanted, except_for=done):
            done |= zip(due, self._lint_parts([self._parts[number] for number in due]), strict=True)
            wanted |= sharing.deciding_files(list(done.values()))
        return [done[number] for number in sorted(done)]

    def _loading(self, paths: set[str], except_for: Collection[int]) -> list[int]:
        parts = {n: files for n, files in enumerate(self._parts) if files and n not in except_for}
        if any(paths.isdisjoint(files) for files in parts.values()):
            paths = self._project.dependents(paths, self._known)
        return [number for number, files in parts.items() if not paths.isdisjoint(files)]

    def _lint_parts(self, parts: list[set[str]]) -> list[sharing.Share]:
        project = self._project
        if not self._saves_memory:
            project.prepare(set[str]().union(*parts), ())
        if self._collector.keeps_candidates:
            return list(map(self._lint_part, parts))
        done = sharing.from_workers(project, parts, self._lint_part)
        return [done.get(number) or self._lint_part(files) for number, files in enumerate(parts)]

    @cached_property
    def _saves_memory(self) -> bool:
        return len(self._parts) > 1 and batches.is_oversized(self._project, self._relevant)

    def _lint_part(self, files: set[str]) -> sharing.Share:
        project, collector = self._project, replace(self._collector)
        if self._saves_memory:
            project.drop_summaries()
            _collect()
        project.prepare(files, ())
        own, is_part = None, False
        if len(self._parts) > 1:
            imported = {other for path in files for other in project.imported_by(path)} - files
            own, is_part = files | (imported - self._relevant), bool(imported & self._relevant)
        facts = link(own if own and is_part else files, project, self._declared, is_part)
        for path, error in facts.failures.items():
            project.note_failure(path, error)
        whole, named = (self._program(facts, paths) for paths in (self._own, self._named))
        share = sharing.share_of(whole, named, own, collector)
        if own:
            replace(collector, result=share.errors).add_errors()
        share.errors.notes += self._gaps()
        return share

    def _program(self, facts: Facts, named: frozenset[str]) -> Program:
        of_file = self._collector.configuration.of_file
        return Program(facts, named, lambda path: of_file(path).large_array_bytes)

    def _gaps(self) -> list[str]:
        """A note for each other file that bears on the named ones, and could not be analysed."""
        project = self._project
        # An editor shows the error of a file that is open.
        typed = {path for path, text in project.disk.texts.items() if isinstance(text, str)}
        broken = replace(self._collector, named=[*self._own - self._named - typed], result=Result())
        broken.add_errors()
        if not broken.result.findings:
            return []
        users = project.dependents(self._named, self._known)
        near = users | project.imported_beside(self._named)
        return [
            f"{line(finding)}: {finding.message}. Findings that depend on it are missing."
            for finding in broken.result.findings
            if (path := os.path.abspath(finding.path)) in near or not project.source(path)
        ]
