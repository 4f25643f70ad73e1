"""Lint a pinned commit of a local clone, without touching the clone or running its code."""

import csv
import io
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
_WANTED = (".py", ".ipynb", "pyproject.toml", ".yaml", ".yml")
_LARGEST_FILE = 4 << 20
_BLOB_MODES = ("100644", "100755")

Row = dict[str, str]


def read_table(name: str) -> list[Row]:
    with (HERE / name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


@contextmanager
def checkout(clones: Path, repo: str, commit: str) -> Iterator[Path]:
    """A scratch copy of the commit's Python files, notebooks and settings."""
    clone = clones / repo.partition("/")[2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, clone.name)
        (folder / ".git").mkdir(parents=True)
        _export(clone, repo, commit, folder)
        yield folder


def jaxlint(folder: Path, *flags: str, env: dict[str, str] | None = None) -> dict[str, Any]:
    command = [sys.executable, "-P", "-m", "jaxlint", "--output-format=json", *flags]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"jaxlint failed on {folder.name}:\n{done.stderr}")
    return json.loads(done.stdout)


def lint(clones: Path, repo: str, commit: str, select: str) -> tuple[list[dict[str, Any]], int]:
    """The findings in the commit, and its number of lines of Python."""
    with checkout(clones, repo, commit) as folder:
        lines = sum(
            file.read_bytes().count(b"\n") for file in folder.rglob("*.py") if file.is_file()
        )
        return jaxlint(folder, f"--select={select}")["findings"], lines


def _export(clone: Path, repo: str, commit: str, folder: Path) -> None:
    git = ["git", "-C", str(clone)]
    listing = subprocess.run([*git, "ls-tree", "-rz", commit], capture_output=True, text=True)
    if listing.returncode:
        sys.exit(f"{clone} must be a clone of https://github.com/{repo} that has {commit}")
    wanted = []
    for entry in filter(None, listing.stdout.split("\0")):
        details, _, name = entry.partition("\t")
        mode, _, blob = details.split()
        if mode in _BLOB_MODES and name.endswith(_WANTED):
            wanted.append((name, blob))
    asked = "".join(f"{blob}\n" for _, blob in wanted).encode()
    answers = io.BytesIO(subprocess.check_output([*git, "cat-file", "--batch"], input=asked))
    for name, _ in wanted:
        _, kind, *size = answers.readline().split()
        content = answers.read(int(size[0]) + 1)[:-1] if kind == b"blob" else None
        if content is not None and len(content) < _LARGEST_FILE:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
