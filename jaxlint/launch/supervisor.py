"""Run a child of `--verify` within limits, and leave none of its processes behind.

This is a process of its own, so that it can still clean up when jaxlint is killed. It reads its
orders from standard input, stops the child when that closes, and prints how the child ended.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypedDict, TypeVar

import psutil

_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
_DYING_SECONDS = 5.0

T = TypeVar("T")
Stop = Literal["timeout", "memory", "disk", "interrupted"]


class Orders(TypedDict):
    command: list[str]
    environment: dict[str, str]
    timeout: float
    memory: int | None
    scratch: str


def _to_each(action: Callable[[psutil.Process], T]) -> list[T]:
    """Act on each running process under this one. On Linux, orphans are among them."""
    results = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            results += [action(process)] if process.status() != psutil.STATUS_ZOMBIE else []
    return results


def _watch(child: subprocess.Popen[bytes], orders: Orders) -> Stop | None:
    deadline, most = time.monotonic() + orders["timeout"], orders["memory"]
    room = shutil.disk_usage(orders["scratch"]).free
    while child.poll() is None:
        # To open a file for writing is to copy it, and other jobs need the disk too.
        if shutil.disk_usage(orders["scratch"]).free < room / 2:
            return "disk"
        if select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            return "interrupted"
        if time.monotonic() > deadline:
            return "timeout"
        if most and sum(_to_each(lambda process: process.memory_info().rss)) > most:
            return "memory"
    return None


def main() -> None:
    orders: Orders = json.loads(sys.stdin.readline())
    parent = os.getppid()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    child = subprocess.Popen(
        orders["command"],
        env=orders["environment"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        stop = _watch(child, orders)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        deadline = time.monotonic() + _DYING_SECONDS
        while _to_each(psutil.Process.kill) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    if os.getppid() == parent:
        print(json.dumps([stop, child.wait()]))
    else:
        shutil.rmtree(orders["scratch"], ignore_errors=True)


if __name__ == "__main__":
    main()
