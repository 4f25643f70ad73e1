"""What the text formats share: places, verdicts, the closing line and colour."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from jaxlint.findings import Finding, Related, Verification, format_bytes, plural

_STYLES = {"bold": "1", "red": "1;31", "green": "1;32", "yellow": "1;33", "blue": "1;34"}
_VERDICT_STYLES = {"refuted": "green", "unverified": "yellow"}


@dataclass(frozen=True)
class Paint:
    enabled: bool

    def __call__(self, style: str, text: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.enabled else text


def printable(text: str) -> str:
    """Text from a linted file, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() or c == "\t" else "\ufffd" for c in text)


def place(where: Finding | Related) -> str:
    cell = f"cell {where.cell}:" if where.cell else ""
    return f"{printable(where.path)}:{cell}{where.line}:{where.column}"


def verdict(result: Verification, paint: Paint) -> str:
    label = paint(_VERDICT_STYLES.get(result.verdict, "red"), f"{result.verdict}:")
    said = [text for text in (_figures(result), result.reason) if text]
    run = [plural(result.iterations, "iteration")] if result.iterations else []
    run += [result.device, f"jax {result.jax}"] if result.device else []
    details = f" ({', '.join(run)})" if run and result.verdict != "unverified" else ""
    return f"{label} {printable('; '.join(said))}{details}"


def _figures(result: Verification) -> str:
    if result.verdict == "retains" and result.retained_bytes is not None:
        copies = {True: ", and this JAX also copies it", False: ", which this JAX does not copy"}
        return format_bytes(result.retained_bytes) + (
            copies[result.copied] if result.copied is not None else ""
        )
    if result.verdict not in ("leaks", "recompiles"):
        return ""
    rates, figures = result.per_iteration, []
    if rates.compiles:
        figures.append(plural(_rounded(rates.compiles), "compile"))
    if rates.executables:
        figures.append(f"+{plural(_rounded(rates.executables), 'executable')}")
    if rates.arrays:
        size = format_bytes(rates.array_bytes or 0)
        figures.append(f"+{plural(_rounded(rates.arrays), 'array')} ({size})")
    process = [
        f"{'+' if rate >= 0 else ''}{format_bytes(rate)} of {where} memory"
        for where, rate in (("host", rates.host_bytes), ("device", rates.device_bytes))
        if rate is not None
    ]
    whole = f"; whole process {', '.join(process)}" if process else ""
    return f"{', '.join(figures)} per iteration{whole}"


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")


def closing_line(findings: Sequence[Finding], files: int, opt_in: int) -> str:
    count = plural(len(findings), "finding") if findings else "no findings"
    verdicts = Counter(f.verification.verdict for f in findings if f.verification)
    if verdicts:
        count += f" ({', '.join(f'{n} {name}' for name, n in sorted(verdicts.items()))})"
    more = f" --extend-select JXL9 would show {opt_in} more." if opt_in else ""
    return f"Checked {plural(files, 'file')}: {count}.{more}"
