"""Record the programs in `fixtures/runs` anew, for the tests that replay them.

python benchmarks/verify/store_records.py [PATTERN]
"""

import csv
import json
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from common import ROOT, alone

from jaxlint.record import record_file

_STORE = ROOT / "fixtures/records/runs"


def _store(program: Path) -> None:
    with alone(program) as folder:
        command = shlex.join([sys.executable, program.name])
        jaxlint = [sys.executable, "-m", "jaxlint", program.name, "--record=.", "--run", command]
        subprocess.run(jaxlint, cwd=folder, capture_output=True)
        for old in _STORE.glob(f"{program.stem}.*"):
            old.unlink()
        for number, file in enumerate(folder.glob(f"*{record_file.SUFFIX}")):
            text = file.read_text().replace(str(folder.resolve()), "/job")
            text = text.replace(sysconfig.get_path("purelib"), "/site-packages")
            record = json.loads(text)["report"]
            record["process"]["host"] = "node"
            name = program.stem + f".{number}" * bool(number) + record_file.SUFFIX
            record_file.write(str(_STORE / name), record, is_lasting=False)


def main() -> None:
    _STORE.mkdir(exist_ok=True)
    for table in ROOT.glob("fixtures/runs/**/expected.tsv"):
        for name, mode, _ in csv.reader(table.read_text().splitlines(), delimiter="\t"):
            if mode == "run" and re.search("".join(sys.argv[1:]), name):
                _store(table.with_name(name))


if __name__ == "__main__":
    main()
