"""Folders and files that only their owner can read or write, whatever the umask.

Each function raises `OSError` rather than use what is someone else's. Windows has no such modes,
and there the folder's inherited permissions apply.
"""

import os
import stat
from contextlib import suppress
from pathlib import Path

_HAS_MODES = hasattr(os, "geteuid")
_FOLDER, _FILE, _OTHERS = 0o700, 0o600, 0o077
_PLAINLY = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


def user() -> int:
    return os.geteuid() if _HAS_MODES else 0


def is_own(path: Path) -> bool:
    """A link is not, as it may lead anywhere."""
    status = path.lstat()
    return status.st_uid == user() and not stat.S_ISLNK(status.st_mode)


def make_folder(folder: Path) -> bool:
    """Make it, or close it to others, and say whether it was open to them."""
    for missing in [one for one in (*reversed(folder.parents), folder) if not one.exists()]:
        with suppress(FileExistsError):
            missing.mkdir(_FOLDER)
            missing.chmod(_FOLDER)
    if not (is_own(folder) and folder.is_dir()):
        raise PermissionError(folder)
    if was_open := not _is_private(folder.lstat()):
        folder.chmod(_FOLDER)
    # Some file systems accept a mode, and do not keep it.
    if not _is_private(folder.lstat()):
        raise PermissionError(folder)
    return was_open


def read(file: Path) -> bytes:
    with open(os.open(file, os.O_RDONLY | _PLAINLY), "rb") as stream:
        status = os.fstat(stream.fileno())
        if not (stat.S_ISREG(status.st_mode) and _is_private(status)):
            raise PermissionError(file)
        return stream.read()


def write(file: Path, content: bytes) -> None:
    """In one step, so that no reader sees a part of it."""
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.unlink(missing_ok=True)
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _PLAINLY, _FILE), "wb") as out:
        if _HAS_MODES:
            os.fchmod(out.fileno(), _FILE)
        out.write(content)
    draft.replace(file)


def _is_private(status: os.stat_result) -> bool:
    return not _HAS_MODES or (status.st_uid == user() and not status.st_mode & _OTHERS)
