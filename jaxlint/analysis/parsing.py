"""Parse text with libcst, behind a guard against input that would crash it."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from jaxlint.errors import SourceError

if TYPE_CHECKING:
    import libcst

TOO_DEEP = "the code is nested too deeply"
_RECURSION_LIMIT = 20_000
_USUAL_RECURSION_LIMIT = 1_000


@contextmanager
def recursion_limit(limit: int = _RECURSION_LIMIT) -> Iterator[None]:
    previous = sys.getrecursionlimit()
    sys.setrecursionlimit(limit)
    try:
        yield
    finally:
        sys.setrecursionlimit(previous)


def check_syntax(text: str) -> None:
    """Raise `SourceError` unless `text` is Python, of this version or a newer one."""
    if _cpython_objection(text) is not None:
        parse(text)


def parse(text: str) -> libcst.Module:
    objection = _cpython_objection(text)
    import libcst

    try:
        return libcst.parse_module(text)
    except libcst.ParserSyntaxError as error:
        cause = f"libcst cannot parse this: {error.message}"
        raise objection or SourceError(cause, error.raw_line, error.raw_column + 1) from None
    except libcst.CSTValidationError as error:
        raise objection or SourceError(f"libcst cannot parse this: {error}") from None


def _cpython_objection(text: str) -> SourceError | None:
    """CPython's syntax error, which libcst may overrule since it knows newer grammars.

    Nesting that CPython refuses can segfault libcst, so that raises at once.
    """
    try:
        # On Python 3.11 the depth that `ast` accepts follows the recursion limit.
        with warnings.catch_warnings(), recursion_limit(_USUAL_RECURSION_LIMIT):
            warnings.simplefilter("ignore")
            ast.parse(text)
    except (RecursionError, MemoryError):
        raise SourceError(TOO_DEEP) from None
    except ValueError as error:
        raise SourceError(str(error)) from None
    except SyntaxError as error:
        if error.msg.startswith("too many"):
            raise SourceError(TOO_DEEP, error.lineno or 1) from None
        return SourceError(f"syntax error: {error.msg}", error.lineno or 1, error.offset or 1)
    return None
