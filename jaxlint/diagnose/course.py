"""Whether something was still going on at the end. Only ratios count, so the pace does not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ..record import schema
from ..record.schema import Course

Outcome = Literal["gaining", "stopped", "bounded"]


def lasts(began: float, last: float, pause: float, end: float) -> bool:
    """Whether the end came within its usual pause, or while the program wound up."""
    return end - last <= max(1.5 * pause, (last - began) / 4)


def outcome(course: Course, end: float) -> Outcome:
    """It is bounded if old ones go as new ones come, or if new ones are no longer kept."""
    gains = course["began"], course["gained"], course["pause"]
    if 2 * course["released"] >= course["most"] or not lasts(*gains, course["made"]):
        return "bounded"
    return "gaining" if lasts(*gains, end) else "stopped"


def of_counts(x: Sequence[float], counts: Sequence[int]) -> tuple[Course, int]:
    """The course of a count that was read after each new one, and how often it gained."""
    course, gains, let_go = schema.new_course(x[0]), 0, 0
    for moment, before, count in zip(x, [counts[0], *counts], counts):
        course["released"], course["made"] = max(course["released"], let_go), moment
        let_go = max(let_go, before - count)
        gains += schema.advance(course, moment, count)
    return course, gains
