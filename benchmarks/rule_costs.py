"""Run `jaxlint --verify` on the example of each rule page. The pages' figures come from this."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

RULES = Path(__file__).parent.parent / "rules"


def main() -> None:
    codes = sys.argv[1:] or [page.stem for page in sorted(RULES.glob("JXL[19]*.md"))]
    for code in codes:
        page = (RULES / f"{code}.md").read_text(encoding="utf-8")
        example = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "example.py").write_text(example, encoding="utf-8")
            command = [sys.executable, "-m", "jaxlint", "--verify", "--select", code, "example.py"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        verdicts = [line.strip() for line in done.stdout.splitlines() if line.strip()[:1] == "="]
        print(code, verdicts[-1] if verdicts else done.stderr, flush=True)


if __name__ == "__main__":
    main()
