"""What was seen at an instrumented site. `--verify` stops by this, and judges by it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypedDict

from ..record.schema import REPEATED, Holder, Sample
from . import course

WARM_UP = 2
"""Passes to disregard: a weakly typed initial state causes one extra compile."""
FEWEST_PASSES = WARM_UP + REPEATED
RUNS_TOLD_APART = 20
"""For so many runs of a loop, the first passes of each are sampled."""
_COUNTS = ("arrays", "executables", "compiles")


class Observation(TypedDict):
    hits: int
    passes: int
    """Those of its loop, whether or not they reached it."""
    samples: list[Sample]
    holders: list[Holder]
    retained_bytes: int | None
    copied: bool | None
    escaped: Literal["checker", "alive", "no"] | None
    """How a tracer was seen to outlive its trace, if that could be told."""
    problem: str | None
    loop_ended: bool
    """Whether its loop had come to an end of its own, and had not started again."""
    was_left: bool
    """Whether watching ended while the loop went on."""


def longest_life(samples: Sequence[Sample]) -> list[Sample]:
    """The samples of one container, where each run of the loop starts a new one."""
    lives = [list(samples[:1])]
    for before, after in zip(samples, samples[1:]):
        emptied = (after.arrays or 0) < (before.arrays or 0)
        renewed = after.containers != before.containers and after.arrays == before.arrays
        if after.runs != before.runs and (emptied or renewed):
            lives.append([])
        # Later runs are sampled too thinly to tell one from the next.
        if len(lives) > 1 and after.runs >= RUNS_TOLD_APART:
            break
        lives[-1].append(after)
    return max(lives, key=lambda life: life[-1].passes - life[0].passes if life else 0)


def points(samples: Sequence[Sample], name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    known = [sample for sample in samples if getattr(sample, name) is not None]
    return tuple(s.passes for s in known), tuple(getattr(s, name) for s in known)


def grows(x: Sequence[float], counts: Sequence[int]) -> bool:
    if not x:
        return False
    went, gains = course.of_counts(x, counts)
    is_kept = 2 * counts[-1] > went["most"]
    return gains >= REPEATED - 1 and is_kept and course.outcome(went, x[-1]) == "gaining"


def growing(samples: Sequence[Sample]) -> list[str]:
    """The counts that grow after the warm-up, if there are enough samples to tell."""
    names = _COUNTS if len(samples) >= FEWEST_PASSES else ()
    return [name for name in names if grows(*points(samples[WARM_UP - 1 :], name))]
