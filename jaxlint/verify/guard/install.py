"""Keep a script from harming anything by accident. This is no sandbox.

Where Linux allows it, the script gets a private overlay of all files. Elsewhere Python's file
functions are redirected into one made of links, an audit hook refuses what slips past them, and
Landlock, if there is one, refuses native writes. The hook also refuses subprocesses and sockets.
"""

from __future__ import annotations

import _posixsubprocess
import importlib.util
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from ...record.imports import after_import
from ..instrument.protocol import Protection, Refused
from . import landlock, libraries, native, overlay_mount
from .overlay_links import SHARED_MEMORY, LinkOverlay, is_within
from .redirection import WRITING, Redirection, located

_FILE_EVENTS: dict[str, tuple[list[tuple[int, int | None]], bool]] = {
    # Each event's (path, directory descriptor) argument positions, and whether links are followed.
    "os.remove": ([(0, 1)], False),
    "os.rmdir": ([(0, 1)], False),
    "os.mkdir": ([(0, 2)], False),
    "os.rename": ([(0, 2), (1, 3)], False),
    "os.symlink": ([(1, 2)], False),
    "os.link": ([(0, 2), (1, 3)], True),
    "os.chmod": ([(0, 2)], True),
    "os.chown": ([(0, 3)], True),
    "os.utime": ([(0, 3)], True),
    "os.truncate": ([(0, None)], True),
}
_PROCESS_EVENTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_NETWORK_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_MOST_REFUSALS = 20
_TPU_LOCK = "/tmp/libtpu_lockfile"
"""libtpu opens this for writing whatever `TMPDIR` says, or else takes the TPU to be in use."""


def restrict(protection: Protection, scratch: str, folder: str) -> None:
    """Have the kernel do its part, or raise `OSError`."""
    if protection == "overlay":
        overlay_mount.enter(scratch, [os.getcwd(), folder], [_TPU_LOCK])
    elif protection == "landlock":
        if importlib.util.find_spec("libtpu") and not os.path.exists(_TPU_LOCK):
            os.close(os.open(_TPU_LOCK, os.O_CREAT, 0o644))
        landlock.restrict([scratch, "/proc", _TPU_LOCK, *_for_drivers()])


def _for_drivers() -> list[str]:
    """Landlock cannot tell a new file from an old one, so /dev/shm is open only if it is empty."""
    entries = [os.path.join("/dev", name) for name in os.listdir("/dev")]
    devices = [one for one in entries if one != SHARED_MEMORY and not os.path.islink(one)]
    with suppress(OSError):
        if not os.listdir(SHARED_MEMORY):
            return [*devices, SHARED_MEMORY]
    os.environ.setdefault("NCCL_SHM_DISABLE", "1")
    return devices


def install(scratch: str, folder: str, refused: list[Refused], protection: Protection) -> str:
    """Guard this process, and give the path at which the script is to see its `folder`.

    What gets refused from here on is listed in `refused`.
    """
    restrict(protection, scratch, folder)
    overlay = None if protection == "overlay" else LinkOverlay(scratch)
    if overlay:
        folder = overlay.enter(folder)
        os.chdir(overlay.enter(os.getcwd()))
        os.environ["PWD"] = os.getcwd()
        Redirection(overlay).install()
        after_import(native.redirections(overlay))
    after_import(libraries.adaptations(needs_semaphores=protection == "landlock"))
    _Refusal(scratch, overlay, refused).install()
    return folder


class _Refusal:
    def __init__(self, scratch: str, overlay: LinkOverlay | None, refused: list[Refused]) -> None:
        self._scratch = scratch
        self._overlay = overlay
        self._refused = refused
        self._process = os.getpid()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        # `multiprocessing` starts interpreters through this, which raises no audit event.
        _posixsubprocess.fork_exec = lambda *args: self._refuse(
            "start a process", "a new interpreter"
        )

    def _refuse(self, action: str, what: object) -> NoReturn:
        if (action, str(what)) not in self._refused and len(self._refused) < _MOST_REFUSALS:
            self._refused.append((action, str(what)))
        raise PermissionError(f"jaxlint --verify refused to {action} ({what})")

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & WRITING:
                self._check(located(args[0]), follow=True)
        elif event in _FILE_EVENTS:
            positions, follow = _FILE_EVENTS[event]
            for path, directory in positions:
                self._check(located(args[path], directory and args[directory]), follow)
        elif event in _PROCESS_EVENTS:
            program = args[1] if event == "os.spawn" else args[0]
            self._refuse("run a program", os.fsdecode(program)[:80])
        elif event in _NETWORK_EVENTS and args[1] is not None:
            address = args[1]
            if not (isinstance(address, str) and is_within(address, self._scratch)):
                where = ":".join(map(str, address[:2])) if isinstance(address, tuple) else address
                self._refuse("open a connection", where)
        elif event == "os.kill" and args[1] and not self._is_ours(args[0]):
            self._refuse("signal a process", args[0])
        elif event == "os.killpg" and args[0] != self._process:
            self._refuse("signal a process group", args[0])
        elif event == "sqlite3.connect" and "mode=ro" not in str(args[0]):
            name = (located(args[0]) or "").removeprefix("file:").partition("?")[0]
            self._check(None if name in ("", ":memory:") else name, follow=True)

    def _is_ours(self, process: int) -> bool:
        try:
            return process >= 0 and os.getpgid(process) == self._process
        except ProcessLookupError:
            return True

    def _check(self, path: str | None, follow: bool) -> None:
        if path is None or self._overlay is None or self._overlay.busy:
            return
        with self._overlay.working():
            folder, name = os.path.split(os.path.abspath(path))
            real = (
                os.path.realpath(path) if follow else os.path.join(os.path.realpath(folder), name)
            )
        if not self._overlay.is_harmless(real):
            self._refuse("change a file", real)
