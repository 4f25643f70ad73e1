"""Verify each program in programs/ several times, and count the verdicts that are wrong.

`# truth: CODE VERDICT` marks what a line really does. A `run_` program is measured with --run.
"""

import argparse
import re
import shlex
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import alone, jaxlint


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--at-once", type=int, default=2, help="two keep two cores busy")
    parser.add_argument("--only", default="", help="just the programs that this pattern finds")
    options = parser.parse_args()
    folder = Path(__file__).with_name("programs")
    programs = [path for path in sorted(folder.glob("*.py")) if re.search(options.only, path.name)]
    with ThreadPoolExecutor(options.at_once) as pool:
        counts = sum(pool.map(_score, programs * options.repeats), Counter())
    print(f"{len(programs)} programs, {options.repeats} times each: {dict(counts)}")
    return int(counts["wrong"] > 0)


def _score(program: Path) -> Counter[str]:
    truths = {
        (number, code): verdict
        for number, line in enumerate(program.read_text(encoding="utf-8").splitlines(), 1)
        for code, verdict in re.findall(r"# truth: (JXL\d+) (\w+)", line)
    }
    command = shlex.join([sys.executable, program.name])
    mode = ["--run", command] if program.name.startswith("run_") else ["--verify"]
    with alone(program) as folder:
        findings = jaxlint(folder, "--select=ALL", program.name, *mode)
    given = {(f["line"], f["code"]): f["verification"]["verdict"] for f in findings}
    counts: Counter[str] = Counter() if truths or given else Counter(right=1)
    for key in truths.keys() | given.keys():
        truth, verdict = truths.get(key, "nothing"), given.get(key, "nothing")
        score = (
            "right" if verdict == truth else "unverified" if verdict == "unverified" else "wrong"
        )
        counts[score] += 1
        if score != "right":
            print(f"{score}: {program.name}:{key[0]} {key[1]} {truth}, given {verdict}", flush=True)
    return counts


if __name__ == "__main__":
    raise SystemExit(main())
