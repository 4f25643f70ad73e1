"""See to it that each signal reaches the user's job exactly once.

The job is in jaxlint's process group, so it gets what a terminal or a scheduler sends to all. A
witness in that group tells such a signal from one that only jaxlint got, which is passed on.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")
_SHELLS = ("bash", "sh", "dash", "zsh")
_SPREAD_SECONDS = 0.5
"""A scheduler that signals the processes one by one is given so long."""
_WITNESS = """\
import os, signal
for number in {numbers}:
    signal.signal(number, lambda number, _: os.write(1, bytes([number])))
signal.pthread_sigmask(signal.SIG_UNBLOCK, {numbers})
while os.read(0, 1):
    os.write(1, bytes(1))
"""


class Relay:
    def __init__(self, witness: subprocess.Popen[bytes]) -> None:
        self.last: int | None = None
        self._witness = witness
        self._received: list[tuple[int, float]] = []
        self._witnessed: list[tuple[int, float]] = []

    def receive(self, number: int, _: object) -> None:
        self.last = number
        self._received.append((number, time.monotonic()))

    def due(self) -> Iterator[int]:
        """The signals that the job has not had."""
        now = time.monotonic()
        self._witnessed += ((number, now) for number in self._ask())
        while self._received and now - self._received[0][1] > _SPREAD_SECONDS:
            number, _ = self._received.pop(0)
            if same := next((one for one in self._witnessed if one[0] == number), None):
                self._witnessed.remove(same)
            else:
                yield number
        if not self._received:
            self._witnessed = [one for one in self._witnessed if now - one[1] < _SPREAD_SECONDS]

    def _ask(self) -> bytes:
        """It answers only after it has reported the signals that came before the question."""
        pipes, said = (self._witness.stdin, self._witness.stdout), b""
        assert pipes[0] and pipes[1]
        with suppress(OSError):
            os.write(pipes[0].fileno(), b"?")
            while (byte := os.read(pipes[1].fileno(), 1)) not in (b"", b"\0"):
                said += byte
        return said


@contextmanager
def relayed(command: str) -> Iterator[Relay]:
    """What is ignored, as under `nohup`, stays so for the job."""
    wanted = (int(getattr(signal, name)) for name in _NAMES)
    numbers = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    # With the command among its arguments, it is found by a `pkill -f` that finds the job.
    program = [sys.executable, "-ISc", _WITNESS.format(numbers=numbers), command]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as witness:
        relay = Relay(witness)
        earlier = {number: signal.signal(number, relay.receive) for number in numbers}
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            yield relay
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def pass_on(number: int, family: list[psutil.Process]) -> set[psutil.Process]:
    """Tell the topmost processes that have a handler. It would kill a `tee` or a data loader."""
    able = {process for process in family if _handles(process, number)}
    told = set()
    for process in able or family:
        with suppress(psutil.Error):
            if able.isdisjoint(process.parents()):
                told.add(process)
    for process in told:
        with suppress(psutil.Error):
            process.send_signal(number)
    return told


def _handles(process: psutil.Process, number: int) -> bool:
    """A shell catches SIGINT only to wait for its command. Only Linux shows the handlers."""
    with suppress(OSError, psutil.Error), open(f"/proc/{process.pid}/status", "rb") as stream:
        mask = stream.read().partition(b"\nSigCgt:")[2].split()[0]
        is_waiting = number == signal.SIGINT and os.path.basename(process.exe()) in _SHELLS
        return bool(int(mask, 16) >> (number - 1) & 1) and not is_waiting
    return False
