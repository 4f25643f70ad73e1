"""Rewrites. Each is a few changes to the text, so that every other character stays as it is."""

from __future__ import annotations

from collections.abc import Callable

from jaxlint.checks.base import Draft
from jaxlint.findings import Fix, Span
from jaxlint.fixes import breakpoints, captures, control_flow, fresh_jit, host_values
from jaxlint.fixes.code import Code, NoFix, Request, Rewrite
from jaxlint.sources.source import Source

_REWRITERS: dict[str, Callable[[Request], Rewrite]] = {
    "jit": fresh_jit.rewrite,
    "control": control_flow.rewrite,
    "control, whatever its functions": control_flow.lift,
    "scalar": host_values.rewrite,
    "dict of scalars": host_values.rewrite,
    "tree of scalars": host_values.rewrite,
    "capture": captures.rewrite,
    "breakpoint": breakpoints.rewrite,
}


class Fixer:
    """Proposes fixes for one file."""

    def __init__(self, source: Source, is_used_elsewhere: Callable[[str], bool]) -> None:
        self._source = source
        self._is_used_elsewhere = is_used_elsewhere
        self._code: Code | None = None

    def propose(self, draft: Draft, site: Span, loop: Span | None) -> Fix | None:
        """`loop` is that of the finding, if it is in this file."""
        if draft.fault is None or draft.measured_at not in (None, draft.site):
            return None
        try:
            code = self._code = self._code or Code(self._source.path, self._source.text)
            around = code.at_span(loop) if loop else None
            request = Request(code, code.at_span(site), around, draft, self._is_used_elsewhere)
            rewrite = _REWRITERS[draft.fault](request)
        except (NoFix, SyntaxError, RecursionError):
            return None
        edits = [self._source.edit(*change) for change in sorted(rewrite.changes)]
        if None in edits:
            return None
        applicability = "safe" if rewrite.is_safe else "unsafe"
        return Fix(applicability, rewrite.message, tuple(filter(None, edits)))  # type: ignore[arg-type]
