"""A file's findings as the editor gets them: diagnostics, and the actions on offer."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

from jaxlint import catalogue
from jaxlint.engine.result import Result
from jaxlint.findings import Edit, Finding, Related
from jaxlint.project import noqa
from jaxlint.report import words

_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}
_LINE_END = re.compile(r"\r\n|\r|\n")


def lines_of(text: str) -> list[str]:
    """Unlike `str.splitlines`, the protocol ends no line at a form feed."""
    return _LINE_END.split(text)


def overlap(first: lsp.Range, second: lsp.Range) -> bool:
    return first.start <= second.end and second.start <= first.end


class View:
    def __init__(self, uri: str, path: str, text: str, result: Result, codec: PositionCodec):
        self._uri, self._path, self._text = uri, path, text
        self._result, self._codec = result, codec
        self._lines = cache(self._read_lines)
        self.shown = [(one, shown) for one in result.findings if (shown := self._diagnostic(one))]

    def _read_lines(self, path: str) -> list[str]:
        source = self._result.sources.get(path)
        return lines_of(self._text) if path == self._path else source.lines if source else []

    def _is_here(self, place: Finding | Related) -> bool:
        return os.path.abspath(place.path) == self._path

    def _position(self, path: str, line: int, column: int | None) -> lsp.Position:
        """With no column, the end of the line's text. The linter counts no byte-order mark."""
        lines = self._lines(path) or [""]
        text = lines[min(line, len(lines)) - 1]
        if column is None or line > len(lines):
            before = text.rstrip() if column is None else text
        else:
            before = text[: column - 1 + text.startswith("\ufeff")]
        return lsp.Position(min(line, len(lines)) - 1, self._codec.client_num_units(before))

    def _range(self, path: str, place: Finding | Related | Edit) -> lsp.Range:
        end = (
            (place.line, None) if isinstance(place, Related) else (place.end_line, place.end_column)
        )
        return lsp.Range(self._position(path, place.line, place.column), self._position(path, *end))

    def _related(self, place: Finding | Related, message: str) -> lsp.DiagnosticRelatedInformation:
        path, start = os.path.abspath(place.path), lsp.Position(0, 0)
        uri = self._uri if self._is_here(place) else Path(path).as_uri()
        where = lsp.Range(start, start) if place.cell else self._range(path, place)
        cell = f" ({words.line(place)})" if place.cell else ""
        return lsp.DiagnosticRelatedInformation(lsp.Location(uri, where), message + cell)

    def _diagnostic(self, finding: Finding) -> lsp.Diagnostic | None:
        """A finding in another file is shown at its loop in this one."""
        # The first place is the costliest loop. If this file has another, that is the last.
        places: list[Finding | Related] = [finding, *finding.related[:1], *finding.related[::-1]]
        anchor = next(filter(self._is_here, places), None)
        if anchor is None:
            return None
        related = [self._related(one, one.message) for one in finding.related if one is not anchor]
        message = finding.message
        if anchor is not finding:
            related.insert(0, self._related(finding, "the fault is here"))
            message = f"in {words.line(finding)}, {message}"
        return lsp.Diagnostic(
            self._range(self._path, anchor),
            words.printable(message),
            _SEVERITIES[finding.severity],
            finding.code,
            source="jaxlint",
            related_information=related,
        )

    def actions(self, within: lsp.Range) -> Iterator[lsp.CodeAction]:
        first, last = within.start.line, within.end.line
        for finding, shown in self.shown:
            is_near = shown.range.start.line <= last and first <= shown.range.end.line
            if not is_near or not self._is_here(finding) or finding.code == catalogue.UNREADABLE:
                continue
            if fix := finding.fix:
                title = fix.message + (f" (unsafe, as {fix.risk})" if fix.risk else "")
                yield self._action(title, shown, fix.edits, is_preferred=not fix.risk)
            source = self._result.sources[self._path]
            comments = noqa.Suppressions(source.text)
            addition = comments.addition(comments.line_for_comment(finding.line), [finding.code])
            if edit := source.edit(*addition):
                yield self._action(f"Hide {finding.code} with # noqa", shown, (edit,))

    def _action(
        self, title: str, shown: lsp.Diagnostic, edits: tuple[Edit, ...], is_preferred: bool = False
    ) -> lsp.CodeAction:
        line_end = found[0] if (found := _LINE_END.search(self._text)) else "\n"
        changes = [
            lsp.TextEdit(self._range(self._path, edit), edit.text.replace("\n", line_end))
            for edit in edits
        ]
        return lsp.CodeAction(
            f"jaxlint: {title}",
            lsp.CodeActionKind.QuickFix,
            [shown],
            is_preferred,
            edit=lsp.WorkspaceEdit({self._uri: changes}),
        )
