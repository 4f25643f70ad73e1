"""What goes to standard error while code runs: notes, and under `--verify` a bar."""

import os
import sys
from contextlib import suppress
from typing import Any

from jaxlint.report.words import printable

_BY_HAND: dict[str, Any] = {"transient": True, "auto_refresh": False, "redirect_stdout": False}


def say(note: str) -> None:
    # The log may lie on a full disk.
    with suppress(OSError):
        print(printable(note), file=sys.stderr, flush=True)


class Progress:
    def __init__(self) -> None:
        from rich import progress as bars
        from rich.console import Console

        self.fraction = 0.0
        self._label = ""
        self._is_shown = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        label = bars.TextColumn("{task.description}", markup=False)
        columns = (bars.BarColumn(20), bars.TimeElapsedColumn(), label)
        self._bar = bars.Progress(*columns, console=Console(stderr=True), **_BY_HAND)
        self._task = self._bar.add_task("", total=1)

    def say(self, note: str) -> None:
        self.erase()
        say(note)

    def begin(self, label: str) -> None:
        """Name what runs next: on the bar, or where there is none, on a line."""
        self._label = printable(label)
        if not self._is_shown:
            self.say(label)

    def draw(self) -> None:
        if self._is_shown:
            self._bar.update(self._task, completed=self.fraction, description=self._label)
            self._bar.start()
            self._bar.refresh()

    def erase(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
