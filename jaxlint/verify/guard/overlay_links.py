"""A copy-on-write view of the file system, kept under the scratch directory.

`/home/me/run/model.ckpt` has the overlay `SCRATCH/root/home/me/run/model.ckpt`. It starts as
a mirror, which is a link to the real thing. Before a change, the directories above it are opened
up, that is, replaced by directories of mirrors, so the change lands in the scratch directory alone.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

SHARED_MEMORY = "/dev/shm"
_MIRROR = "/./"
"""How a mirror's target begins, which tells it from a link that the script made."""
_LEFT_AS_THEY_ARE = ("/dev", "/proc", "/sys")
_EAGER_ENTRIES = 20_000
_EAGER_BYTES = 256 << 20
_NEVER_EAGER = frozenset({".git", "node_modules", "site-packages", "__pycache__"})
_MOST_LINKS = 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class LinkOverlay:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.root = os.path.join(scratch, "root")
        self._changed: set[str] = set()
        """The real paths whose overlays have been changed, and the directories above those."""
        self._entered: set[str] = set()
        self._entries_left, self._bytes_left = _EAGER_ENTRIES, _EAGER_BYTES
        self._lock = threading.RLock()
        self._state = threading.local()
        os.symlink(_MIRROR, self.root)

    @property
    def busy(self) -> bool:
        """Whether this thread is inside the overlay's own file operations."""
        return getattr(self._state, "busy", False)

    @contextmanager
    def working(self) -> Iterator[None]:
        outer, self._state.busy = self.busy, True
        try:
            yield
        finally:
            self._state.busy = outer

    def is_harmless(self, path: str) -> bool:
        """Whether writing to a resolved path cannot touch the user's files."""
        if is_within(path, SHARED_MEMORY):
            return is_within(path, self.scratch)
        return any(is_within(path, folder) for folder in (self.scratch, *_LEFT_AS_THEY_ARE))

    def enter(self, folder: str) -> str:
        """Lay out the overlay of a directory to work in, and give its path.

        As many files are copied as is cheap, so that native code which writes through a relative
        path does not follow a mirror. That takes in what the user's own links lead to.
        """
        overlay, queue = self._open_up(folder), deque([folder])
        while queue and self._entries_left > 0:
            if (current := queue.popleft()) not in self._entered:
                self._entered.add(current)
                with suppress(OSError), os.scandir(current) as listing:
                    found = list(islice(listing, self._entries_left))
                    self._entries_left -= len(found)
                    if self._entries_left > 0:
                        self._open_up(current)
                        queue += filter(None, map(self._take_in, found))
        return overlay

    def _take_in(self, entry: os.DirEntry[str]) -> str | None:
        """Copy a file, or give the directory to go on with."""
        real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
        if entry.name in _NEVER_EAGER or self.is_harmless(real):
            return None
        with suppress(OSError):
            if entry.is_symlink() and _mirrored(self.root + entry.path):
                self._open_up(os.path.dirname(real))
                os.unlink(self.root + entry.path)
                os.symlink(self.root + real, self.root + entry.path)
            if entry.is_dir():
                return real
            size = entry.stat().st_size
            if entry.is_file() and size <= self._bytes_left and _mirrored(self.root + real):
                self._bytes_left -= size
                _copy_in(self.root + real)
        return None

    def _real(self, path: str) -> str | None:
        """The real path that `path` is or stands for; None if it is scratch space of its own."""
        # `..` after a link leads beside its target, so the path cannot be normalised here.
        absolute = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        if is_within(absolute, self.root):
            return absolute.removeprefix(self.root) or "/"
        return None if self.is_harmless(os.path.normpath(absolute)) else absolute

    def for_reading(self, path: str, follow: bool = True) -> str:
        """Where to look for `path`: in the overlay, if the script has changed something near it."""
        real = self._real(path) if self._changed and path else None
        if real is None:
            return path
        with self.working():
            real = self._resolve(real, follow)
        above = real
        while above not in self._changed:
            above = os.path.dirname(above)
        return path if above == "/" or self.is_harmless(real) else self.root + real

    def behind(self, path: str) -> str:
        """The real thing, if `path` is a mirror, so that a mirror is not taken for a link."""
        with self.working():
            return _mirrored(path) or path

    def for_change(self, path: str, follow: bool, keep: bool) -> str:
        """Where to change `path`.

        With `follow` the change is to a file's contents and not to its name, and with `keep` the
        old contents matter.
        """
        with self._lock, self.working():
            real = self._real(path) if path else None
            real = real and self._resolve(real, follow)
            if real is None or self.is_harmless(real):
                return real or path
            overlay = self.root + real
            self._open_up(os.path.dirname(real))
            self._open_directory(overlay)
            if follow and _mirrored(overlay) and os.path.isfile(overlay):
                _copy_in(overlay, keep)
            while real not in self._changed:
                self._changed.add(real)
                real = os.path.dirname(real)
            return overlay

    def for_replacing_within(self, folder: str) -> str:
        """Where files may be made or replaced, at any depth under `folder`."""
        top = self.for_change(folder, follow=True, keep=True)
        with self._lock, self.working():
            for parent, folders, _ in os.walk(top) if is_within(top, self.root) else ():
                for name in folders:
                    self._open_directory(os.path.join(parent, name))
        return top

    def _resolve(self, real: str, follow: bool) -> str:
        """Follow the user's own symbolic links, as the overlay now has them."""
        resolved, parts, hops = "", deque(p for p in real.split("/") if p not in ("", ".")), 0
        while parts:
            part = parts.popleft()
            here = os.path.dirname(resolved).rstrip("/") if part == ".." else f"{resolved}/{part}"
            overlay = self.root + here
            target = _link(_mirrored(overlay) or overlay) if parts or follow else None
            if target is None or hops > _MOST_LINKS:
                resolved = here
                continue
            hops += 1
            if os.path.isabs(target):
                resolved, target = "", target.removeprefix(self.root)
            parts.extendleft(reversed([p for p in target.split("/") if p not in ("", ".")]))
        return resolved or "/"

    def _open_up(self, folder: str) -> str:
        """Open up the overlay of a directory, and those above it."""
        overlay = self.root
        for part in folder.rstrip("/").split("/"):
            overlay = os.path.join(overlay, part).rstrip("/")
            real = overlay.removeprefix(self.root)
            # A directory that may be entered but not listed has no mirrors yet.
            if not os.path.lexists(overlay) and real not in self._changed and os.path.isdir(real):
                with suppress(OSError):
                    os.symlink(_MIRROR + real.lstrip("/"), overlay)
            self._open_directory(overlay)
        return overlay

    def _open_directory(self, overlay: str) -> None:
        """Replace the mirror of a directory with a directory of mirrors."""
        target = _mirrored(overlay)
        if target is None or os.path.islink(target) or not os.path.isdir(target):
            return
        if self.is_harmless(os.path.normpath(target)) and os.path.normpath(target) != "/dev":
            return
        try:
            names = os.listdir(target)
        except PermissionError:
            names = []
        os.unlink(overlay)
        os.mkdir(overlay)
        for name in names:
            os.symlink(os.path.join(target, name), os.path.join(overlay, name))


def _link(path: str) -> str | None:
    try:
        return os.readlink(path)
    except (OSError, ValueError):
        return None


def _mirrored(path: str) -> str | None:
    target = _link(path)
    return target if target and target.startswith(_MIRROR) else None


def _copy_in(mirror: str, keep: bool = True) -> None:
    """Replace a mirror with a file of its own."""
    copy = f"{mirror}.jaxlint-copy"
    if keep:
        shutil.copy2(os.readlink(mirror), copy)
    else:
        open(copy, "wb").close()
    os.replace(copy, mirror)
