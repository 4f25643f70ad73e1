"""A report for a notebook: small tables and a plot, readable on a light page and a dark one."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from typing import Protocol

from jaxlint.findings import Finding, Holder, Profile, format_bytes
from jaxlint.report import profile as account
from jaxlint.report import words

_MOST_ROWS = 5
_COLOURS = {"error": "#e5484d", "warning": "#d9822b", "note": "#4c8dff"}
_GREY = "#848d97"
_WIDTH, _HEIGHT, _MARGIN = 300, 70, 20
_CELL = 'style="text-align: left; vertical-align: top; padding: 2px 10px"'


class Printer(Protocol):
    """IPython's, for plain text."""

    def text(self, text: str) -> None: ...


def _text(text: object) -> str:
    return escape(words.printable(str(text)))


def _code(text: str) -> str:
    return f"<code>{_text(text)}</code>"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""
    body = "".join(f"<tr>{''.join(f'<td {_CELL}>{c}</td>' for c in row)}</tr>" for row in rows)
    head = "".join(f"<th {_CELL}>{name}</th>" for name in heads)
    style = 'style="margin: 0 0 8px; table-layout: auto"'
    return body and f"<table {style}><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _whole(parts: Iterable[str], lines: Iterable[str]) -> str:
    """The classes keep MathJax off the user's dollar signs."""
    body = "".join([*parts, *(f"<div>{_text(line)}</div>" for line in lines)])
    return f'<div class="jaxlint tex2jax_ignore mathjax_ignore">{body}</div>'


def report(findings: Sequence[Finding], profile: Profile | None, lines: Sequence[str]) -> str:
    parts = [_table(("Finding", "Where", "What happens"), map(_finding, findings))]
    if profile:
        rows = (
            (
                _code(words.function(one.name)),
                _text(words.line(one) if one.path else ""),
                f"{one.compiles:,}",
                f"{one.compile_seconds:.1f}",
                "<br>".join(_text(words.cause(c) + account.see(c.related)) for c in one.causes[:2]),
            )
            for one in profile.functions[:_MOST_ROWS]
        )
        parts.append(_table(("Compiled again", "Where", "Compiles", "Seconds", "Cause"), rows))
        parts += [_holders(account.worth_showing(profile.holders)[:_MOST_ROWS]), _plot(profile)]
        lines = [next(account.lines(profile)), *account.blind_spots(profile), *lines]
    return _whole(parts, lines)


def holders(found: Sequence[Holder], lines: Sequence[str]) -> str:
    return _whole([_holders(found)], lines)


def _finding(finding: Finding) -> tuple[str, str, str]:
    lines = [f"<b>{_text(finding.problem)}</b>"]
    if result := finding.verification:
        told = (" ".join(pair) for pair in words.explanations(result))
        lines += map(_text, (words.verdict(result, words.Paint(False)), *told))
    lines += (_text(f"{words.line(one)}: {one.message}") for one in finding.related)
    lines.append(_text(f"help: {finding.advice}"))
    label = f'<b style="color: {_COLOURS[finding.severity]}">{finding.severity}</b>'
    return f"{finding.code}<br>{label}", _text(words.line(finding)), "<br>".join(lines)


def _holders(found: Sequence[Holder]) -> str:
    rows = (
        (
            _code(one.chain),
            f"{one.arrays:,}" + " (NumPy)" * one.is_numpy,
            format_bytes(one.bytes),
            "<br>".join(_text(f"{words.line(at)}: {at.message}") for at in one.related[:1]),
        )
        for one in found
    )
    return _table(("Held by", "Arrays", "Size", ""), rows)


def _plot(profile: Profile) -> str:
    """As an image, since Jupyter takes an inline drawing out of a notebook that is not trusted."""
    line = profile.timeline
    most = max(size or 0 for size in line.array_bytes)
    panels = (
        (f"Live arrays, up to {format_bytes(most)}", line.array_bytes, _COLOURS["error"]),
        (f"Compiles, {profile.compiles:,} in all", line.compiles, _COLOURS["warning"]),
    )
    drawn = "".join(_panel(n, line.seconds, *panel) for n, panel in enumerate(panels))
    size = f'width="{2 * (_WIDTH + _MARGIN)}" height="{_HEIGHT + 2 * _MARGIN}"'
    font = f'font-family="sans-serif" font-size="12" fill="{_GREY}"'
    picture = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{drawn}</svg>'
    data = base64.b64encode(picture.encode()).decode()
    said = "; ".join(title for title, *_ in panels)
    return f'<div><img alt="{said}" src="data:image/svg+xml;base64,{data}"></div>'


def _panel(
    number: int, seconds: Sequence[float], title: str, values: Sequence[int | None], colour: str
) -> str:
    heights, floor = [value or 0 for value in values], _MARGIN + _HEIGHT
    across, up = _WIDTH / (seconds[-1] or 1), _HEIGHT / (max(heights) or 1)
    pairs = zip(seconds, heights, strict=True)
    points = " ".join(f"{x * across:.1f},{floor - y * up:.1f}" for x, y in pairs)
    return (
        f'<g transform="translate({2 + number * (_WIDTH + _MARGIN)})">'
        f'<text y="12">{title}</text><text y="{floor + 15}">0</text>'
        f'<text x="{_WIDTH}" y="{floor + 15}" text-anchor="end">{seconds[-1]:.2f} s</text>'
        f'<path d="M0 {_MARGIN}V{floor}H{_WIDTH}" fill="none" stroke="{_GREY}"/>'
        f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/></g>'
    )
