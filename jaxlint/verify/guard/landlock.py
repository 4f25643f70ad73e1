"""Have Linux refuse writes outside the scratch directory, whether Python or native code asks."""

from __future__ import annotations

import ctypes
import errno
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
    """Before Linux 6.2, it lets any file be truncated."""
    return _version() >= _FIRST_WITH_TRUNCATE


def restrict(writable: Iterable[str]) -> None:
    """Keep this thread and those it starts to these directories and files, or raise `OSError`."""
    unavailable = OSError(errno.ENOSYS, "Landlock is not available")
    if not is_available():
        raise unavailable
    rights = _WRITE_FILE | _REMOVE_AND_MAKE | _REPARENT | _TRUNCATE
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if ruleset < 0:
        raise unavailable
    try:
        for path in filter(os.path.exists, writable):
            descriptor = os.open(path, os.O_PATH)
            given = rights if os.path.isdir(path) else rights & (_WRITE_FILE | _TRUNCATE)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", given, descriptor), 0)
            os.close(descriptor)
        ctypes.CDLL(None).prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        if _call(_RESTRICT_SELF, ruleset, 0):
            raise unavailable
    finally:
        os.close(ruleset)
