"""Turn what a record shows into findings, subject to the settings and `noqa` like any other."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jaxlint import catalogue
from jaxlint.config import Configuration, Overrides
from jaxlint.engine import linter
from jaxlint.engine.result import Result
from jaxlint.findings import Finding, Related
from jaxlint.project.noqa import Suppressions
from jaxlint.report import words
from jaxlint.verify import remedies
from jaxlint.verify.growth import Growth
from jaxlint.verify.sources import Sources

_CODE = "JXL131"
_COMPILE_RULES = ("JXL101", "JXL102", "JXL103", "JXL104", "JXL105", "JXL106", "JXL901")
_ARRAY_RULES = ("JXL111", "JXL113", "JXL903")
_PROBLEMS = {
    "arrays": "{} made here stayed alive, and their number kept growing",
    "waste": "up to {} made here stayed alive after the program had let go of them",
    "host": "{} are kept, and host memory kept growing",
    "failure": "the job ran out of memory here",
}


def findings(
    growths: Sequence[Growth],
    result: Result,
    configuration: Configuration,
    with_project: bool = False,
) -> Iterator[Finding]:
    """Without the project, no file is read but the settings."""
    flagged = _in_project(growths) if with_project else _in_texts(growths)
    for growth in growths:
        sources, (file, number) = growth.sources, growth.line
        path, cell, line = sources.place(growth.line)
        settings, comments = configuration.of_file(path), Suppressions(sources.text(file))
        same_fault = _COMPILE_RULES if growth.kind == "compiles" else _ARRAY_RULES
        hidden = any(comments.hides(code, number) for code in (_CODE, *same_fault))
        if _CODE not in settings.enabled - settings.ignored_in(os.path.abspath(path)):
            continue
        if hidden and not configuration.ignores_noqa:
            continue
        column, end = sources.extent(growth.line)
        finding = Finding(
            code=_CODE,
            name=catalogue.NAMES[_CODE],
            message="; ".join(_message(growth)),
            advice=_message(growth)[1],
            path=path,
            cell=cell,
            line=line,
            column=column,
            end_line=line,
            end_column=end,
            related=_related(growth),
            verification=growth.verification,
            severity=growth.verification.severity or "warning",
        )
        finding = _explained(finding, [one for one in flagged if one.code in same_fault])
        result.excerpts[finding] = sources.line(growth.line)
        yield finding


def _message(growth: Growth) -> tuple[str, str]:
    if growth.kind == "compiles":
        cause = next(iter(growth.verification.causes), None)
        why = f", as {words.change(cause)}" if cause and cause.kind != "unknown" else ""
        problem = f"{words.function(growth.subject)} compiles again and again{why}"
        advice = remedies.for_cause(cause)
    else:
        problem = _PROBLEMS[growth.kind].format(growth.subject)
        advice = remedies.for_holder(next(iter(growth.verification.holders), None))
    return problem, advice


def _related(growth: Growth) -> tuple[Related, ...]:
    also = "this compiles as well" if growth.kind == "compiles" else "more of them are made here"
    verification, sources = growth.verification, growth.sources
    callers = (line for line in growth.callers if ".run_cell_magic(" not in sources.line(line))
    found = [
        *(one for cause in verification.causes[:1] for one in cause.related),
        *(one for holder in verification.holders for one in holder.related),
        *(sources.related(line, "called from here") for line in callers),
        *(sources.related(line, also) for line in growth.alongside),
    ]
    return tuple(dict.fromkeys(found))


def _files(growths: Sequence[Growth]) -> dict[str, Sources]:
    lines = ((line, one.sources) for one in growths for line in (one.line, *one.callers))
    return {line[0]: sources for line, sources in lines if not sources.is_cell(line[0])}


def _in_project(growths: Sequence[Growth]) -> list[Finding]:
    readable = sorted(filter(os.path.isfile, _files(growths)))
    return linter.lint_files(readable, Configuration(Overrides(select=["JXL9"]))).findings


def _in_texts(growths: Sequence[Growth]) -> list[Finding]:
    every = Overrides(select=["JXL1", "JXL9"])
    texts = ((s.text(path), s.place((path, 1)).path) for path, s in _files(growths).items())
    results = (linter.lint_text(*text, every, proposes_fixes=False) for text in texts)
    return [finding for result in results for finding in result.findings]


def _explained(finding: Finding, flagged: Sequence[Finding]) -> Finding:
    """A rule knows more of the line than a run can show."""
    places: list[Finding | Related] = [
        finding,
        *(one for one in finding.related if "is filled" in one.message),
    ]
    for other in flagged:
        spans = [(other.path, other.line, other.end_line)]
        spans += [(one.path, one.line, one.line) for one in other.related]
        if any(p.path == path and a <= p.line <= b for p in places for path, a, b in spans):
            here = Related(other.path, other.cell, other.line, other.column, f"see {other.code}")
            more = [] if (other.path, other.line) == (finding.path, finding.line) else [here]
            # A default rule's message has an estimate, and this finding has what was measured.
            message = other.message if other.code in catalogue.OPT_IN else finding.message
            return replace(
                finding,
                message=message,
                advice=message.partition("; ")[2],
                related=(*finding.related, *more),
            )
    return finding
