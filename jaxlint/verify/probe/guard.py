"""Keep a script from harming anything by accident. This is no sandbox.

Python's file functions are redirected into the shadow. An audit hook refuses what slips past them,
and subprocesses and connections. Where Linux has Landlock, the kernel refuses native writes too.
"""

from __future__ import annotations

import _posixsubprocess
import builtins
import functools
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import landlock
from .shadow import Shadow

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_READERS = ("access", "listdir")
_NAME_CHANGERS = ("mkdir", "rmdir", "remove", "unlink", "mkfifo")
_CONTENT_CHANGERS = ("chmod", "chown", "utime", "truncate", "setxattr", "removexattr")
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


def install(scratch: str, refused: list[str]) -> None:
    """Move into the shadow of the working directory, and list in `refused` what gets refused."""
    shadow = Shadow(scratch)
    # Drivers write to /dev and /proc.
    enforced = landlock.restrict([scratch, "/dev", "/proc"])
    os.chdir(shadow.enter(os.getcwd(), copy=not enforced))
    os.environ["PWD"] = os.getcwd()
    _Redirection(shadow).install()
    _Refusal(shadow, refused).install()


def _located(path: Any, directory: int | None = None) -> str | None:
    """A path argument as text, or None for a file descriptor."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    text = os.fsdecode(path)
    if directory is None or directory < 0 or os.path.isabs(text):
        return text
    try:
        return os.path.join(os.readlink(f"/proc/self/fd/{directory}"), text)
    except OSError:
        import fcntl

        found = fcntl.fcntl(directory, getattr(fcntl, "F_GETPATH"), bytes(1024))  # noqa: B009
        return os.path.join(os.fsdecode(found.rstrip(b"\0")), text)


class _Redirection:
    def __init__(self, shadow: Shadow) -> None:
        self._shadow = shadow

    def install(self) -> None:
        self._patch(builtins, "open", self._open)
        io.open = builtins.open
        self._patch(os, "open", self._os_open)
        self._patch(os, "chdir", self._chdir)
        self._patch(os, "link", functools.partial(self._pair, follow=True))
        self._patch(os, "symlink", self._symlink)
        self._patch(os, "stat", self._stat)
        self._patch(os, "lstat", functools.partial(self._stat, follow=False))
        self._patch(os, "readlink", functools.partial(self._stat, follow=False))
        self._patch(os, "scandir", self._scandir)
        for name in ("rename", "replace"):
            self._patch(os, name, self._pair)
        for name in _READERS:
            self._patch(os, name, self._read)
        for name in _NAME_CHANGERS:
            self._patch(os, name, self._change)
        for name in _CONTENT_CHANGERS:
            self._patch(os, name, functools.partial(self._change, follow=True))
        with suppress(ImportError):
            import sqlite3

            self._patch(sqlite3, "connect", self._database)

    def _patch(self, module: object, name: str, replacement: Callable[..., Any]) -> None:
        original = getattr(module, name, None)
        if original is None:
            return

        def patched(*args: Any, **kwargs: Any) -> Any:
            if self._shadow.busy:
                return original(*args, **kwargs)
            return replacement(original, *args, **kwargs)

        # Like the builtin, a static method does not bind when a class stores it.
        setattr(module, name, staticmethod(functools.wraps(original)(patched)))
        for support in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in support:
                support.add(getattr(module, name))

    def _to_read(self, path: Any, directory: int | None = None, follow: bool = True) -> Any:
        text = _located(path)
        if text is None or directory is not None:
            return path
        moved = self._shadow.for_reading(text, follow)
        # A relative path that already leads there keeps its spelling, which listings pass on.
        if moved == text or os.path.abspath(text) == moved:
            return path
        return os.fsencode(moved) if isinstance(path, bytes) else moved

    def _to_change(self, path: Any, directory: int | None, follow: bool, keep: bool = True) -> Any:
        text = _located(path, directory)
        if text is None:
            return path
        moved = self._shadow.for_change(text, follow, keep)
        return path if os.path.abspath(text) == moved else moved

    def _open(self, original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if set(mode).isdisjoint("wax+"):
            return original(self._to_read(file), mode, *args, **kwargs)
        return original(self._to_change(file, None, True, "w" not in mode), mode, *args, **kwargs)

    def _os_open(self, original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        directory = kwargs.get("dir_fd")
        if flags & _WRITING:
            path = self._to_change(path, directory, True, not flags & os.O_TRUNC)
        elif directory is None:
            path = self._to_read(path)
        return original(path, flags, *args, **kwargs)

    def _read(self, original: Any, path: Any = ".", *args: Any, **kwargs: Any) -> Any:
        moved = self._to_read(path, kwargs.get("dir_fd"))
        return original(moved, *args, **kwargs)

    def _stat(self, original: Any, path: Any, follow: bool = True, **kwargs: Any) -> Any:
        follow = follow and kwargs.get("follow_symlinks", True)
        moved = self._to_read(path, kwargs.get("dir_fd"), follow)
        text = None if follow or kwargs.get("dir_fd") is not None else _located(moved)
        behind = text and self._shadow.behind(text)
        return original(moved if behind == text else behind, **kwargs)

    def _scandir(self, original: Any, path: Any = ".") -> Any:
        moved = self._to_read(path)
        if text := _located(moved):
            self._shadow.prepare_listing(text)
        return original(moved)

    def _change(
        self, original: Any, path: Any, *args: Any, follow: bool = False, **kwargs: Any
    ) -> Any:
        return original(self._to_change(path, kwargs.get("dir_fd"), follow), *args, **kwargs)

    def _pair(self, original: Any, src: Any, dst: Any, follow: bool = False, **kwargs: Any) -> Any:
        src = self._to_change(src, kwargs.get("src_dir_fd"), follow)
        return original(src, self._to_change(dst, kwargs.get("dst_dir_fd"), False), **kwargs)

    def _symlink(self, original: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        return original(src, self._to_change(dst, kwargs.get("dir_fd"), False), *args, **kwargs)

    def _chdir(self, original: Any, path: Any) -> Any:
        text = _located(path)
        if text is None or not os.path.isdir(text):
            return original(path)
        return original(self._shadow.for_change(text, follow=True, keep=True))

    def _database(self, original: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
        text = _located(database)
        if text and text != ":memory:" and not text.startswith("file:"):
            database = self._to_change(database, None, True)
        return original(database, *args, **kwargs)


class _Refusal:
    def __init__(self, shadow: Shadow, refused: list[str]) -> None:
        self._shadow = shadow
        self._refused = refused
        self._process = os.getpid()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        # `multiprocessing` starts interpreters through this, which raises no audit event.
        _posixsubprocess.fork_exec = lambda *args: self._refuse("start a process")

    def _refuse(self, action: str) -> NoReturn:
        if action not in self._refused and len(self._refused) < _MOST_REFUSALS:
            self._refused.append(action)
        raise PermissionError(f"jaxlint --verify refused to {action}")

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            if args[2] & _WRITING:
                self._check(_located(args[0]), follow=True)
        elif event in _FILE_EVENTS:
            positions, follow = _FILE_EVENTS[event]
            for path, directory in positions:
                self._check(_located(args[path], directory and args[directory]), follow)
        elif event in _PROCESS_EVENTS:
            program = args[1] if event == "os.spawn" else args[0]
            self._refuse(f"run {os.fsdecode(program)[:80]}")
        elif event in _NETWORK_EVENTS and args[1] is not None:
            address = args[1]
            if not (isinstance(address, str) and self._shadow.is_harmless(address)):
                where = ":".join(map(str, address[:2])) if isinstance(address, tuple) else address
                self._refuse(f"connect to {where}")
        elif event == "os.kill" and args[1] and not self._is_ours(args[0]):
            self._refuse(f"signal process {args[0]}")
        elif event == "os.killpg" and args[0] != self._process:
            self._refuse(f"signal process group {args[0]}")
        elif event == "sqlite3.connect" and "mode=ro" not in str(args[0]):
            name = (_located(args[0]) or "").removeprefix("file:").partition("?")[0]
            self._check(None if name in ("", ":memory:") else name, follow=True)

    def _is_ours(self, process: int) -> bool:
        try:
            return process >= 0 and os.getpgid(process) == self._process
        except ProcessLookupError:
            return True

    def _check(self, path: str | None, follow: bool) -> None:
        if path is None or self._shadow.busy:
            return
        with self._shadow.working():
            folder, name = os.path.split(os.path.abspath(path))
            real = (
                os.path.realpath(path) if follow else os.path.join(os.path.realpath(folder), name)
            )
        if not self._shadow.is_harmless(real):
            self._refuse(f"change {real}")
