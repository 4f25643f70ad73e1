"""A copy-on-write view of the file system, kept under the scratch directory.

`/home/me/run/model.ckpt` has the shadow `SCRATCH/root/home/me/run/model.ckpt`. A shadow starts as
a link to the real thing. Before a change, the directories above it are opened up, which means
replaced by real directories of links, so the change lands in the scratch directory alone.
"""

from __future__ import annotations

import os
import shutil
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

_UNSHADOWED = ("/dev", "/proc", "/sys")
_EAGER_ENTRIES = 20_000
_EAGER_BYTES = 256 << 20
_NEVER_EAGER = frozenset({".git", "node_modules", "site-packages", "__pycache__"})


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Shadow:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self.root = os.path.join(scratch, "root")
        self._changed: set[str] = set()
        """The real paths whose shadows have been changed, and the directories above those."""
        self._lock = threading.RLock()
        self._state = threading.local()

    @property
    def busy(self) -> bool:
        """Whether this thread is inside the shadow's own file operations."""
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
        if is_within(path, "/dev/shm"):
            return is_within(path, self.scratch)
        return any(is_within(path, folder) for folder in (self.scratch, *_UNSHADOWED))

    def mirror(self, folder: str, copy: bool) -> str:
        """Lay out the shadow of the working directory, and give its path.

        Directories are opened up so that walking them works. With `copy`, files are copied too, so
        that native code which writes through a relative path does not follow a link.
        """
        with self.working():
            queue = deque([folder])
            entries, budget = _EAGER_ENTRIES, _EAGER_BYTES if copy else -1
            self._open_up(folder)
            while queue and entries > 0:
                with suppress(OSError), os.scandir(current := queue.popleft()) as listing:
                    found = list(islice(listing, entries))
                    entries -= len(found)
                    if entries <= 0 or (current != folder and is_within(self.scratch, current)):
                        continue
                    self._open_up(current)
                    for entry in found:
                        if entry.is_dir(follow_symlinks=False) and entry.name not in _NEVER_EAGER:
                            queue += [] if self.is_harmless(entry.path) else [entry.path]
                        elif (
                            entry.is_file(follow_symlinks=False) and entry.stat().st_size <= budget
                        ):
                            budget -= entry.stat().st_size
                            _copy_in(self.root + entry.path)
        return self.root + folder.rstrip("/")

    def real(self, path: str) -> str | None:
        """The real path that `path` is or stands for; None if it is scratch space of its own."""
        absolute = os.path.abspath(path)
        if is_within(absolute, self.root):
            return absolute.removeprefix(self.root) or "/"
        return None if self.is_harmless(absolute) else absolute

    def for_reading(self, path: str) -> str:
        """Where to look for `path`: in the shadow, if the script has changed it or anything in it."""
        if not self._changed:
            return path
        real = self.real(path)
        if real is None:
            return path
        with self.working():
            real = self._resolve(real, follow=True)
        above = real
        while above not in self._changed and above != "/":
            above = os.path.dirname(above)
        # Anything else under a changed directory is reached through the shadow's links.
        return self.root + real if above != "/" and not self.is_harmless(real) else path

    def for_change(self, path: str, follow: bool, keep: bool) -> str:
        """Where to change `path`.

        With `follow` the change is to a file's contents and not to its name, and with `keep` the
        old contents matter.
        """
        with self._lock, self.working():
            real = self.real(path)
            real = real and self._resolve(real, follow)
            if real is None or self.is_harmless(real):
                return real or path
            shadow = self.root + real
            with suppress(FileNotFoundError, NotADirectoryError):
                self._open_up(os.path.dirname(real))
                if os.path.islink(shadow) and not os.path.islink(os.readlink(shadow)):
                    if os.path.isdir(shadow):
                        _open_directory(shadow)
                    elif follow and os.path.isfile(shadow):
                        _copy_in(shadow, keep)
            while real not in self._changed:
                self._changed.add(real)
                real = os.path.dirname(real)
            return shadow

    def _resolve(self, real: str, follow: bool) -> str:
        """Follow the user's own symbolic links, as the shadow now has them."""
        resolved, parts, hops = "", deque(filter(None, real.split("/"))), 0
        while parts:
            part = parts.popleft()
            candidate = (
                os.path.dirname(resolved).rstrip("/") if part == ".." else f"{resolved}/{part}"
            )
            target = self._link_target(candidate) if (parts or follow) and hops < 40 else None
            if target is None:
                resolved = candidate
                continue
            hops += 1
            if os.path.isabs(target):
                resolved, target = "", target.removeprefix(self.root)
            parts.extendleft(reversed([p for p in target.split("/") if p not in ("", ".")]))
        return resolved or "/"

    def _link_target(self, real: str) -> str | None:
        try:
            target = os.readlink(self.root + real)
            return os.readlink(real) if target == real else target
        except OSError:
            return None

    def _open_up(self, folder: str) -> str:
        """Make the shadow of a directory, and those above it, real directories."""
        if not os.path.lexists(self.root):
            os.symlink("/", self.root)
        shadow = self.root
        for part in folder.rstrip("/").split("/"):
            shadow = os.path.join(shadow, part).rstrip("/")
            if os.path.islink(shadow) and os.path.isdir(shadow):
                _open_directory(shadow)
            elif not os.path.lexists(shadow) and not self._changed:
                # The directory above may be entered but not listed.
                real = shadow.removeprefix(self.root)
                if os.path.isdir(real):
                    os.symlink(real, shadow)
                    _open_directory(shadow)
        return shadow


def _open_directory(link: str) -> None:
    target = os.readlink(link)
    try:
        names = os.listdir(target)
    except PermissionError:
        names = []
    os.unlink(link)
    os.mkdir(link)
    for name in names:
        os.symlink(os.path.join(target, name), os.path.join(link, name))


def _copy_in(link: str, keep: bool = True) -> None:
    """Replace a link with a file of its own."""
    target, copy = os.readlink(link), f"{link}.jaxlint-copy"
    if keep:
        shutil.copy2(target, copy)
    else:
        open(copy, "wb").close()
    os.replace(copy, link)
