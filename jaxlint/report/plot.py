"""`--plot`: draw a command's memory and compiles over time, and the series behind each verdict."""

import importlib.util
import math
import os
import textwrap
from collections.abc import Sequence
from typing import Any

from jaxlint.errors import UsageError
from jaxlint.findings import Finding, Profile, Verification, format_bytes
from jaxlint.report.words import Paint, place, verdict

_FORMATS = (".png", ".svg", ".pdf")
_COLOURS = {"refuted": "#1a7f37", "unverified": "#6e7781", "recompiles": "#bf5700"}
_FAULT = "#cf222e"
_PANEL_INCHES = (5.2, 3.2)
_MIB = 1 << 20
_MOST_PIXELS = 30_000


def require(path: str) -> None:
    """Fail before the run, and not after it, if the picture could not be written."""
    if not path.lower().endswith(_FORMATS):
        raise UsageError(f"--plot {path}: the name must end in {', '.join(_FORMATS)}")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise UsageError(f"--plot {path}: there is no such directory")
    if importlib.util.find_spec("matplotlib") is None:
        raise UsageError("--plot needs matplotlib; install it, or the `plot` extra, beside jaxlint")


def draw(findings: Sequence[Finding], profile: Profile | None, path: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    first = 2 if profile else 0
    panels = first + len(findings)
    columns = min(max(math.ceil(math.sqrt(panels)), 1), 4)
    rows = max(math.ceil(panels / columns), 1)
    width, height = _PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows
    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}):
        figure = Figure((width, height), layout="constrained")
        if profile:
            _run(
                figure.add_subplot(rows, columns, 1), figure.add_subplot(rows, columns, 2), profile
            )
        for number, finding in enumerate(findings, first + 1):
            result = finding.verification or Verification("unverified")
            _panel(figure.add_subplot(rows, columns, number), finding, result)
        if not panels:
            figure.text(0.5, 0.5, "No findings", ha="center")
        try:
            figure.savefig(path, dpi=min(120, _MOST_PIXELS / height))
        except OSError as error:
            raise UsageError(f"--plot {path}: {error.strerror}") from None


def _run(memory: Any, compiles: Any, profile: Profile) -> None:
    line = profile.timeline
    curves = {
        "live arrays": (line.array_bytes, _FAULT),
        "host memory": (line.host_bytes, "#6e7781"),
        "JAX's device pool": (line.device_bytes, "#0969da"),
        "GPU driver": (line.driver_bytes, "#8250df"),
    }
    for label, (sizes, colour) in curves.items():
        if any(size is not None for size in sizes):
            heights = [math.nan if size is None else size / _MIB for size in sizes]
            memory.plot(line.seconds, heights, color=colour, linewidth=1.2, label=label)
    memory.legend(frameon=False)
    compiles.step(line.seconds, line.compiles, where="post", color=_COLOURS["recompiles"])
    titles = (
        f"Memory: at most {format_bytes(profile.peak_bytes or 0)} of arrays",
        f"Compiles: {profile.compiles:,} in {profile.compile_seconds:.1f} s",
    )
    for axes, title, unit in zip((memory, compiles), titles, ("MiB", "compiles"), strict=True):
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set(xlabel="seconds since JAX was imported", ylabel=unit, xlim=0, ylim=0)
        _tidy(axes)


def _tidy(axes: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _panel(axes: Any, finding: Finding, result: Verification) -> None:
    from matplotlib.ticker import MaxNLocator

    colour = _COLOURS.get(result.verdict, _FAULT)
    said = verdict(result, Paint(enabled=False))
    axes.set_title(f"{finding.code}  {place(finding)[-44:]}", loc="left", fontweight="bold")
    series = result.series
    if series is None:
        axes.set_axis_off()
        text = textwrap.fill(said, 60, max_lines=10)
        axes.text(0, 0.95, text, va="top", color=colour, transform=axes.transAxes)
        return
    axes.plot(series.x, series.y, color=colour, marker=".", markersize=4, linewidth=1.2)
    caption = textwrap.fill(said, 70, max_lines=2)
    axes.set_xlabel(f"{series.over}\n{caption}")
    name = series.name if series.name == "compiles" else f"live {series.name}"
    axes.set_ylabel(name)
    axes.set_ylim(0, max(1.1 * max(series.y), 1))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=series.over == "iterations"))
    _tidy(axes)
