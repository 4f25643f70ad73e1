"""`--output-format github`: one annotation of GitHub Actions for each finding."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from jaxlint import budget
from jaxlint.findings import Finding, plural
from jaxlint.report.words import Paint, explanations, place, printable, verdict

_LEVELS = ("error", "warning", "notice")
_SHOWN = 10
"""GitHub shows the first so many annotations of each level in a step, and drops the rest."""


def render_all(findings: Sequence[Finding]) -> Iterator[str]:
    """The gravest first, after a notice if GitHub is going to drop any."""
    counts = Counter(map(_level, findings))
    if any(count > _SHOWN for count in counts.values()):
        totals = ", ".join(plural(counts[level], level) for level in _LEVELS if counts[level])
        yield (
            f"::notice title=jaxlint::GitHub shows only {_SHOWN} annotations of each level. "
            f"This step's log has them all: {totals}.\n"
        )
    yield from map(render, sorted(findings, key=_gravest_first))


def _level(finding: Finding) -> str:
    return finding.severity if finding.fails and finding.severity != "note" else "notice"


def _gravest_first(finding: Finding) -> tuple[int, bool, bool, float]:
    """Within a level: what a measurement has confirmed, and then by cost."""
    level = _LEVELS.index(_level(finding))
    return level, not finding.fails, not finding.is_confirmed, -_cost(finding)


def _cost(finding: Finding) -> float:
    """As a multiple of the budget. An error that needs no count to be one has no bound."""
    estimate = finding.estimate
    cost = budget.multiple(estimate.compiles or 0, 0, estimate.arrays or 0, estimate.bytes or 0)
    return math.inf if estimate.endless or (finding.severity == "error" and not cost) else cost


def render(finding: Finding) -> str:
    properties: dict[str, object] = {"title": f"jaxlint ({finding.code})", "file": finding.path}
    # A cell's lines are not the file's, and GitHub takes columns only within one line.
    if finding.cell is None:
        properties |= {"line": finding.line, "endLine": finding.end_line}
        if finding.line == finding.end_line:
            properties |= {"col": finding.column, "endColumn": finding.end_column}
    lines = [f"{place(finding)}: {finding.code} {finding.message}"]
    lines += [f"{place(related)}: {related.message}" for related in finding.related]
    if result := finding.verification:
        lines += [verdict(result, Paint(False)), *map(" ".join, explanations(result))]
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items())
    message = "%0A".join(_data(printable(line)) for line in lines)
    return f"::{_level(finding)} {listed}::{message}\n"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return printable(_data(text)).replace(":", "%3A").replace(",", "%2C")
