"""Standard input for a program that nobody is typing at."""

from __future__ import annotations

import io
import sys


class ContinuingInput(io.TextIOBase):
    """Answers "continue" to a debugger, which takes an empty stdin for "quit"."""

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        frame = sys._getframe(1)
        if frame.f_globals.get("__name__") in ("cmd", "pdb", "bdb"):
            return "c\n"
        return ""

    def read(self, size: int | None = -1, /) -> str:
        return ""

    def fileno(self) -> int:
        return 0
