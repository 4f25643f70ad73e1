"""Send the file functions of Python into the overlay."""

from __future__ import annotations

import builtins
import functools
import os
import re
import sys
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from .listing import Listing
from .overlay_links import LinkOverlay, is_within

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_READERS = ("access", "listdir", "statvfs", "listxattr", "getxattr")
_NAME_CHANGERS = ("mkdir", "rmdir", "remove", "unlink", "mkfifo")
_CONTENT_CHANGERS = ("chmod", "chown", "utime", "truncate", "setxattr", "removexattr")


def located(path: Any, directory: int | None = None) -> str | None:
    """A path argument as text, or None for a file descriptor."""
    if not isinstance(path, (str, bytes, os.PathLike)):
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


class Unbinding:
    """Like a builtin, and unlike a function, this does not bind when a class stores it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


class Redirection:
    def __init__(self, overlay: LinkOverlay) -> None:
        self._overlay = overlay

    def install(self) -> None:
        real_open = builtins.open
        # Modules such as `io` and `bz2` hold the builtin under a name of their own.
        for module in list(sys.modules.values()):
            if isinstance(module, types.ModuleType) and module.__name__ != "_io":
                for name in [k for k, value in vars(module).items() if value is real_open]:
                    self._patch(module, name, self._open)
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
        for name in ("chmod", "chown"):
            self._patch(os, f"f{name}", lambda _, *args, name=name: getattr(os, name)(*args))
        with suppress(ImportError):
            import sqlite3

            self._patch(sqlite3, "connect", self._database)

    def _patch(self, module: object, name: str, replacement: Callable[..., Any]) -> None:
        original = getattr(module, name, None)
        if original is None:
            return

        def patched(*args: Any, **kwargs: Any) -> Any:
            if self._overlay.busy:
                return original(*args, **kwargs)
            return replacement(original, *args, **kwargs)

        setattr(module, name, functools.wraps(original)(Unbinding(patched)))
        for support in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in support:
                support.add(getattr(module, name))

    def _to_read(self, path: Any, directory: int | None = None, follow: bool = True) -> Any:
        text = located(path)
        if text is None or directory is not None:
            return path
        moved = self._overlay.for_reading(text, follow)
        # A relative path that already leads there keeps its spelling, which listings pass on.
        if moved == text or os.path.abspath(text) == moved:
            return path
        return os.fsencode(moved) if isinstance(path, bytes) else moved

    def _to_change(self, path: Any, directory: int | None, follow: bool, keep: bool = True) -> Any:
        text = located(path, directory)
        if text is None:
            return path
        moved = self._overlay.for_change(text, follow, keep)
        return path if os.path.abspath(text) == moved else moved

    def _open(self, original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if set(mode).isdisjoint("wax+"):
            return original(self._to_read(file), mode, *args, **kwargs)
        return original(self._to_change(file, None, True, "w" not in mode), mode, *args, **kwargs)

    def _os_open(self, original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        directory = kwargs.get("dir_fd")
        if flags & WRITING:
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
        text = None if follow or kwargs.get("dir_fd") is not None else located(moved)
        behind = text and self._overlay.behind(text)
        return original(moved if behind == text else behind, **kwargs)

    def _scandir(self, original: Any, path: Any = ".") -> Any:
        moved = self._to_read(path)
        text = located(moved)
        if text is None or not is_within(os.path.abspath(text), self._overlay.root):
            return original(moved)
        return Listing(os.fspath(path))

    def _change(
        self, original: Any, path: Any, *args: Any, follow: bool = False, **kwargs: Any
    ) -> Any:
        # A descriptor that was opened for reading is enough to change a file's mode or times.
        if isinstance(path, int) and os.path.exists(name := (located("", path) or "").rstrip("/")):
            path = path if self._overlay.is_harmless(name) else name
        return original(self._to_change(path, kwargs.get("dir_fd"), follow), *args, **kwargs)

    def _pair(self, original: Any, src: Any, dst: Any, follow: bool = False, **kwargs: Any) -> Any:
        src = self._to_change(src, kwargs.get("src_dir_fd"), follow)
        return original(src, self._to_change(dst, kwargs.get("dst_dir_fd"), False), **kwargs)

    def _symlink(self, original: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
        return original(src, self._to_change(dst, kwargs.get("dir_fd"), False), *args, **kwargs)

    def _chdir(self, original: Any, path: Any) -> Any:
        text = located(path)
        if text is None or not os.path.isdir(text):
            return original(path)
        return original(self._overlay.for_change(text, follow=True, keep=True))

    def _database(self, original: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
        text = located(database)
        if text and text.startswith("file:") and not re.search("mode=(ro|memory)|:memory:", text):
            parts = urlsplit(text)
            moved = self._to_change(unquote(parts.path), None, True)
            database = f"file:{quote(moved)}?{parts.query}"
        elif text and text != ":memory:" and not text.startswith("file:"):
            database = self._to_change(database, None, True)
        return original(database, *args, **kwargs)
