"""Lint real bugs at the commit before their maintainers fixed them, and count those reported."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import lint, read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with a clone of each project")
    clones = parser.parse_args().clones
    bugs = read_table("fixed-bugs.tsv")
    commits = sorted({(bug["repo"], bug["buggy_commit"]) for bug in bugs})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = dict(
            zip(commits, pool.map(lambda c: lint(clones, *c, "ALL")[0], commits), strict=True)
        )
    by_default = by_any = 0
    for bug in bugs:
        first, last = map(int, bug["spans"].split("-"))
        codes = {
            finding["code"]
            for finding in results[bug["repo"], bug["buggy_commit"]]
            if (finding["path"], str(finding["cell"] or "")) == (bug["path"], bug["cell"])
            and first <= finding["line"] <= last
        } - {"JXL001"}
        by_default += any(code.startswith("JXL1") for code in codes)
        by_any += bool(codes)
        print(f"{' '.join(sorted(codes)) or 'missed':8} {bug['repo']} {bug['path']}")
    print(f"Of {len(bugs)} bugs, the default rules report {by_default} and all rules {by_any}.")


if __name__ == "__main__":
    main()
