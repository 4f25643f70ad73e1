"""Run the user's command as a shell would, and wait for its end."""

import math
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from jaxlint.findings import format_bytes
from jaxlint.launch import signals
from jaxlint.launch.options import Options
from jaxlint.launch.supervisor import Stop

_POLL_SECONDS = 0.1
_KILLED_IN_A_SHELL = 128 + signal.SIGKILL


@dataclass
class End:
    """How a child ended."""

    stop: Stop | None = None
    status: int = 0
    signalled: int | None = None
    """The last signal that jaxlint got meanwhile."""
    was_killed: bool = False
    """Whether `--kill-after` ended it."""

    @property
    def in_a_shell(self) -> int:
        """Its exit status. Dying of the SIGINT that was asked for is no failure."""
        status = 128 - self.status if self.status < 0 else self.status
        return 0 if self.stop == "timeout" and status == 128 + signal.SIGINT else status

    def describe(self, options: Options) -> str:
        if self.stop == "memory":
            return f"it was killed at the --verify-memory of {format_bytes(options.memory or 0)}"
        if self.stop == "disk":
            return "it had taken half of the free space for temporary files"
        if self.stop == "timeout":
            late = (
                f"{options.kill_after or 0:g} s later (--kill-after), so its files may be cut short"
            )
            killed = f", and killed {late}" if self.was_killed else ""
            return f"it was interrupted at the timeout of {options.timeout:g} s{killed}"
        if self.status in (-signal.SIGKILL, _KILLED_IN_A_SHELL):
            return "it was killed (SIGKILL), as the kernel does when memory runs out"
        if self.status == -signal.SIGINT:
            return "it was interrupted"
        if self.status < 0:
            return f"it was killed ({signal.strsignal(-self.status)})"
        after = f" after {signal.Signals(self.signalled).name}" if self.signalled else ""
        return f"it exited with status {self.status}{after}"


def run(options: Options, variables: dict[str, str], look: Callable[[], Collection[int]]) -> End:
    """`look` is called all along, and gives the processes that are being recorded."""
    command, end = options.command or "", End()
    if options.timeout < math.inf and signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        # A shell has its background jobs ignore it, and then the timeout would do nothing.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    with signals.relayed(command) as relay:
        shell = [shutil.which("bash") or "/bin/sh", "-c", command]
        # An MPI launcher may talk to the job through a descriptor.
        child = subprocess.Popen(shell, env=variables, stdout=sys.__stderr__, close_fds=False)
        awaited, deadline = {psutil.Process(child.pid)}, time.monotonic() + options.timeout
        while child.poll() is None or running(awaited):
            for number in relay.due():
                awaited |= (told := signals.pass_on(number, _family(awaited)))
                if number == signal.SIGTERM and all(one.pid != child.pid for one in told):
                    child.terminate()
            late = time.monotonic() - deadline
            if late > 0 and end.stop is None:
                end.stop = "timeout"
                awaited |= signals.pass_on(signal.SIGINT, _family(awaited))
            elif options.kill_after is not None and late > options.kill_after:
                end.was_killed = True
                _kill(_family(awaited))
            if options.memory and _resident(_family(awaited)) > options.memory:
                end.stop = "memory"
                _kill(_family(awaited))
            recorded = look()
            time.sleep(_POLL_SECONDS)
            if (child.poll() or 0) < 0 and relay.last:
                # A signal ends the shell at once, while the job under it still saves its work.
                awaited.update(_in_this_group(recorded))
        end.status, end.signalled = child.returncode, relay.last
    return end


def running(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for one in processes:
        with suppress(psutil.Error):
            found += [one] if one.is_running() and one.status() != psutil.STATUS_ZOMBIE else []
    return found


def _family(roots: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = set()
    for one in running(roots):
        with suppress(psutil.Error):
            found |= {one, *one.children(recursive=True)}
    return running(found)


def _in_this_group(numbers: Iterable[int]) -> list[psutil.Process]:
    found = []
    for number in numbers:
        with suppress(OSError, psutil.Error):
            found += [psutil.Process(number)] if os.getpgid(number) == os.getpgrp() else []
    return found


def _resident(processes: Iterable[psutil.Process]) -> int:
    size = 0
    for one in processes:
        with suppress(psutil.Error):
            size += one.memory_info().rss
    return size


def _kill(processes: Iterable[psutil.Process]) -> None:
    for one in processes:
        with suppress(psutil.Error):
            one.kill()
