"""Give this process a private view of every file system, in which changes go to scratch space.

It takes a mount namespace and overlayfs, which Linux 5.11 gives to any user unless they have been
turned off. Native code is then redirected just as Python is, and every path keeps its name.
"""

from __future__ import annotations

import ctypes
import errno
import functools
import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from .overlay_links import SHARED_MEMORY, is_within
from .redirection import Unbinding

_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 32, 1 << 12, 1 << 14, 1 << 18
_LOCKED_FLAGS = 2 | 4 | 8
"""nosuid, nodev and noexec, which a remount has to repeat."""
_FOR_DRIVERS = ("/dev", "/proc", "/sys")


def enter(scratch: str, folders: Collection[str], real_files: Collection[str]) -> None:
    """Raise `OSError` unless each of `folders` can be changed in private.

    The process must have one thread, and cannot go on after an error. `real_files` stay writable.
    """
    working = os.getcwd()
    view = _View(scratch, folders, is_privileged=_leave_namespace())
    # From here on no mount reaches the rest of the machine.
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    view.add("/")
    if os.path.isdir(SHARED_MEMORY):
        view.add(os.path.realpath(SHARED_MEMORY))
    for path in (scratch, *filter(os.path.isfile, real_files)):
        _mount(path, view.root + os.path.realpath(path), _BIND)
    os.chroot(view.root)
    os.chdir(working)
    if any(os.statvfs(folder).f_flag & os.ST_RDONLY for folder in folders):
        raise OSError(errno.EROFS, "the working directory cannot be overlaid")
    for name in ("rename", "replace"):
        setattr(os, name, Unbinding(functools.partial(_rename, getattr(os, name))))


def _call(name: str, *args: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _call("mount", *names, ctypes.c_ulong(flags), os.fsencode(options))


def _leave_namespace() -> bool:
    """Say whether that worked without a user namespace."""
    with suppress(PermissionError):
        _call("unshare", _NEW_MOUNTS)
        return True
    user, group = os.geteuid(), os.getegid()
    _call("unshare", _NEW_USER | _NEW_MOUNTS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as stream:
            stream.write(text)
    return False


def _mount_points() -> set[str]:
    points = set()
    with open("/proc/self/mounts", "rb") as stream:
        for _, escaped, kind, *_ in map(bytes.split, stream):
            point = os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), escaped))
            if kind == b"autofs" and not any(is_within(point, top) for top in _FOR_DRIVERS):
                raise OSError(errno.ENOTSUP, "what is mounted on demand would be out of sight")
            points.add(point)
    return points


class _View:
    def __init__(self, scratch: str, folders: Collection[str], is_privileged: bool) -> None:
        self._store = os.path.join(scratch, "layers")
        self._numbers = itertools.count()
        self._folders = folders
        self._options = "volatile," + ("redirect_dir=on" if is_privileged else "userxattr")
        self._points = _mount_points()
        self.root = self._new_folder()

    def _new_folder(self) -> str:
        folder = os.path.join(self._store, str(next(self._numbers)))
        os.makedirs(folder)
        return folder

    def add(self, path: str) -> None:
        """Put a directory or file into the view, with all that is mounted under it."""
        below = [point for point in self._points - {path} if is_within(point, path)]
        if path in _FOR_DRIVERS:
            _mount(path, self.root + path, _BIND | _RECURSIVE)
        elif os.path.isdir(path) and self._overlay(path):
            for point in sorted(below):
                is_top = not any(other != point and is_within(point, other) for other in below)
                if is_top and os.path.exists(point):
                    self.add(point)
            # On some systems these are plain directories.
            for top in _FOR_DRIVERS if path == "/" else ():
                if top not in below and os.path.isdir(top):
                    self.add(top)
        elif below:
            self._add_entries(path)
        else:
            _mount(path, self.root + path, _BIND)
            kept = os.statvfs(path).f_flag & _LOCKED_FLAGS
            _mount("none", self.root + path, _REMOUNT | _BIND | _READ_ONLY | kept)

    def _overlay(self, path: str) -> bool:
        upper, work = self._new_folder(), self._new_folder()
        os.chmod(upper, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IRWXU)
        # The kernel would copy these on the first change, but not if they are another user's.
        for folder in self._folders:
            if is_within(folder, path) and os.stat(folder).st_dev == os.stat(path).st_dev:
                os.makedirs(os.path.join(upper, os.path.relpath(folder, path)), exist_ok=True)
        layers = [re.sub(r"[\\,:]", r"\\\g<0>", folder) for folder in (path, upper, work)]
        options = "lowerdir={},upperdir={},workdir={},".format(*layers) + self._options
        with suppress(OSError):
            _mount("overlay", self.root + path, 0, "overlay", options)
            return True
        return False

    def _add_entries(self, folder: str) -> None:
        """Only a privileged user may overlay a directory that has mounts under it."""
        _mount(self._new_folder(), self.root + folder, _BIND)
        for name in os.listdir(folder) if os.access(folder, os.X_OK) else ():
            path = os.path.join(folder, name)
            if os.path.islink(path):
                os.symlink(os.readlink(path), self.root + path)
            elif os.path.isdir(path):
                os.mkdir(self.root + path)
                self.add(path)
            elif os.path.exists(path):
                os.close(os.open(self.root + path, os.O_CREAT))
                self.add(path)


def _rename(original: Callable[..., None], src: Any, dst: Any, **kwargs: Any) -> None:
    """An overlay may refuse to move an old directory, or to move anything to another overlay."""
    try:
        original(src, dst, **kwargs)
    except OSError as error:
        if error.errno != errno.EXDEV or kwargs:
            raise
        is_folder = os.path.isdir(src) and not os.path.islink(src)
        with suppress(FileNotFoundError):
            (os.rmdir if is_folder else os.unlink)(dst)
        if is_folder:
            shutil.copytree(src, dst, symlinks=True)
            shutil.rmtree(src)
        else:
            shutil.copy2(src, dst, follow_symlinks=False)
            os.unlink(src)
