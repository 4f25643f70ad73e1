"""Run one child process to its end, whatever the script does."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path

from jaxlint.verify.environment import last_line
from jaxlint.verify.probe.protocol import Plan, Report

_LAUNCHER = str(Path(__file__).with_name("probe") / "launch.py")
_GRACE_SECONDS = 5.0
"""Time for the child to report by itself after the timeout, before it is killed."""
_CHUNK = 4096


def run(plan: Plan, environment: dict[str, str]) -> Report:
    scratch = Path(plan["scratch"])
    (scratch / "tmp").mkdir()
    (scratch / "plan.json").write_text(json.dumps(plan), encoding="utf-8")
    tail: deque[bytes] = deque(maxlen=4)
    child = subprocess.Popen(
        [sys.executable, "-P", _LAUNCHER, str(scratch / "plan.json")],
        env={
            **environment,
            "TMPDIR": str(scratch / "tmp"),
            "CUDA_CACHE_PATH": str(scratch / "tmp"),
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stderr is not None
    chunks = iter(partial(os.read, child.stderr.fileno(), _CHUNK), b"")
    reader = threading.Thread(target=tail.extend, args=(chunks,), daemon=True)
    reader.start()
    status = None
    try:
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(plan["timeout"] + _GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    reader.join(1)
    if not reader.is_alive():
        child.stderr.close()
    return _read_report(plan, status, last_line(b"".join(tail.copy()).decode(errors="replace")))


def _read_report(plan: Plan, status: int | None, said: str) -> Report:
    report: Report = {
        "ending": "running",
        "cause": None,
        "cut_short": False,
        "device": None,
        "jax": None,
        "refused": [],
        "observations": [],
    }
    with suppress(OSError, ValueError):
        report = json.loads(Path(plan["report"]).read_text(encoding="utf-8"))
    if report["ending"] == "running":
        report["ending"] = "timeout" if status is None else "crashed"
        if status is not None:
            killed = status < 0 and signal.strsignal(-status)
            report["cause"] = (
                f"it was killed ({killed})" if killed else f"it exited with status {status}"
            )
    if said and report["cause"] and report["cause"].startswith("it "):
        report["cause"] += f" after printing: {said}"
    return report
