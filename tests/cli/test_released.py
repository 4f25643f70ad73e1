"""What has been released stays. Add to these lists, and never take anything out."""

import dataclasses
import inspect
import json
import tomllib
from importlib.metadata import entry_points

import pytest
from support import FRESH_JIT, ROOT, run, write

import jaxlint
from jaxlint import catalogue
from jaxlint.cli import arguments
from jaxlint.report.json import SCHEMA

COMMAND_LINES = """
--explain JXL101
--output-format full|--output-format concise|--output-format json|--output-format sarif
--output-format github|-o out|--output-file out|--statistics|-e|--exit-zero|-n|--no-cache
--cache-dir here|- --stdin-filename a.py|--select JXL1,JXL9|--extend-select JXL9|--ignore ALL
--exclude a,b|--force-exclude|--ignore-noqa|--add-noqa|--fix|--fix --unsafe-fixes|--diff
--verify a.py -- --lr 1|--verify a.py --fix|--run command|--verify a.py --python python
--verify a.py --device cpu|--verify a.py --device gpu|--verify a.py --device tpu
--verify a.py --verify-timeout 5|--verify a.py --verify-memory 8G
--verify a.py --keep-snippets here|--verify a.py --plot a.png
--run command --record here|--report here|--report here --plot a.png|--min-severity error|--server
--run command --verify-timeout 5 --kill-after 5|--verify a.py --unguarded
"""
SETTINGS = """
[tool.jaxlint]
select = ["JXL1"]
extend-select = ["JXL901"]
ignore = ["JXL111"]
exclude = ["vendor"]
force-exclude = true
per-file-ignores = { "bench/*" = ["JXL101"] }
large-array-bytes = 10
jit-wrappers = ["infra.fast"]
traced-functions = ["physics.*"]
"""
CODES = """
JXL001 not-analysed, JXL101 fresh-jit, JXL102 eager-control-flow, JXL103 unstable-static-argument,
JXL104 eager-library-call, JXL105 changing-shape, JXL111 accumulated-array, JXL112 captured-array,
JXL113 unbounded-cache, JXL114 escaped-tracer, JXL121 debug-breakpoint, JXL131 observed-growth,
JXL901 compiles-per-call, JXL902 captured-array-unsized, JXL903 accumulated-per-epoch
"""
RATES = "compiles executables arrays array_bytes host_bytes device_bytes"
FIELDS = {
    "": "code name message path cell line column end_line end_column related fix verification",
    "related": "path cell line column message",
    "fix": "applicability message edits trial",
    "fix.edits": "cell line column end_line end_column text",
    "fix.trial": "applied reason before after retained_bytes",
    "fix.trial.before": RATES,
    "fix.trial.after": RATES,
    "verification": "verdict reason device jax inputs iterations per_iteration retained_bytes "
    "copied cut_down per_second iterations_left seconds_left series processes snippet",
    "verification.per_iteration": RATES,
    "verification.per_second": RATES,
    "verification.series": "name over x y",
}
FIXABLE = """\
import jax

for step in range(30):
    y = jax.jit(lambda x: x * 2)(1.0)
"""


@pytest.mark.parametrize("line", COMMAND_LINES.strip().replace("\n", "|").split("|"))
def test_flags(line):
    is_default = line == "--output-format full"
    assert (arguments.parse(line.split()) == arguments.parse([])) == is_default


def test_settings(project, reported):
    wrapped = FRESH_JIT.replace("import jax", "import infra").replace("jax.jit", "infra.fast")
    write(project, {"pyproject.toml": SETTINGS, "a.py": wrapped})
    write(project, dict.fromkeys(("vendor/a.py", "bench/a.py"), FRESH_JIT))
    assert reported(".", "vendor/a.py") == ["a.py:4 JXL101"]


def test_codes_and_their_names():
    released = dict(pair.split() for pair in CODES.split(","))
    assert released.items() <= catalogue.NAMES.items()
    assert {code for code in released if code not in catalogue.DEFAULT} == {
        "JXL901",
        "JXL902",
        "JXL903",
    }


def test_exit_codes(project, command):
    write(project, {"bad.py": FRESH_JIT, "good.py": "import jax\n"})
    lines = ["good.py", "bad.py", "bad.py -e", "missing.py", "--no-such-flag", "--version"]
    assert [command(*line.split())[0] for line in lines] == [0, 1, 0, 2, 2, 0]


def test_json_fields(tmp_path):
    write(tmp_path, {"a.py": FIXABLE})
    done = run("jaxlint", "--verify", "--fix", "--output-format=json", "a.py", cwd=tmp_path)
    document = json.loads(done.stdout)
    assert (document["version"], document["findings"]) == (1, [])
    for way, fields in FIELDS.items():
        value = document["fixed"][0]
        for key in filter(None, way.split(".")):
            value = value[key][0] if isinstance(value[key], list) else value[key]
        assert set(fields.split()) <= set(value), way


def test_the_schema_leaves_out_no_field():
    for kind, keys in SCHEMA.items():
        assert [key.split("=")[-1] for key in keys] == [f.name for f in dataclasses.fields(kind)]


def test_python_api(project):
    write(project, {"a.py": FIXABLE})
    [finding] = jaxlint.lint_paths(paths=["a.py"], select=["JXL1"])
    assert jaxlint.lint_source(source=FIXABLE, path="a.py", select=None) == [finding]
    assert inspect.signature(jaxlint.lint_source).parameters["path"].default == "<source>"
    assert isinstance(finding, jaxlint.Finding) and isinstance(jaxlint.__version__, str)
    parts = {"": finding, "related": finding.related[0], "fix": finding.fix}
    for way, value in (parts | {"fix.edits": finding.fix.edits[0]}).items():
        assert set(FIELDS[way].split()) <= set(dir(value)), way
    assert {"watch", "holders", "assert_steady"} <= set(jaxlint.__all__)
    with pytest.raises(ValueError, match="JXL0000"):
        jaxlint.lint_source("", select=["JXL0000"])


def test_entry_points_and_the_hook():
    [plugin] = entry_points(group="flake8.extension", name="JXL1")
    [script] = entry_points(group="console_scripts", name="jaxlint")
    assert (plugin.load().name, callable(script.load())) == ("jaxlint", True)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {"verify", "plot", "gpu", "server", "test"} <= set(extras["optional-dependencies"])
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text().splitlines()
    assert {"- id: jaxlint", "  entry: jaxlint --force-exclude"} <= set(hook)


def test_a_plain_lint_imports_nothing_that_only_verifying_needs(project):
    write(project, {"a.py": FRESH_JIT})
    done = run("jaxlint", "--no-cache", cwd=project, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "libcst" in imported and not imported & {"rich", "psutil", "jax", "jaxlint.verify"}
