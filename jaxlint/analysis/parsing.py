"""Parse text with libcst, behind a guard against input that would crash it."""

from __future__ import annotations

import ast
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from jaxlint.analysis import limits
from jaxlint.errors import SourceError

if TYPE_CHECKING:
    import libcst

_RECURSION_LIMIT = 20_000
_PATCHING = threading.Lock()
_MERGE_MARKER = re.compile(r"(?m)^(<{7}|>{7}) ")
_PYTHON_2 = re.compile(r"Missing parentheses in call|multiple exception types|leading zeros")


@contextmanager
def recursion_limit() -> Iterator[None]:
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(max(_RECURSION_LIMIT, previous))
    try:
        yield
    finally:
        sys.setrecursionlimit(previous)


def check_syntax(text: str) -> None:
    """Raise `SourceError` unless `text` is Python, of this version or a newer one."""
    limits.check(text, strings_chain=False)
    if _cpython_objection(text) is not None:
        parse(text)


def parse(text: str) -> libcst.Module:
    limits.check(text)
    import libcst

    try:
        with _unvalidated(libcst.CSTNode):
            return libcst.parse_module(text)
    except libcst.ParserSyntaxError as error:
        ours = SourceError(
            f"libcst cannot parse this: {error.message}", error.raw_line, error.raw_column + 1
        )
    except (libcst.CSTValidationError, SyntaxError, ValueError, RecursionError) as error:
        ours = SourceError(f"libcst cannot parse this: {error}")
    raise _cpython_objection(text) or ours


@contextmanager
def _unvalidated(node: Any) -> Iterator[None]:
    """libcst checks each node that it parses as if it were built by hand, which is slow."""
    with _PATCHING:
        checks, node.__post_init__ = node.__post_init__, tuple
        try:
            yield
        finally:
            node.__post_init__ = checks


def _cpython_objection(text: str) -> SourceError | None:
    """CPython's syntax error, which is better worded than libcst's, but knows one grammar only."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(text)
    except (RecursionError, MemoryError):
        return SourceError(limits.TOO_DEEP)
    except ValueError as error:
        return SourceError(str(error))
    except SyntaxError as error:
        if marker := _MERGE_MARKER.search(text):
            return SourceError(
                "it has merge conflict markers", text.count("\n", 0, marker.start()) + 1
            )
        era = ", as in Python 2" if _PYTHON_2.search(error.msg) else ""
        return SourceError(f"syntax error{era}: {error.msg}", error.lineno or 1, error.offset or 1)
    return None
