"""Read JAX's own counters. Nothing here imports JAX or starts a backend before the program has."""

from __future__ import annotations

import functools
import importlib
import os
import sys
import time
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .places import Position
from .schema import Sample, Signal

Counts = tuple["int | None", "int | None", "int | None", "int | None"]
"""Compiles, executables, arrays and their bytes."""

FAILURES: Counter[Signal] = Counter()
"""How often each reading has failed in this process. Most of them are private to JAX."""


@contextmanager
def reading(signal: Signal) -> Iterator[None]:
    """A reading that fails disturbs neither the job nor other readings, and is not forgotten."""
    try:
        yield
    except Exception:
        FAILURES[signal] += 1


def jax() -> Any:
    return sys.modules["jax"]


def has_jax() -> bool:
    return hasattr(sys.modules.get("jax"), "numpy") and hasattr(jax(), "Array")


def _backends() -> dict[str, Any]:
    """Those that have started. A process with an accelerator has the CPU's too."""
    with reading("arrays"):
        bridge = sys.modules["jax._src.xla_bridge"]
        return {} if bridge._backend_lock.locked() else dict(bridge._backends)
    return {}


def has_backend() -> bool:
    """Whether the program has started a backend, so that asking about one is harmless."""
    return has_jax() and bool(_backends())


def live_arrays() -> list[weakref.ref[Any]] | None:
    """The oldest first. JAX's own list would keep each alive, on what may be a full device."""
    with reading("arrays"):
        each = (list(map(weakref.ref, one.live_arrays())) for one in _backends().values())
        return [reference for some in each for reference in some][::-1]
    return None


def executables() -> list[Any] | None:
    with reading("executables"):
        return [made for one in _backends().values() for made in one.live_executables()]
    return None


def made_on(stack: Any) -> list[Position]:
    """The positions in the `traceback` of an array or an executable, innermost first."""
    return [] if stack is None else list(zip(*stack.raw_frames()))


def executables_made_in(filename: str) -> int | None:
    """How many live executables were compiled under a frame of that file."""
    with reading("executables"):
        stacks = [made_on(one.traceback) for one in executables()]  # type: ignore[union-attr]
        return sum(any(code.co_filename == filename for code, _ in stack) for stack in stacks)
    return None


def is_array(value: object) -> bool:
    # `isinstance` would ask a lazy proxy for its `__class__`, and so run the user's code.
    return issubclass(type(value), jax().Array) and not is_tracer(value)


def is_tracer(value: object) -> bool:
    return issubclass(type(value), jax().core.Tracer)


def is_jitted(value: object) -> bool:
    return type(value).__name__ in ("PjitFunction", "PmapFunction")


def size(array: Any) -> int:
    try:
        return 0 if array is None or array.is_deleted() else int(array.nbytes)
    except (NotImplementedError, RuntimeError):
        return 0


@functools.cache
def _host_memory() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 1e30


def allocated(array: Any) -> int:
    """An array whose allocation has failed still says how large it was to be."""
    wanted = size(array)
    return 0 if wanted > _host_memory() and not _statistics() else wanted


def sample(counts: Counts) -> Sample:
    return Sample(time.monotonic(), *counts, host_bytes(), *_pool(), *_driver())


def host_bytes() -> int | None:
    with suppress(OSError), open("/proc/self/statm", "rb", buffering=0) as stream:
        return int(stream.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return None


def _statistics() -> list[dict[str, int]]:
    """A CPU reports none."""
    with reading("device memory"):
        stats = [device.memory_stats() for device in jax().local_devices()] if has_backend() else []
        return [one for one in stats if one and "bytes_in_use" in one]
    return []


def _pool() -> tuple[int | None, int | None]:
    known = _statistics()
    left = [one["bytes_limit"] - one["bytes_in_use"] for one in known if one.get("bytes_limit")]
    return sum(one["bytes_in_use"] for one in known) if known else None, min(left, default=None)


def peak_of_pool() -> int:
    return sum(one.get("peak_bytes_in_use", 0) for one in _statistics())


@functools.cache
def _nvml() -> Any:
    """NVIDIA's library, where the `gpu` extra is installed beside a JAX that uses CUDA."""
    with suppress(Exception):
        nvml = importlib.import_module("pynvml")
        nvml.nvmlInit()
        return nvml
    return None


def _driver() -> tuple[int | None, int | None]:
    """In a container the driver may know the process by another number, and then gives none."""
    if not has_jax() or "cuda" not in _backends() or not (nvml := _nvml()):
        return None, None
    used, free = [], []
    with suppress(Exception):
        for number in range(nvml.nvmlDeviceGetCount()):
            # It counts cards that this process may not open, and has no free figure under MIG.
            with suppress(Exception):
                card = nvml.nvmlDeviceGetHandleByIndex(number)
                for process in nvml.nvmlDeviceGetComputeRunningProcesses(card):
                    if process.pid == os.getpid() and process.usedGpuMemory is not None:
                        used.append(process.usedGpuMemory)
                        free.append(nvml.nvmlDeviceGetMemoryInfo(card).free)
    return sum(used) if used else None, min(free, default=None)
