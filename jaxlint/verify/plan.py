"""Turn findings into the plan that the probe follows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from jaxlint.findings import Mark, Target
from jaxlint.sources.source import Source
from jaxlint.verify.probe import protocol


def make_plan(
    script: str,
    targets: Sequence[Target],
    sources: Mapping[str, Source],
    arguments: Sequence[str],
    scratch: str,
    timeout: float,
) -> protocol.Plan:
    loops = sorted({target.loop for target in targets if target.loop})
    marks = [*loops, *(target.site for target in targets)]
    return {
        "script": script,
        "arguments": list(arguments),
        "texts": {path: sources[path].text for path in (script, *(mark.path for mark in marks))},
        "loops": [_mark(loop, sources) for loop in loops],
        "watches": [
            {
                "measure": target.measure,
                "site": _mark(target.site, sources),
                "loop": loops.index(target.loop) if target.loop else None,
                "within": [loops.index(loop) for loop in target.within if loop in loops],
                "large_array_bytes": target.large_array_bytes,
            }
            for target in targets
        ],
        "scratch": scratch,
        "report": os.path.join(scratch, "report.json"),
        "parent": os.getpid(),
        "timeout": timeout,
    }


def _mark(mark: Mark, sources: Mapping[str, Source]) -> protocol.Mark:
    lines, span = sources[mark.path].text.split("\n"), mark.span

    def offset(line: int, column: int) -> int:
        return len(lines[line - 1][: column - 1].encode())

    start, end = offset(span.line, span.column), offset(span.end_line, span.end_column)
    return {"path": mark.path, "position": (span.line, start, span.end_line, end)}
