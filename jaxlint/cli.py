"""The command line."""

from __future__ import annotations

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING

from jaxlint import arguments, catalogue
from jaxlint.errors import UsageError

if TYPE_CHECKING:
    from jaxlint.config import Configuration
    from jaxlint.linter import Result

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


def _run(argv: list[str]) -> int:
    options = arguments.parse(argv)
    if options.explain is not None:
        sys.stdout.write(catalogue.explain(options.explain))
        return 0
    from jaxlint.config import Configuration, Overrides
    from jaxlint.report import plot

    configuration = Configuration(
        Overrides(
            options.select,
            options.extend_select or (),
            options.ignore or (),
            options.exclude,
            options.force_exclude,
        )
    )
    if options.plot is not None:
        plot.require(options.plot)
    result = _lint(options, configuration)
    if options.verify:
        _verify(result, options, configuration)
    _print(result, options)
    if options.plot is not None:
        plot.draw(result.findings, options.plot)
    return 2 if result.failed else int(any(finding.fails for finding in result.findings))


def _lint(options: argparse.Namespace, configuration: Configuration) -> Result:
    from jaxlint import linter

    paths: list[str] = options.paths or ["."]
    texts: dict[str, str | bytes] = {}
    if "-" in paths:
        name = options.stdin_filename or "-"
        texts[name] = sys.stdin.buffer.read()
        paths = [name if path == "-" else path for path in paths]
    return linter.lint_files(paths, configuration, texts)


def _verify(result: Result, options: argparse.Namespace, configuration: Configuration) -> None:
    from jaxlint.verify import verify
    from jaxlint.verify.environment import Environment
    from jaxlint.verify.options import Options

    verifying = Options(
        Environment.find(options.python, options.device),
        options.verify_timeout or arguments.DEFAULT_TIMEOUT,
        options.script_arguments,
        options.run,
        options.verify_memory,
        options.keep_snippets,
    )
    verify(result, configuration, verifying)


def _print(result: Result, options: argparse.Namespace) -> None:
    from jaxlint.report import concise, full, json, words

    colour = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
    paint = words.Paint(colour)
    closing = words.closing_line(result.findings, len(result.files), result.opt_in)
    if options.verify and options.run is None and not result.findings:
        closing += " With nothing to verify, nothing was run."
    if options.output_format == "json":
        sys.stdout.write(json.render(result.findings, result.notes))
        print(*result.notes, closing, sep="\n", file=sys.stderr)
        return
    for finding in result.findings:
        if options.output_format == "concise":
            sys.stdout.write(concise.render(finding, paint))
        else:
            source = result.sources.get(os.path.abspath(finding.path))
            sys.stdout.write(full.render(finding, source, paint))
    print(*result.notes, closing, sep="\n")
