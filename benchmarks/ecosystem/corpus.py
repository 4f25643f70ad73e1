"""Lint a pinned commit of a local clone, without touching the clone or running its code."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
_WANTED = (".py", ".ipynb", "pyproject.toml")
_LARGEST_FILE = 4 << 20
_BLOB_MODES = ("100644", "100755")

Row = dict[str, str]


def read_table(name: str) -> list[Row]:
    with (HERE / name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def lint(clones: Path, repo: str, commit: str) -> tuple[list[dict[str, Any]], int]:
    """Every finding in the commit, opt-in ones too, and its number of lines of Python."""
    clone = clones / repo.partition("/")[2]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, clone.name)
        (folder / ".git").mkdir(parents=True)
        lines = _export(clone, repo, commit, folder)
        command = [sys.executable, "-P", "-m", "jaxlint", "--select=ALL", "--output-format=json"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"jaxlint failed on {repo}:\n{done.stderr}")
    return json.loads(done.stdout)["findings"], lines


def _export(clone: Path, repo: str, commit: str, folder: Path) -> int:
    git = ["git", "-C", str(clone)]
    listing = subprocess.run([*git, "ls-tree", "-rz", commit], capture_output=True, text=True)
    if listing.returncode:
        sys.exit(f"{clone} must be a clone of https://github.com/{repo} that has {commit}")
    lines = 0
    for entry in filter(None, listing.stdout.split("\0")):
        details, _, name = entry.partition("\t")
        mode, _, blob = details.split()
        if mode in _BLOB_MODES and name.endswith(_WANTED):
            read = subprocess.run([*git, "cat-file", "blob", blob], capture_output=True)
            if not read.returncode and len(read.stdout) < _LARGEST_FILE:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(read.stdout)
                lines += read.stdout.count(b"\n") if name.endswith(".py") else 0
    return lines
