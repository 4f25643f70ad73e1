"""Tell the user's own lines from those of Python, its libraries and the probe."""

from __future__ import annotations

import dis
import functools
import os
import types
from collections.abc import Iterable

from .protocol import Line

_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_NOT_THEIRS = (os.path.dirname(os.__file__) + os.sep, os.path.dirname(__file__) + os.sep)
_LIBRARIES = (f"{os.sep}jax{os.sep}_src{os.sep}", f"{os.sep}jaxlib{os.sep}")


@functools.cache
def own_file(filename: str) -> str | None:
    """The absolute path of a file, if the user wrote it."""
    path = os.path.abspath(filename)
    foreign = path.startswith(_NOT_THEIRS) or any(p in path for p in (*_INSTALLED, *_LIBRARIES))
    return None if foreign or not path.endswith(".py") or not os.path.isfile(path) else path


@functools.lru_cache(maxsize=4096)
def _line_at(code: types.CodeType, offset: int) -> int:
    line = code.co_firstlineno
    for start, number in dis.findlinestarts(code):
        if start > offset:
            break
        line = number or line
    return line


def innermost(codes: Iterable[types.CodeType], offsets: Iterable[int]) -> Line | None:
    for code, offset in zip(codes, offsets):
        if path := own_file(code.co_filename):
            return path, _line_at(code, offset)
    return None
