"""The flow from paths to findings. With nothing changed, it imports none of the analysis."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from jaxlint.config import Configuration, Overrides
from jaxlint.engine import result as results
from jaxlint.engine import scopes
from jaxlint.engine.cache import Cache
from jaxlint.engine.result import Result, order
from jaxlint.errors import SourceError
from jaxlint.findings import SEVERITIES, Finding
from jaxlint.project.disk import Disk
from jaxlint.project.reading import read_source

if TYPE_CHECKING:
    from jaxlint.engine.collector import Collector


def lint_files(
    paths: Sequence[str],
    configuration: Configuration,
    texts: Mapping[str, str | bytes] | None = None,
    cache: Cache | None = None,
    needs_candidates: bool = False,
    proposes_fixes: bool = True,
) -> Result:
    """Lint files and directories, with their projects as context. `texts` replace files on disk."""
    given = {os.path.abspath(path): text for path, text in (texts or {}).items()}
    result = Result(files=scopes.named_files(paths, configuration, given))
    for scope in scopes.of(result.files, configuration, given, paths):
        group = _Group(scope, configuration, given, cache, proposes_fixes)
        result.add(
            (None if needs_candidates else group.remembered()) or group.lint(needs_candidates)
        )
    return tidied(result)


def tidied(result: Result) -> Result:
    """In order, and without what two projects or parts have both found."""
    result.findings = sorted(dict.fromkeys(result.findings), key=_by_site_and_loop)
    result.notes = sorted(set(result.notes))
    return result


def _by_site_and_loop(finding: Finding) -> tuple[object, ...]:
    """An inner project and an outer one may each have a loop for the same site."""
    return *order(finding), [(loop.path, loop.line) for loop in finding.related[:1]]


def apply_min_severity(result: Result, configuration: Configuration) -> Result:
    """Apply `min-severity`. That comes after a measurement, which replaces the estimate."""

    def counts(finding: Finding) -> bool:
        least = configuration.of_file(finding.path).min_severity
        return SEVERITIES.index(finding.severity) >= SEVERITIES.index(least)

    kept = list(filter(counts, result.findings))
    result.below += len(result.findings) - len(kept)
    result.findings = kept
    return result


@dataclass
class _Group:
    """The named files of one project."""

    scope: scopes.Scope
    configuration: Configuration
    texts: dict[str, str | bytes]
    cache: Cache | None
    proposes_fixes: bool

    def _key(self) -> str:
        """All that a result depends on, except what is read from disk."""
        flags = [
            repr(self.configuration.overrides),
            self.configuration.offers_opt_in,
            self.proposes_fixes,
        ]
        return json.dumps([os.getcwd(), vars(self.scope), *flags])

    def remembered(self) -> Result | None:
        data = self.cache and self.cache.get("result", self._key())
        if not data:
            return None
        stored, disk = json.loads(data), Disk(self.texts)
        if not disk.still_gives(stored["disk"]):
            return None
        result = results.decode(stored)
        for path in {os.path.abspath(finding.path) for finding in result.findings}:
            with suppress(OSError, SourceError):
                result.sources[path] = read_source(path, disk.read(path))
                if disk.record["read"][path] != stored["disk"]["read"][path]:
                    return None
        return result

    def lint(self, keeps_candidates: bool) -> Result:
        from jaxlint.engine import link_and_check
        from jaxlint.engine.collector import Collector
        from jaxlint.engine.workspace import Workspace

        result, disk, scope = Result(), Disk(self.texts), self.scope
        project = Workspace(scope.root, disk, self.cache, files=scope.files)
        collector = Collector(
            project, scope.named, self.configuration, result, self.proposes_fixes, keeps_candidates
        )
        link_and_check.lint(collector, scope)
        if self.cache and result.is_repeatable:
            settings = self.configuration.disk.record
            record = {
                question: settings[question] | answers for question, answers in disk.record.items()
            }
            self.cache.put(results.encode(result, disk=record), "result", self._key())
        if keeps_candidates:
            self._add_imported(collector)
        return result

    def _add_imported(self, collector: Collector) -> None:
        """A script that is run also runs what it imports, so that is linted too."""
        from jaxlint.engine import link_and_check

        is_excluded, result = scopes.exclusion(self.configuration), collector.result
        named = sorted(set(self.scope.own).intersection(self.scope.named))
        files = collector.project.imported_beside(named).difference(self.scope.named)
        if wanted := sorted(path for path in files if not is_excluded(path, False)):
            more = Result()
            link_and_check.lint(replace(collector, named=named + wanted, result=more))
            known = set(map(order, result.findings))
            more.findings = [
                finding
                for finding in more.findings
                if order(finding) not in known and os.path.abspath(finding.path) in files
            ]
            more.imported, more.opt_in = set(more.findings), 0
            more.candidates = {
                f: candidate for f, candidate in more.candidates.items() if f in more.imported
            }
            result.add(more)


def lint_text(
    text: str, path: str, settings: Overrides | Configuration, proposes_fixes: bool = True
) -> Result:
    """Lint one text with no other file as context."""
    from jaxlint.engine import link_and_check
    from jaxlint.engine.collector import Collector
    from jaxlint.engine.workspace import Workspace

    if isinstance(settings, Overrides):
        settings = Configuration(settings, read_files=False)
    absolute = os.path.abspath(path)
    result = Result(files=[absolute])
    project = Workspace(None, Disk({absolute: text}), None, alone=True)
    link_and_check.lint(Collector(project, [absolute], settings, result, proposes_fixes))
    result.findings.sort(key=order)
    return apply_min_severity(result, settings)
