"""What goes to standard error while code runs: notes, the command's output, and a bar."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

from jaxlint.report.words import printable

_WIDTH = 20
_ERASE = "\r\x1b[K"
_FREE_BYTES = 16 << 20
_BYTES_PER_SECOND = 1 << 20
"""Output beyond these allowances is a flood, and is dropped."""


class Progress:
    def __init__(self) -> None:
        self.fraction = 0.0
        self.label = ""
        self.is_shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._drawn = False
        self._mid_line = False
        self._passed_on = 0
        self._flooded = False
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def say(self, note: str) -> None:
        self.erase()
        print("\n" * self._mid_line + printable(note), file=sys.stderr, flush=True)
        self._mid_line = False

    def begin(self, label: str) -> None:
        """Name what runs next: on the bar, or where there is none, on a line."""
        self.label = label
        if not self.is_shown:
            self.say(label)

    def draw(self) -> None:
        # The command may be drawing a bar of its own.
        if self.is_shown and not self._mid_line:
            filled = round(_WIDTH * min(self.fraction, 1))
            line = f"[{'#' * filled:-<{_WIDTH}}] {self.seconds:.0f} s  {printable(self.label)}"
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(_ERASE + line[: columns - 1], end="", file=sys.stderr, flush=True)
            self._drawn = True

    def erase(self) -> None:
        if self._drawn:
            print(_ERASE, end="", file=sys.stderr, flush=True)
            self._drawn = False

    def pass_on(self, output: bytes) -> None:
        if self._passed_on > _FREE_BYTES + _BYTES_PER_SECOND * self.seconds:
            if not self._flooded:
                self._flooded = True
                self.say("The command floods its output, so some of that is left out.")
        elif output:
            self.erase()
            self._passed_on += len(output)
            self._mid_line = not output.endswith(b"\n")
            with suppress(OSError):
                sys.stderr.buffer.write(output)
                sys.stderr.buffer.flush()
