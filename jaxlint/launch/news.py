"""Read a job's records while it runs, and say each finding once."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from jaxlint.config import Configuration
from jaxlint.diagnose import job, reading
from jaxlint.engine.result import Result, order
from jaxlint.findings import Finding
from jaxlint.launch import waiting
from jaxlint.launch.attach import Plan
from jaxlint.launch.progress import say
from jaxlint.record.schema import Record
from jaxlint.report import concise, words

_LOOK_SECONDS = 1.0
_LOOK_SHARE = 0.02
_STANDING_SECONDS = 10.0


class News:
    """A buffer may yet be drained, so a finding first has to double its cost, or stand a while."""

    def __init__(self, plan: Plan, configuration: Configuration) -> None:
        self._plan, self._configuration = plan, configuration
        self._due = 0.0
        self._processes: list[int] = []
        self._first_seen: dict[object, tuple[float, int]] = {}
        self._said: set[object] = set()

    def look(self) -> list[int]:
        """Gives the processes that are being recorded."""
        if (began := time.monotonic()) > self._due:
            # Nothing may keep jaxlint from waiting for the job.
            with suppress(Exception):
                records = [*records_of(self._plan).values()]
                self._processes = [one["process"]["pid"] for one in records if is_running(one)]
                self._tell(self._findings(records), began)
            self._due = began + max(_LOOK_SECONDS, (time.monotonic() - began) / _LOOK_SHARE)
        return self._processes

    def _findings(self, records: list[Record]) -> list[Finding]:
        """The errors and warnings of a job that ended now."""
        for record in records:
            # Until NumPy arrays are seen to come amid the work, the job may be loading its data.
            record["piles"] = [p for p in record["piles"] if p["stack"] or p["amid_work"] > 1]
            record["ending"] = "finished"
        result = Result()
        job.judge([*map(job.Measured, records)]).add_to(result, self._configuration)
        return [one for one in result.findings if one.is_confirmed and one.severity != "note"]

    def _tell(self, findings: list[Finding], now: float) -> None:
        earlier, self._first_seen = self._first_seen, {}
        for finding in findings:
            key, cost = order(finding), finding.estimate.compiles or finding.estimate.bytes or 0
            since, first = self._first_seen[key] = earlier.get(key, (now, cost))
            if key not in self._said and (cost >= 2 * first or now - since > _STANDING_SECONDS):
                self._said.add(key)
                line = concise.render(replace(finding, verification=None), words.Paint(False))
                say(f"jaxlint, so far: {line.rstrip()}")


def records_of(plan: Plan) -> dict[Path, Record]:
    """What each measured process has written down so far."""
    found = {}
    for file in reading.files(plan["records"], plan["run"]) if plan["records"] else ():
        with suppress(reading.Unreadable):
            found[file] = reading.read(file, is_trusted=True).record
    return found


def is_running(record: Record) -> bool:
    who = record["process"]
    with suppress(psutil.Error):
        is_here = record["ending"] == "running" and who["host"] == os.uname().nodename
        return is_here and bool(waiting.running([psutil.Process(who["pid"])]))
    return False
