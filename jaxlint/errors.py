"""The two ways in which input can be bad."""

from collections.abc import Iterable


class UsageError(ValueError):
    """A wrong flag, setting, path or environment. It ends the run."""


class SourceError(Exception):
    """A file that cannot be analysed. It becomes JXL001, and the run goes on."""

    def __init__(self, cause: str, line: int = 1, column: int = 1, cell: int | None = None) -> None:
        super().__init__(cause, line, column, cell)
        self.cause = cause
        self.line = max(line, 1)
        self.column = max(column, 1)
        self.cell = cell


def did_you_mean(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(word, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""
