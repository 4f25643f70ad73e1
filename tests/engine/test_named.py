"""Naming a file gives the findings that `jaxlint .` gives for it, however large the project."""

import json
import random

import pytest
from support import write

from jaxlint.engine import batches, link_and_check, workers

HELPER = "import jax\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)\n"
LOOP = "\ndef main():\n    while print():\n        {}(1)\n"
BALLAST = {"ballast.py": "import jax\n# " + "-" * 1_100_000 + "\n"}


@pytest.fixture
def findings(command):
    def lint(*args):
        status, out, err = command("--output-format=json", *args)
        assert status in (0, 1), err
        return json.loads(out)["findings"]

    return lint


@pytest.fixture
def agreed(findings):
    """The findings of `jaxlint .`, once each of these files, named alone, has given its share."""

    def places(finding, *starts):
        loops = (one for one in finding["related"] if one["message"].startswith(starts))
        return {finding["path"], *(loop["path"] for loop in loops)}

    def compare(names):
        whole = findings(".")
        for name in names:
            share, alone = [f for f in whole if name in places(f, "repeated by")], findings(name)
            assert [f for f in alone if name in places(f, "repeated by")] == share, name
            for extra in (f for f in alone if f not in share):
                assert name in places(extra, "also repeated by")
                assert {**extra, "related": extra["related"][:-1]} in whole
        return [f"{f['path']}:{f['line']} {f['code']} {f['severity']}" for f in whole]

    return compare


