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


class Edition:
    """One version of jaxlint in one project, with a cache that `jaxlint .` has filled."""

    def __init__(self, source: Path | None, folder: Path, cache: Path) -> None:
        self._folder, self._env = folder, os.environ | {"JAXLINT_CACHE_DIR": str(cache)}
        if source:
            self._env["PYTHONPATH"] = str(source.resolve())
        self.whole, self.cold = self._timed(".")
        self.times: list[float] = []
        self.totals = Counter[str]()

    def name(self, path: str) -> list[tuple[str, Finding]]:
        """Lint one file, and return how its findings differ from those of the whole."""
        alone, seconds = self._timed(path)
        due = [finding for finding in self.whole if path in _files(finding)]
        missed = [finding for finding in due if finding not in alone]
        more = [finding for finding in alone if finding not in due]
        lesser = [f for f in more if {**f, "related": f["related"][:-1]} in self.whole]
        added = [finding for finding in more if finding not in lesser]
        self.times.append(seconds)
        self.totals.update(
            files=1, due=len(due), missed=len(missed), added=len(added), lesser=len(lesser)
        )
        return [("-", one) for one in missed] + [("+", one) for one in added]

    def _timed(self, path: str) -> tuple[list[Finding], float]:
        """The findings, and the CPU time that they took."""

        def spent() -> float:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime

        start = spent()
        return jaxlint(self._folder, "--", path, env=self._env)["findings"], spent() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with clones of pinned projects")
    parser.add_argument("--most", type=int, help="of each project's files that have findings")
    parser.add_argument("--against", type=Path, help="a checkout of jaxlint to time in turns")
    options = parser.parse_args()
    if options.against and not (options.against / "jaxlint" / "__main__.py").is_file():
        parser.error(f"{options.against} is not a checkout of jaxlint")
    sources = [None, options.against] if options.against else [None]
    titles = ["Project", "Python", "Files named", "`jaxlint .`, cold", "One file, median", "Ratio"]
    titles += ["One file, other checkout", "Ratio"] if options.against else []
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    totals = [Counter[str]() for _ in sources]
    for pin in read_table("pins.tsv"):
        if (options.clones / pin["repo"].partition("/")[2]).is_dir():
            editions = _compare(options.clones, pin, options.most, sources)
            for total, edition in zip(totals, editions, strict=True):
                total.update(edition.totals, projects=1)
    for source, total in zip(sources, totals, strict=True):
        print(
            f"{source or 'This checkout'}: in {total['projects']} projects, {total['files']} files "
            f"have {total['due']} findings. Naming each alone misses or alters {total['missed']}, "
            f"and adds {total['added']}. "
            f"It also shows {total['lesser']} for a loop that is not their costliest."
        )
    sys.exit(bool(totals[0]["missed"] or totals[0]["added"]))


def _compare(clones: Path, pin: Row, most: int | None, sources: list[Path | None]) -> list[Edition]:
    with (
        checkout(clones, pin["repo"], pin["commit"]) as folder,
        tempfile.TemporaryDirectory() as caches,
    ):
        ours, *others = (Edition(s, folder, Path(caches, str(n))) for n, s in enumerate(sources))
        files = {str(p.relative_to(folder)): p.read_bytes() for p in sorted(folder.rglob("*.py"))}
        touched = sorted({path for finding in ours.whole for path in _files(finding)})
        quiet = [p for p, text in files.items() if b"import jax" in text and p not in touched]
        for path in _spread(touched, most or len(touched)) + _spread(quiet, _QUIET_FILES):
            for sign, one in ours.name(path):
                print(sign, pin["repo"], path, one["path"], one["line"], one["code"])
            for other in others:
                other.name(path)
    size, named = sum(map(len, files.values())) / 1e6, statistics.median(ours.times or [0])
    cells = [pin["repo"], f"{size:.1f} MB", str(len(ours.times)), f"{ours.cold:.1f} s"]
    cells += [f"{named:.1f} s", f"{named / ours.cold:.2f}"]
    for theirs in (statistics.median(other.times or [1]) for other in others):
        cells += [f"{theirs:.1f} s", f"{named / theirs:.2f}"]
    print(f"| {' | '.join(cells)} |", flush=True)
    return [ours, *others]


def _files(finding: Finding) -> set[str]:
    """Those of its site and of its loop."""
    loops = (one for one in finding["related"] if one["message"].startswith("repeated by"))
    return {finding["path"], *(loop["path"] for loop in loops)}


def _spread(paths: list[str], count: int) -> list[str]:
    count = min(count, len(paths))
    return [paths[int((number + 0.5) * len(paths) / count)] for number in range(count)]


if __name__ == "__main__":
    main()
