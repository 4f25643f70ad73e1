"""The formats for other programs, and the flags that ease jaxlint into a code base."""

import json
import os
import re
from pathlib import Path

import pytest
from support import FRESH_JIT, run, write

NASTY = "::warning::\n[a](b){0}%,\x1b[31m##[error].py"
HOSTILE = "import jax.numpy as jnp\nd = {'\x1b[2J{0}##[error]': []}\nfor i in range(9):\n"
HOSTILE += "    d['\x1b[2J{0}##[error]'].append(jnp.ones(2).sum())\n"


def validate(sarif):
    """`.ci/run` fetches the schema, which is not ours to keep here."""
    if "SARIF_SCHEMA" not in os.environ:
        pytest.skip("SARIF_SCHEMA does not name the schema's file")
    import jsonschema

    jsonschema.validate(sarif, json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text()))


@pytest.mark.parametrize("style", ["full", "concise", "json", "sarif", "github", "diff"])
def test_nothing_in_a_file_or_its_name_is_acted_on(project, command, style):
    write(project, {NASTY: HOSTILE})
    flags = ["--diff", "--unsafe-fixes"] if style == "diff" else ["--output-format", style]
    status, out, _ = command(*flags)
    assert status == 1 and "\x1b" not in out
    assert style == "json" or "##[" not in out
    assert re.findall(r"(?m)^\s*::\w+", out) == ["::notice"] * (style == "github")


def test_github_annotations(project, command):
    write(project, {"a,b.py": FRESH_JIT})
    head, _, message = command("--output-format=github")[1].rpartition("::")
    assert (
        head == "::warning title=jaxlint (JXL101),file=a%2Cb.py,line=4,endLine=4,col=5,endColumn=32"
    )
    assert message.endswith("%0Aa,b.py:3:1: repeated by this loop\n")


def test_sarif_has_places_and_escapes_messages(project, command):
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": FRESH_JIT}]})
    write(project, {"a b.py": HOSTILE, "n.ipynb": notebook, "z.py": "("})
    sarif = json.loads(command("--output-format=sarif")[1])
    [only] = sarif["runs"]
    first, in_notebook, _ = only["results"]
    place = first["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("a%20b.py", 4)
    assert r"\[2J{{0}}" in first["message"]["text"]
    assert first["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 3
    assert in_notebook["message"]["text"].startswith("cell 1, line 4: ")
    rules = only["tool"]["driver"]["rules"]
    assert all(rules[result["ruleIndex"]]["id"] == result["ruleId"] for result in only["results"])
    assert all(rule["fullDescription"]["text"] for rule in rules)
    validate(sarif)


@pytest.mark.slow
def test_sarif_has_verdicts(tmp_path):
    write(tmp_path, {"a.py": FRESH_JIT})
    sarif = json.loads(
        run("jaxlint", "--verify", ".", "--output-format=sarif", cwd=tmp_path).stdout
    )
    assert sarif["runs"][0]["results"][0]["properties"]["verification"]["verdict"] == "recompiles"
    validate(sarif)


def test_statistics_an_output_file_and_exit_zero(project, command):
    write(project, {"a.py": FRESH_JIT, "b.py": FRESH_JIT + "jax.debug.breakpoint()\n"})
    status, out, err = command("--statistics", "--exit-zero", "--output-file", "out/counts.txt")
    assert (status, out, err.startswith("Checked 2 files: 3 findings.")) == (0, "", True)
    assert (project / "out/counts.txt").read_text() == (
        "2\tJXL101\tfresh-jit (2 with a fix)\n1\tJXL121\tdebug-breakpoint (1 with a fix)\n"
    )
    assert command("--exit-zero", "absent.py")[0] == command("--output-file", "a.py")[0] == 2
    assert (project / "a.py").read_text() == FRESH_JIT
