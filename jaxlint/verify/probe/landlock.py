"""Have Linux refuse writes outside the scratch directory, whether Python or native code asks."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE = 1 << 1
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
_REPARENT = 1 << 13
_TRUNCATE = 1 << 14
_FIRST_WITH_TRUNCATE = 3


def _version() -> int:
    if sys.platform != "linux":
        return 0
    return int(_call(_CREATE_RULESET, None, 0, _ASK_VERSION))


def _call(number: int, *args: object) -> int:
    words = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    return int(ctypes.CDLL(None).syscall(ctypes.c_long(number), *words))


def is_available() -> bool:
    """The first version would forbid renames between directories, in the scratch directory too."""
    return _version() >= 2


def restrict(writable: Iterable[str]) -> bool:
    """Restrict this thread and those it starts, and say whether that worked."""
    if not is_available():
        return False
    rights = _WRITE_FILE | _REMOVE_AND_MAKE | _REPARENT
    rights |= _TRUNCATE if _version() >= _FIRST_WITH_TRUNCATE else 0
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if ruleset < 0:
        return False
    try:
        for folder in filter(os.path.isdir, writable):
            descriptor = os.open(folder, os.O_PATH)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
        ctypes.CDLL(None).prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        return _call(_RESTRICT_SELF, ruleset, 0) == 0
    finally:
        os.close(ruleset)
