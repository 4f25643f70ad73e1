"""The ways in which a run or a file can fail."""

import re
from collections.abc import Iterable


class UsageError(ValueError):
    """A wrong flag, setting, path or environment. It ends the run."""


class SourceError(Exception):
    """A file that cannot be analysed. It becomes JXL001, and the run goes on."""

    is_passing = False
    """Whether another run might not have it, so that no result with it may be cached."""

    def __init__(self, cause: str, line: int = 1, column: int = 1, cell: int | None = None) -> None:
        super().__init__(cause, line, column, cell)
        self.cause = cause
        self.line = max(line, 1)
        self.column = max(column, 1)
        self.cell = cell


class InternalError(SourceError):
    """jaxlint itself failed on a file."""

    is_passing = True

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"internal error, please report it: {error!r}")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def merge_conflict(text: str) -> SourceError | None:
    """The likely cause, for a text that does not parse."""
    if marker := re.search(r"(?m)^(<{7}|>{7}) ", text):
        return SourceError("it has merge conflict markers", text.count("\n", 0, marker.start()) + 1)
    return None
