"""Judge what the probe saw. Counts decide; memory figures are only reported, as they swing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from jaxlint.findings import Rates, Target, Verification, format_bytes, plural
from jaxlint.verify.probe.protocol import ENOUGH, WARM_UP, Observation, Report, Sample

_FEWEST_RISES = 3
"""How often a count must rise in the later half of a run. One extra compile is no trend."""


def judge(target: Target, seen: Observation | None, report: Report, timeout: float) -> Verification:
    base = Verification("unverified", device=report["device"], jax=report["jax"])
    if seen is None or not seen["hits"]:
        return replace(base, reason=_shortfall("the flagged code was not reached", report, timeout))
    if seen["problem"]:
        return replace(base, reason=seen["problem"])
    samples = _longest_life([Sample(*sample) for sample in seen["samples"]])
    if seen["retained_bytes"] is not None:
        result = _judge_retained(base, target, seen["retained_bytes"], seen["copied"])
    elif len(samples) >= WARM_UP + ENOUGH:
        result = _judge_series(base, samples[WARM_UP - 1 :])
    else:
        times = plural(len(samples), "time")
        few = f"its loop reached it only {times} of the {WARM_UP + ENOUGH} that a verdict needs"
        what = few if target.loop else "it could not be sized"
        return replace(base, reason=_shortfall(what, report, timeout))
    if result.verdict == "refuted" and seen["disturbed"]:
        reason = "it did not show, but jaxlint had cut another loop short; verify it on its own"
        return replace(base, reason=reason)
    return result


def _longest_life(samples: list[Sample]) -> list[Sample]:
    """The samples of one container, where each run of the loop starts a new one."""
    lives = [samples[:1]]
    for before, after in pairwise(samples):
        if after.runs != before.runs and (after.arrays or 0) < (before.arrays or 0):
            lives.append([])
        lives[-1].append(after)
    return max(lives, key=lambda life: life[-1].passes - life[0].passes if life else 0)


def _judge_retained(
    base: Verification, target: Target, size: int, copied: bool | None
) -> Verification:
    base = replace(base, retained_bytes=size, copied=copied)
    if target.measure == "breakpoint":
        reason = None if size else "it pinned no array here, but is still a leftover"
    else:
        reason = (
            None if size > target.large_array_bytes else f"it captures only {format_bytes(size)}"
        )
    return replace(base, verdict="refuted" if reason else "retains", reason=reason)


def _judge_series(base: Verification, samples: Sequence[Sample]) -> Verification:
    first, last = samples[0], samples[-1]
    iterations = last.passes - first.passes
    rates = {
        name: None if a is None or b is None else (b - a) / iterations
        for name, a, b in zip(Sample._fields[2:], first[2:], last[2:], strict=True)
    }
    base = replace(base, iterations=iterations, per_iteration=Rates(**rates))
    if _grows([s.arrays for s in samples]) or _grows([s.executables for s in samples]):
        return replace(base, verdict="leaks")
    if _grows([s.compiles for s in samples]):
        unknown = "this JAX does not show whether it keeps the executables"
        return replace(
            base, verdict="recompiles", reason=unknown if last.executables is None else None
        )
    if last.compiles is None:
        most = max(sample.arrays or 0 for sample in samples)
        reason = f"the container stopped growing, at {plural(most, 'device array')}"
        reason = reason if most else "the container holds no device array"
    else:
        reason = f"it stopped compiling after {plural(last.compiles, 'compile')}"
        reason = reason if last.compiles else "it compiled nothing"
    return replace(base, verdict="refuted", reason=reason)


def _grows(series: Sequence[int | None]) -> bool:
    """Whether a count is still rising at the end, and has not been drained on the way."""
    counts = [count for count in series if count is not None]
    if not counts:
        return False
    steps = list(pairwise(counts))
    if any(after < before / 2 for before, after in steps) or counts[-1] < max(counts):
        return False
    later = steps[len(steps) // 2 :]
    rises = [after > before for before, after in later]
    recent = rises[-max(len(rises) // 3, 2) :]
    # A site may compile only on some passes, but then it has to go on doing so to the end.
    return sum(rises) >= _FEWEST_RISES and any(recent)


def _shortfall(what: str, report: Report, timeout: float) -> str:
    """Why there is no verdict, and what to try."""
    refused = f"; the guard refused to {report['refused'][-1]}" if report["refused"] else ""
    if report["ending"] == "timeout":
        return f"{what} before the timeout of {timeout:g} s; raise --verify-timeout{refused}"
    if report["ending"] == "crashed":
        cause = report["cause"] or ""
        cut = ", after jaxlint had cut an earlier loop short" if report["cut_short"] else ""
        return (
            f"{what}, as the script failed{cut}: {cause}{'' if 'refused to' in cause else refused}"
        )
    return (
        f"{what} before the script ended; pass it arguments after -- that run more of it{refused}"
    )
