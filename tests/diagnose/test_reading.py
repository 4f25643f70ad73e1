"""`--report` on stored records of each version, whole and damaged."""

import json
import os
import shutil
import zlib

import pytest
import runs
from support import FIXTURES, run, write

from jaxlint.diagnose import reading
from jaxlint.record import record_file

STORED = FIXTURES / "records/version-1.jaxlint.json"


def report(folder):
    done = run("jaxlint", "--report", "records", "--output-format=json", cwd=folder)
    return json.loads(done.stdout)


def verdicts(document):
    return {(f["line"], f["code"], f["verification"]["verdict"]) for f in document["findings"]}


@pytest.fixture
def records(project):
    (project / "records").mkdir()
    shutil.copy(STORED, project / "records")
    return project / "records"


def test_a_stored_record_opens_whole_without_jax_or_the_code(records):
    write(records.parent, {"jax.py": "raise SystemExit('JAX was imported')\n"})
    document = report(records.parent)
    assert verdicts(document) == {(6, "JXL101", "recompiles"), (7, "JXL131", "leaks")}
    assert runs.holds("holder=kept[*]", document) and runs.holds("cause=function", document)
    assert {finding["path"] for finding in document["findings"]} == {"job.py"}


@pytest.mark.parametrize("form", ["full", "concise", "json", "sarif", "github"])
def test_a_report_comes_in_every_format(records, command, form):
    status, out, _ = command("--report", "records", f"--output-format={form}")
    assert status == 1 and "JXL101" in out and "JXL131" in out
    assert ("jax.jit(lambda x: x + step)" in out) == (form == "full")


def test_the_report_of_a_job_that_failed_does_not_pass(records, command):
    assert command("--report", "records", "--exit-zero")[0] == 0
    (records / STORED.name).write_text(resealed(lambda report: report.update(ending="crashed")))
    assert command("--report", "records", "--exit-zero")[0] == 2


def resealed(change):
    document = json.loads(STORED.read_text())
    change(document["report"])
    return json.dumps(document | {"crc32": zlib.crc32(json.dumps(document["report"]).encode())})


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:1000], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace('"pid": ', '"pid": 1'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "upgrade jaxlint"),
        (lambda text: "[]", "not a jaxlint record"),
        (lambda text: resealed(lambda report: report.pop("record")), "damaged"),
    ],
)
def test_a_bad_record_is_named_and_the_others_are_read(records, command, spoil, words):
    (records / "bad.jaxlint.json").write_text(spoil(STORED.read_text()))
    status, out, _ = command("--report", "records")
    assert status == 1 and "JXL131" in out and words in out and "bad.jaxlint.json" in out
    assert command("--report", "records", "--ignore=JXL1")[0] == 2
    (records / STORED.name).unlink()
    status, _, err = command("--report", "records")
    assert status == 2 and words in err


def test_a_record_is_cut_down_to_its_limit_and_keeps_its_findings(records):
    huge = reading.read(FIXTURES / "records/runs/late_start_bad.jaxlint.json").record
    huge["samples"] = [
        one for one in huge["samples"] for _ in range(60_000 // len(huge["samples"]))
    ]
    record_file.write(str(records / STORED.name), huge, is_lasting=False)
    assert 2_000_000 < os.path.getsize(records / STORED.name) < 5_000_000
    assert verdicts(report(records.parent)) == {(18, "JXL131", "leaks")}


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("records/version-1/*")), ids=lambda f: f.name)
def test_version_1_shows_what_it_did_when_it_was_written(records, command, file):
    shutil.copy(file, records / STORED.name)
    name = file.name.replace(".jaxlint.json", ".py")
    words = next(row[2] for row in runs.rows() if row[:2] == (name, "run"))
    document = json.loads(command("--report", "records", "--output-format=json")[1])
    assert runs.unmet(name, words, document) == []


@pytest.mark.parametrize(
    "line",
    ["--record here", "--report missing", "--report .", "--report . a.py", "--report . --fix"],
)
def test_wrong_usage_gets_one_line(project, command, line):
    status, _, err = command(*line.split())
    assert status == 2 and len(err.splitlines()) == 1
