"""Let `multiprocessing` and `np.memmap` work under the guard, by other means than their own."""

from __future__ import annotations

import ctypes
import mmap
import os
import time
import types
from collections.abc import Callable
from typing import Any

_LARGE_FILE = 16 << 20
_BEGAN = time.time()


def adaptations(needs_semaphores: bool) -> dict[str, Callable[[Any], None]]:
    """What to do to each module once it has been imported."""
    return {
        "multiprocessing.resource_tracker": _track_nothing,
        "multiprocessing.context": _fork_by_default,
        "numpy": _map_without_copying,
        **({"multiprocessing.synchronize": _lock_without_files} if needs_semaphores else {}),
    }


def _track_nothing(tracker: Any) -> None:
    """Shared memory would start a process to clean up after it, which the guard refuses."""
    tracker.ensure_running = tracker.register = tracker.unregister = lambda *_: None


def _fork_by_default(context: Any) -> None:
    """From Python 3.14 the default is a new interpreter, which would not have the guard."""
    if context._default_context._default_context.get_start_method() == "forkserver":
        context._default_context._default_context = context._concrete_contexts["fork"]


def _map_without_copying(numpy: Any) -> None:
    """It opens for writing by default, for which an overlay would copy a whole dataset."""
    new = numpy.memmap.__new__

    def mapped(
        kind: type, filename: Any, dtype: Any = "B", mode: str = "r+", *a: Any, **k: Any
    ) -> Any:
        is_path = isinstance(filename, (str, bytes, os.PathLike))
        status = os.stat(filename) if is_path and mode in ("r+", "readwrite") else None
        is_dataset = status and status.st_size > _LARGE_FILE and status.st_mtime < _BEGAN
        return new(kind, filename, dtype, "c" if is_dataset else mode, *a, **k)

    numpy.memmap.__new__ = staticmethod(mapped)


def _lock_without_files(synchronize: Any) -> None:
    """A named semaphore is a file in /dev/shm. Forks can as well share one in mapped memory."""
    rebuild, pages = synchronize._multiprocessing.SemLock._rebuild, []

    def semaphore(kind: int, value: int, most: int, *_: object) -> Any:
        pages.append(mmap.mmap(-1, mmap.PAGESIZE))
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages[-1]))
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
        return rebuild(address, kind, most, None)

    synchronize._multiprocessing = types.SimpleNamespace(SemLock=semaphore)