WAYS = {
    "a long chain": {
        "m0.py": "from ops import smooth as f\n",
        **{f"m{n + 1}.py": f"import m{n}\ndef f(x):\n    m{n}.f(x)\n" for n in range(4)},
        "use.py": "import m4" + LOOP.format("m4.f"),
    },
    "a re-export under a short name": {
        "pkg/__init__.py": "from .api import f\n",
        "pkg/api.py": "from ops import smooth as f\n",
        "use.py": "import pkg" + LOOP.format("pkg.f"),
    },
    "a registry": {
        "table.py": "STEPS = {}\n",
        "plugin.py": "import ops, table\ntable.STEPS['a'] = ops.smooth\n",
        "use.py": "import plugin, table" + LOOP.format("table.STEPS['a']"),
    },
    "a method that is put in place later": {
        "model.py": "class Model:\n    def step(self, x): ...\n",
        "patch.py": "import model, ops\nmodel.Model.step = lambda self, x: ops.smooth(x)\n",
        "use.py": "import patch, model" + LOOP.format("model.Model().step"),
    },
    "a method of an object that is handed over": {
        "model.py": "import ops\nclass M:\n    def __call__(self, x):\n        ops.smooth(x)\n",
        "fit.py": "def fit(model):\n    while print():\n        model(1)\n",
        "use.py": "import fit, model\ndef main():\n    fit.fit(model.M())\n",
    },
    "the base of a user": {
        "api.py": "from ops import (\n    smooth as blur,\n)\n",
        "base.py": "import jax\nclass Base:\n    def fit(self):\n        while print():\n"
        "            self.step()\n",
        "middle.py": "from base import Base\nclass Middle(Base):\n    pass\n",
        "use.py": "import api, middle\nclass User(middle.Middle):\n    def step(self):\n"
        "        api.blur(1)\n",
    },
    "a package on the way": {
        "top/__init__.py": "",
        "top/mid/__init__.py": "from ops import smooth\n",
        "top/mid/low.py": "",
        "use.py": "import top.mid.low" + LOOP.format("top.mid.smooth"),
    },
    "stars": {
        "one.py": "from ops import *\n",
        "use.py": "from one import *" + LOOP.format("smooth"),
    },
    "a guarded definition": {
        "one.py": "import ops\nif ops:\n    def relay(x):\n        ops.smooth(x)\n",
        "use.py": "import one" + LOOP.format("one.relay"),
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_in_a_large_project_a_caller_is_found_however_it_gets_the_function(project, agreed, way):
    files = {"ops.py": HELPER, **WAYS[way]}
    write(project, files | BALLAST)
    [finding] = agreed(files)
    assert finding.startswith("ops.py:3 JXL101")


def test_in_a_large_project_a_distant_caller_decides_the_severity(project, agreed):
    files = {
        "ops.py": "import jax\ndef f(x):\n    for _ in range(6):\n        jax.jit(lambda: x)()\n",
        "use.py": "import ops\ndef main():\n    for _ in range(500):\n        ops.f(1)\n",
    }
    write(project, files | BALLAST)
    assert agreed(files) == ["ops.py:4 JXL101 error"]


def test_in_a_large_project_a_distant_jit_excuses_a_loop(project, agreed):
    files = {
        "ops.py": "import jax\ndef f(x):\n    while x:\n        jax.lax.map(lambda y: y, x)\n",
        "use.py": "import jax, ops\ndef main():\n    jax.jit(ops.f)(1)\n",
    }
    write(project, files | BALLAST)
    assert agreed(files) == []


def test_a_lesser_loop_gets_the_same_finding_and_is_pointed_at(project, findings):
    script = "from ops import smooth\nfor i in range({}):\n    smooth(i)\n"
    write(project, {"ops.py": HELPER, "long.py": script.format(500), "short.py": script.format(9)})
    [whole], [named] = findings(), findings("short.py")
    also = named["related"].pop()
    assert (named, whole["severity"], whole["related"][0]["path"]) == (whole, "error", "long.py")
    assert (also["path"], also["line"], also["message"][:16]) == ("short.py", 2, "also repeated by")


@pytest.mark.parametrize("marker", [".git/HEAD", "pyproject.toml", "notes.txt"])
def test_a_loop_in_an_outer_project_counts_for_an_inner_one(tmp_path, monkeypatch, agreed, marker):
    files = {
        "libs/core/core/__init__.py": HELPER,
        "use.py": "import core" + LOOP.format("core.smooth"),
    }
    write(tmp_path, {**files, marker: "", "libs/core/pyproject.toml": ""})
    monkeypatch.chdir(tmp_path)
    assert len(agreed(files)) == 1


def test_two_projects_loops_for_one_site_keep_their_order(project, agreed):
    files = {
        "libs/core/core/__init__.py": HELPER + LOOP.format("smooth"),
        "app.py": "import core" + LOOP.format("core.smooth"),
    }
    write(project, {**files, "libs/core/pyproject.toml": ""})
    assert len(agreed(files)) == 2


def test_a_subpackage_with_its_own_pyproject_is_no_project_apart(project, agreed):
    files = {
        "top/a/__init__.py": HELPER,
        "top/b/__init__.py": "from top import a" + LOOP.format("a.smooth"),
    }
    markers = ("top/__init__.py", "top/a/pyproject.toml", "top/b/pyproject.toml")
    write(project, files | dict.fromkeys(markers, ""))
    assert len(agreed(files)) == 1


def test_with_no_marker_the_working_directory_is_the_project(tmp_path, monkeypatch, agreed):
    files = {"lib/ops.py": HELPER, "run/use.py": "from lib import ops" + LOOP.format("ops.smooth")}
    write(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    assert len(agreed(files)) == 1


def test_the_home_directory_is_not_searched_unasked_and_the_report_says_so(
    tmp_path, monkeypatch, command, reported
):
    write(tmp_path, {"ops.py": HELPER, "run/use.py": "import ops" + LOOP.format("ops.smooth")})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "Callers in other folders were not looked for" in command("ops.py")[1]
    assert reported(".") == ["ops.py:3 JXL101"]
    (tmp_path / "run/use.py").rename("use.py")
    assert reported("ops.py") == ["ops.py:3 JXL101"]


def test_a_caller_that_cannot_be_analysed_is_mentioned(project, command):
    broken = "import ops" + LOOP.format("ops.smooth") + "("
    write(project, {"ops.py": HELPER, "use.py": broken, "unrelated.py": "import jax\n("})
    for _ in ("cold", "cached"):
        status, out, _ = command("ops.py")
        assert (status, out.count("Findings that depend on it are missing")) == (0, 1)
        assert out.startswith("use.py:5: cannot analyse this file")
    assert "are missing" not in command()[1]


@pytest.fixture
def in_parts(monkeypatch):
    """Every package is linked apart from the others."""
    monkeypatch.setattr(batches, "_PART", 1)
    monkeypatch.setattr(batches, "_LIBRARY", 1)
    monkeypatch.setattr(batches, "_FEW_IMPORTS", 1)
    monkeypatch.setattr(workers, "cores", lambda: 1)


@pytest.mark.parametrize(
    "lines",
    [
        "from os import sep; from lib.ops import smooth",
        "# a late import\nfrom lib.ops import smooth",
        "'''from here import (\n'''\nfrom lib.ops import smooth",
        "from lib import (  # all (for now)\n    ops,\n)\nsmooth = ops.smooth",
        "import lib\nsmooth = lib.ops.smooth",
    ],
)
def test_a_part_is_linked_however_its_import_is_written(project, in_parts, agreed, lines):
    files = {"lib/ops.py": HELPER, "use.py": f"import jax\n{lines}{LOOP.format('smooth')}"}
    write(project, files)
    assert len(agreed(files)) == 1


def test_a_part_is_linked_if_it_loads_a_file_by_its_path(project, in_parts, agreed):
    files = {
        "ops.py": HELPER,
        "base.py": "import ops, ml_collections\ndef get_config():\n"
        "    config = ml_collections.ConfigDict()\n    config.steps = 500\n"
        "    config.step = ops.smooth\n    return config\n",
        "use.py": "import jax\nfrom ml_collections import config_flags\n"
        "CONFIG = config_flags.DEFINE_config_file('config', 'base.py')"
        + LOOP.format("CONFIG.value.step"),
    }
    write(project, files)
    assert len(agreed(files)) == 1


def test_only_the_parts_that_can_decide_a_finding_are_linked(
    project, in_parts, reported, monkeypatch
):
    use = "import jax, ops" + LOOP.format("ops.smooth")
    write(project, {"ops.py": HELPER, "a.py": use, "b.py": use, "quiet.py": "import jax, ops\n"})
    write(project, {"apart.py": HELPER})
    linked, link = [], link_and_check.link

    def recorded(paths, *rest):
        linked.extend(path.removeprefix(f"{project}/") for path in paths)
        return link(paths, *rest)

    monkeypatch.setattr(link_and_check, "link", recorded)
    assert (reported("quiet.py"), linked) == ([], ["quiet.py"])
    linked.clear()
    assert reported("b.py") == ["ops.py:3 JXL101"]
    assert sorted(linked) == ["a.py", "b.py", "ops.py", "quiet.py"]


BODIES = (
    "return jax.jit(lambda y: y)(x)",
    "return jax.lax.map(lambda y: y, x)",
    "for _ in range({count}):\n        jax.lax.map(lambda y: y, x)",
    "KEPT.append(jax.numpy.ones(1 << 20))",
    "return {other}.step(x)",
    "return jax.jit({other}.step)(x)",
    "for _ in range({count}):\n        {other}.step(x)",
)
ENDINGS = ("", "", "while True:\n    step(1)\n", "for _ in range(9):\n    {other}.step(1)\n")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("cores", [None, 1, 2], ids=["whole", "in parts", "in workers"])
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 25))]
)
def test_generated_projects_agree(project, agreed, request, monkeypatch, seed, cores):
    if cores:
        request.getfixturevalue("in_parts")
        monkeypatch.setattr(workers, "cores", lambda: cores)
    chance, names = random.Random(seed), [f"m{number}" for number in range(10)]
    files = {"m0.py": HELPER.replace("smooth", "step") + ENDINGS[2]}
    for name in names[1:]:
        text = f"import jax, {{other}}\nKEPT = []\ndef step(x):\n    {chance.choice(BODIES)}\n"
        choices = {"other": chance.choice(names), "count": chance.choice((3, 10, 500))}
        files[f"{name}.py"] = (text + chance.choice(ENDINGS)).format(**choices)
    write(project, files)
    assert agreed(files)
