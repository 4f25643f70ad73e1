"""What jaxlint and a child of `--verify` tell each other, as JSON files."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypedDict

from ...diagnose.series import Observation
from ...record.schema import Record

Protection = Literal["overlay", "landlock", "python"]
"""What keeps a guarded run from the user's files, strongest first."""
Refused = tuple[str, str]
"""An action, for the report, and its object, for the terminal only."""
Position = tuple[int, int, int, int]
"""Line, column, end line and end column as `ast` counts them: columns in UTF-8 bytes, from 0."""


class Mark(TypedDict):
    path: str
    position: Position


class Loop(Mark):
    per_call: bool
    """Whether it is a function, each call of which is a pass."""


class PlannedWatch(TypedDict):
    measure: Literal[
        "wrapper",
        "call",
        "clearing",
        "container",
        "cache",
        "capture",
        "escape",
        "breakpoint",
        "loop",
    ]
    site: Mark
    loop: int | None
    """An index into the plan's loops."""
    within: list[int]
    large_array_bytes: int


class Module(TypedDict):
    path: str
    is_package: bool
    lines: list[str | None]
    """Its text, with None for each line that is cut."""


class Repair(TypedDict):
    """What may stand in for a statement that fails."""

    path: str
    first: int
    last: int
    text: str


class Snippet(TypedDict):
    """A cut-down program. In its texts, a slot's number between `«` and `»` is to be filled in."""

    main: Module
    package: str
    modules: dict[str, Module]
    set_up: str
    call: str
    """Repeated until there are enough passes."""
    slots: list[list[str]]
    """The expressions to try for each made-up value. `§` in one stands for a size."""
    repairs: list[Repair]


class Choice(NamedTuple):
    """One way to fill in a snippet."""

    options: tuple[int, ...]
    sizes: tuple[int, ...]
    repairs: tuple[int, ...] = ()
    calls: int = 0


class Plan(TypedDict):
    script: str
    arguments: list[str]
    snippet: Snippet | None
    texts: dict[str, str]
    """The script and every file to instrument, as they were linted."""
    loops: list[Loop]
    watches: list[PlannedWatch]
    scratch: str
    timeout: float
    trial_passes: int
    """For trying a fix, with values recorded: the passes to watch. Otherwise 0."""


class Failure(NamedTuple):
    """Why a script stopped."""

    summary: str
    """For the report: the error's class and its place."""
    message: str = ""
    """For the terminal only, as it may have the text of any value."""
    is_of_import: bool = False


class Report(TypedDict):
    record: Record
    failure: Failure | None
    cut_short: bool
    """Whether a loop was left early, to get to the code after it."""
    refused: list[Refused]
    observations: list[Observation]
    choices: list[Choice | None]
    """For each watch: how the snippet was filled in."""
    values: dict[str, list[float]]
    alive_bytes: int | None
    """In a trial: what was computed, and the bytes of the arrays that were alive at the end."""


REPORT = "report.json"
