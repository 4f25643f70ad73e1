"""What several test modules share."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import jaxlint

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"

FRESH_JIT = """\
import jax

for step in range(12):
    jax.jit(lambda x: x + step)(1.0)
"""
# A shell has its background jobs ignore SIGINT, and these tests may be one.
AS_FROM_A_TERMINAL = {
    "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    "start_new_session": True,
}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


def expectations(text):
    """The (line, code) pairs that `# expect:` comments ask for."""
    return {
        (number, code)
        for number, line in enumerate(text.splitlines(), 1)
        for code in re.findall(r"JXL\d+", line.partition("# expect:")[2])
    }


def found(text, path="example.py", select=None):
    findings = jaxlint.lint_source(textwrap.dedent(text), path, select=select)
    return {(finding.line, finding.code) for finding in findings}


def write(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def run(module, *args, cwd, env=None, **options):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )


def verify(folder, text, *args, env=None):
    """Verify `text` as a script, and give the process and each finding's verification."""
    write(folder, {"script.py": text})
    done = run(
        "jaxlint", "--verify", "--output-format=json", "script.py", *args, cwd=folder, env=env
    )
    assert done.stdout, done.stderr
    return done, [finding["verification"] for finding in json.loads(done.stdout)["findings"]]
