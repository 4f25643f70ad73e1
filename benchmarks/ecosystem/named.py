"""Name each file that has a finding alone, as pre-commit would, and count the findings that agree.

Only in a large project can they differ from those of the whole.
"""

import argparse
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from corpus import Row, checkout, jaxlint, read_table

_PLACE = ("path", "cell", "line", "column", "code")
_LARGE = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with a clone of each pinned project")
    compare = partial(_compare, parser.parse_args().clones, read_table("labels.tsv"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        totals = sum(pool.map(compare, read_table("pins.tsv")), Counter[str]())
    print(
        f"Of {totals['whole']} findings in {totals['files']} files, naming the file alone misses "
        f"{totals['missed']} and adds {totals['added']}."
    )


def _compare(clones: Path, labels: list[Row], pin: Row) -> Counter[str]:
    whole = {tuple(row[key] for key in _PLACE) for row in labels if row["repo"] == pin["repo"]}
    paths = sorted({place[0] for place in whole})
    if not paths:
        return Counter()
    with checkout(clones, pin["repo"], pin["commit"]) as folder:
        if sum(file.stat().st_size for file in folder.rglob("*.py")) < _LARGE:
            return Counter()
        alone = {
            tuple(str(finding[key] or "") for key in _PLACE)
            for path in paths
            for finding in jaxlint(folder, "--select=JXL1", "--", path)["findings"]
            if finding["path"] == path
        }
    for place in sorted(whole ^ alone):
        print("-" if place in whole else "+", pin["repo"], *filter(None, place), flush=True)
    return Counter(
        whole=len(whole), files=len(paths), missed=len(whole - alone), added=len(alone - whole)
    )


if __name__ == "__main__":
    main()
