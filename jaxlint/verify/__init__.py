"""`--verify`: run each flagged script and measure its findings. Nothing else runs user code."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jaxlint.catalogue import UNREADABLE
from jaxlint.findings import Finding, Target, Verification, plural
from jaxlint.linter import Result, display_path
from jaxlint.report.words import printable
from jaxlint.verify import environment, runner, verdicts
from jaxlint.verify.plan import make_plan

_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")


@dataclass(frozen=True)
class Options:
    arguments: Sequence[str]
    device: str | None
    timeout: float


def verify(result: Result, options: Options) -> list[Finding]:
    """The findings of `result`, each with its verdict. Scripts run one at a time."""
    environment.require(options.device)
    outcomes: dict[Finding, Verification] = {}
    scripts: dict[str, list[Finding]] = {}
    for finding in result.findings:
        target = result.targets.get(finding)
        script = target and _script(target, result.files)
        if script:
            scripts.setdefault(script, []).append(finding)
        else:
            outcomes[finding] = Verification("unverified", _why_not_run(finding, target))
    for script, findings in scripts.items():
        name = printable(display_path(script))
        print(f"Running {name} to verify {plural(len(findings), 'finding')}", file=sys.stderr)
        outcomes.update(zip(findings, _measure(script, findings, result, options), strict=True))
    return [replace(finding, verification=outcomes[finding]) for finding in result.findings]


def _script(target: Target, named: Sequence[str]) -> str | None:
    """The file to run. Only one that the user named will do."""
    holder = (target.loop or target.site).path
    # With no script in sight, the file itself may still get there by a way that was not followed.
    candidates = sorted(target.scripts or [holder], key=lambda path: path != holder)
    return next((path for path in candidates if path in named), None)


def _why_not_run(finding: Finding, target: Target | None) -> str:
    if finding.code == UNREADABLE:
        return "a file that cannot be analysed is not run"
    if target is None:
        return f"--verify has no measurement for {finding.code}"
    script = display_path(next(iter(target.scripts), (target.loop or target.site).path))
    return f"it is reached from {script}, which was not named; try jaxlint --verify {script}"


def _measure(
    script: str, findings: list[Finding], result: Result, options: Options
) -> Iterator[Verification]:
    targets = [result.targets[finding] for finding in findings]
    with tempfile.TemporaryDirectory(prefix="jaxlint-", ignore_cleanup_errors=True) as scratch:
        plan = make_plan(
            script,
            targets,
            result.sources,
            options.arguments,
            os.path.realpath(scratch),
            options.timeout,
        )
        report = runner.run(plan, environment.child_environment(options.device))
    if report["device"] is None and (report["cause"] or "").startswith(_IMPORT_ERRORS):
        environment.require_working_jax()
    if report["refused"]:
        refused = printable("; ".join(report["refused"]))
        print(f"  The guard refused to: {refused}", file=sys.stderr)
    seen = dict(enumerate(report["observations"]))
    for number, target in enumerate(targets):
        if options.device and report["device"] not in (None, options.device):
            reason = f"the script chose the {report['device']}, not the {options.device}"
            yield Verification("unverified", reason, report["device"], report["jax"])
        else:
            yield verdicts.judge(target, seen.get(number), report, options.timeout)
