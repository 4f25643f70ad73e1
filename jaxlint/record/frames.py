"""Read the frames of a running program, and write to none.

Before Python 3.13, `f_locals` copies a function's variables into the dict that `locals()` gave the
job. That changes what the job sees, and keeps each value alive. So it is never read there.
"""

from __future__ import annotations

import ctypes
import gc
import inspect
import sys
import threading
import types
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_CODE_SLOT, _FIRST_VARIABLE = 4, 9
"""In Python 3.11's `_PyInterpreterFrame`, counted in 64-bit words."""
_WORDS, _OBJECTS = ctypes.POINTER(ctypes.c_uint64), ctypes.POINTER(ctypes.py_object)


def running() -> dict[int, types.FrameType]:
    """The innermost frame of each thread. Without the GIL, another's changes as it is read."""
    if getattr(sys, "_is_gil_enabled", lambda: True)():
        return sys._current_frames()
    return {threading.get_ident(): sys._getframe(1)}


def variables(frame: types.FrameType) -> dict[str, Any]:
    """A function's locals, or a module's globals."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return frame.f_globals
    if sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    if sys.version_info >= (3, 12):
        return dict(_asked_for(frame))
    if sys.version_info >= (3, 11):
        return dict(_in_slots(frame))
    skipped = (frame.f_back, code, frame.f_builtins, frame.f_globals)
    values = [v for v in gc.get_referents(frame) if not any(v is s for s in skipped)]
    return {f"<local {number}>": value for number, value in enumerate(values)}


def of_library(frame: types.FrameType) -> dict[str, Any]:
    """The locals of one of JAX's own frames, by name on any Python. It is about to return."""
    return variables(frame) if sys.version_info >= (3, 11) else frame.f_locals


def _names(code: types.CodeType) -> list[str]:
    return list(dict.fromkeys((*code.co_varnames, *code.co_cellvars, *code.co_freevars)))


def _asked_for(frame: types.FrameType) -> Iterator[tuple[str, Any]]:
    get = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 3)(("PyFrame_GetVar", ctypes.pythonapi))
    for name in _names(frame.f_code):
        with suppress(NameError):
            yield name, get(frame, name)


def _in_slots(frame: types.FrameType) -> Iterator[tuple[str, Any]]:
    """Python 3.11 has no call for it. Each read follows the frame's pointer anew, under the GIL."""
    code, address = frame.f_code, id(frame) + object.__basicsize__ + ctypes.sizeof(_WORDS)
    if _WORDS.from_address(address)[_CODE_SLOT] != id(code):
        return
    slots = _OBJECTS.from_address(address)
    for number, name in enumerate(_names(code), _FIRST_VARIABLE):
        with suppress(ValueError):
            value = slots[number]
            is_cell = type(value) is types.CellType and name in code.co_cellvars + code.co_freevars
            yield name, value.cell_contents if is_cell else value
