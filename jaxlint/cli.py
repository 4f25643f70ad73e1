"""The command line."""

from __future__ import annotations

import argparse
import io
import math
import os
import sys
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxlint import __version__, catalogue
from jaxlint.errors import UsageError

if TYPE_CHECKING:
    from jaxlint.linter import Result

_DEFAULT_TIMEOUT = 120.0
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except UsageError as error:
        print(f"jaxlint: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception:
        traceback.print_exc()
        print("jaxlint: internal error; please report it with the lines above", file=sys.stderr)
        return 2
    return status


def _commas(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds")
    return seconds


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jaxlint",
        usage="%(prog)s [OPTIONS] [PATH ...]\n       %(prog)s --verify PATH ... [-- ARGS]",
        description="Find JAX code that leaks memory or recompiles.",
        epilog="Exit status: 0 nothing to report, 1 findings, 2 wrong usage or an internal error.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files or directories (default: .); - for stdin")
    add("--version", action="version", version=f"jaxlint {__version__}")
    add("--explain", metavar="CODE", help="show a rule's page")
    add("--output-format", choices=("full", "concise", "json"), default="full")
    add("--stdin-filename", metavar="PATH", help="the path to assume for standard input")
    add = parser.add_argument_group("choosing rules and files").add_argument
    for flag, metavar, text in (
        ("--select", "CODES", "run only these rules (codes or prefixes, with commas)"),
        ("--extend-select", "CODES", "also run these rules; JXL9 gives the opt-in ones"),
        ("--ignore", "CODES", "do not run these rules"),
        ("--exclude", "PATTERNS", "skip these files and directories"),
    ):
        add(flag, type=_commas, action="extend", metavar=metavar, help=text)
    add("--force-exclude", action="store_true", help="skip excluded files even when they are named")
    add = parser.add_argument_group("verifying, which runs your code").add_argument
    add("--verify", action="store_true", help="run each flagged script, with ARGS, and measure it")
    add("--device", choices=("cpu", "gpu", "tpu"), help="run on this device (default: JAX's)")
    add(
        "--verify-timeout",
        type=_seconds,
        metavar="SECONDS",
        help=f"the longest that one script may run (default: {_DEFAULT_TIMEOUT:g})",
    )
    return parser


def _parse(argv: list[str]) -> argparse.Namespace:
    split = argv.index("--") if "--" in argv else len(argv)
    options = _parser().parse_intermixed_args(argv[:split])
    options.script_arguments = argv[split + 1 :] if options.verify else []
    if not options.verify:
        options.paths += argv[split + 1 :]
        for flag, value in (
            ("--device", options.device),
            ("--verify-timeout", options.verify_timeout),
        ):
            if value is not None:
                raise UsageError(f"{flag} needs --verify")
    elif not options.paths and options.stdin_filename is None:
        raise UsageError("--verify runs code, so name the script or directory to run")
    if options.stdin_filename is not None and not options.paths:
        options.paths = ["-"]
    if options.stdin_filename is not None and "-" not in options.paths:
        raise UsageError("--stdin-filename needs - among the paths")
    return options


def _run(argv: list[str]) -> int:
    options = _parse(argv)
    if options.explain is not None:
        sys.stdout.write(catalogue.explain(options.explain))
        return 0
    result = _lint(options)
    if options.verify:
        from jaxlint.verify import Options, verify

        timeout = options.verify_timeout or _DEFAULT_TIMEOUT
        result.findings = verify(result, Options(options.script_arguments, options.device, timeout))
    _print(result, options.output_format, options.verify)
    if result.crashed:
        return 2
    return int(any(finding.fails for finding in result.findings))


def _lint(options: argparse.Namespace) -> Result:
    from jaxlint import linter
    from jaxlint.config import Configuration, Overrides

    overrides = Overrides(
        options.select,
        options.extend_select or (),
        options.ignore or (),
        options.exclude,
        options.force_exclude,
    )
    paths: list[str] = options.paths or ["."]
    texts: dict[str, str | bytes] = {}
    if "-" in paths:
        name = options.stdin_filename or "-"
        texts[name] = sys.stdin.buffer.read()
        paths = [name if path == "-" else path for path in paths]
    return linter.lint_files(paths, Configuration(overrides), texts)


def _print(result: Result, output_format: str, verified: bool) -> None:
    from jaxlint.report import concise, full, json, words

    colour = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    paint = words.Paint(colour)
    closing = words.closing_line(result.findings, len(result.files), result.opt_in)
    if verified and not result.findings:
        closing += " With nothing to verify, nothing was run."
    if output_format == "json":
        sys.stdout.write(json.render(result.findings))
        print(closing, file=sys.stderr)
        return
    for finding in result.findings:
        if output_format == "concise":
            sys.stdout.write(concise.render(finding, paint))
        else:
            source = result.sources.get(os.path.abspath(finding.path))
            sys.stdout.write(full.render(finding, source, paint))
    print(closing)
