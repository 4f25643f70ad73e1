"""What jaxlint and its probe tell each other, as JSON files."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypedDict

WARM_UP = 2
"""Passes to disregard: a weakly typed initial state causes one extra compile."""
ENOUGH = 5
"""Passes after warm-up that a verdict needs."""

Ending = Literal["running", "enough", "finished", "crashed", "timeout"]
Position = tuple[int, int, int, int]
"""Line, column, end line and end column as `ast` counts them: columns in UTF-8 bytes, from 0."""


class Mark(TypedDict):
    path: str
    position: Position


class Watch(TypedDict):
    measure: Literal["wrapper", "call", "container", "capture", "breakpoint"]
    site: Mark
    loop: int | None
    """An index into the plan's loops."""
    within: list[int]
    large_array_bytes: int


class Plan(TypedDict):
    script: str
    arguments: list[str]
    texts: dict[str, str]
    """The script and every file to instrument, as they were linted."""
    loops: list[Mark]
    watches: list[Watch]
    scratch: str
    report: str
    parent: int
    timeout: float


class Sample(NamedTuple):
    """The totals at one flagged site, between two passes of its loop."""

    passes: int
    runs: int
    """How often the loop has been entered."""
    compiles: int | None
    executables: int | None
    arrays: int | None
    array_bytes: int | None
    host_bytes: int | None
    device_bytes: int | None


class Observation(TypedDict):
    hits: int
    samples: list[Sample]
    retained_bytes: int | None
    copied: bool | None
    problem: str | None
    disturbed: bool
    """Whether another loop was cut short before this was measured."""


class Report(TypedDict):
    ending: Ending
    cause: str | None
    cut_short: bool
    """Whether a loop was left early, to get to the code after it."""
    device: str | None
    jax: str | None
    refused: list[str]
    observations: list[Observation]
