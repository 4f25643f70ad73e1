"""Name files alone, as pre-commit would, and compare their findings with those of `jaxlint .`.

It takes the pinned projects that have a clone, and exits with 1 if any finding differs.
"""

import argparse
import os
import resource
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from corpus import Row, checkout, jaxlint, read_table

Finding = dict[str, Any]

_QUIET_FILES = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with clones of pinned projects")
    parser.add_argument("--most", type=int, help="of each project's files that have findings")
    options, totals = parser.parse_args(), Counter[str]()
    print("| Project | Python | Files named | `jaxlint .`, cold | One file, median | Ratio |")
    print("|---|---|---|---|---|---|")
    for pin in read_table("pins.tsv"):
        if (options.clones / pin["repo"].partition("/")[2]).is_dir():
            with tempfile.TemporaryDirectory() as cache:
                os.environ["JAXLINT_CACHE_DIR"] = cache
                totals += _compare(options.clones, pin, options.most)
    print(
        f"In {totals['projects']} projects, {totals['files']} files have {totals['due']} findings. "
        f"Naming each alone misses or alters {totals['missed']}, and adds {totals['added']}. "
        f"It also shows {totals['lesser']} for a loop that is not their costliest."
    )
    sys.exit(bool(totals["missed"] or totals["added"]))


def _compare(clones: Path, pin: Row, most: int | None) -> Counter[str]:
    totals, times = Counter(projects=1), []
    with checkout(clones, pin["repo"], pin["commit"]) as folder:
        whole, cold = _timed(folder, ".")
        files = {str(p.relative_to(folder)): p.read_bytes() for p in sorted(folder.rglob("*.py"))}
        touched = sorted({path for finding in whole for path in _files(finding)})
        quiet = [p for p, text in files.items() if b"import jax" in text and p not in touched]
        for path in _spread(touched, most or len(touched)) + _spread(quiet, _QUIET_FILES):
            alone, seconds = _timed(folder, path)
            due = [finding for finding in whole if path in _files(finding)]
            lesser = [f for f in alone if {**f, "related": f["related"][:-1]} in whole]
            missed = [finding for finding in due if finding not in alone]
            added = [finding for finding in alone if finding not in due + lesser]
            for sign, some in (("-", missed), ("+", added)):
                for one in some:
                    print(sign, pin["repo"], path, one["path"], one["line"], one["code"])
            totals.update(
                files=1, due=len(due), missed=len(missed), added=len(added), lesser=len(lesser)
            )
            times.append(seconds)
    size, named = sum(map(len, files.values())) / 1e6, statistics.median(times or [0])
    print(
        f"| {pin['repo']} | {size:.1f} MB | {len(times)} | {cold:.1f} s | {named:.1f} s "
        f"| {named / cold:.2f} |",
        flush=True,
    )
    return totals


def _timed(folder: Path, path: str) -> tuple[list[Finding], float]:
    """The findings, and the CPU time that they took."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = spent()
    return jaxlint(folder, "--", path)["findings"], spent() - start


def _files(finding: Finding) -> set[str]:
    """Those of its site and of its loop."""
    loops = (one for one in finding["related"] if one["message"].startswith("repeated by"))
    return {finding["path"], *(loop["path"] for loop in loops)}


def _spread(paths: list[str], count: int) -> list[str]:
    count = min(count, len(paths))
    return [paths[int((number + 0.5) * len(paths) / count)] for number in range(count)]


if __name__ == "__main__":
    main()
