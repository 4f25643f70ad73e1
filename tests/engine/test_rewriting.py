"""Changing files: nothing of the user's is lost."""

import ast
import json
import os
import random
import re
import subprocess

import pytest
from generated import program
from support import FRESH_JIT, run, verify, write

from jaxlint import cli
from jaxlint.engine import rewriting
from jaxlint.findings import Edit
from jaxlint.project.reading import read_source

BEFORE = "import jax\n# é\nif jax:\n\tfor i in range(9):\n\t\tjax.jit(lambda x: x)(i)  # why\n"
AFTER = BEFORE.replace("\tfor", "\tjitted = jax.jit(lambda x: x)\n\tfor").replace(
    "\tjax.jit(lambda x: x)(i)", "\tjitted(i)"
)
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "bare CR": lambda text: text.replace("\n", "\r").encode(),
    "a BOM": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
    "a form feed": lambda text: ("\f" + text).encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_stays_as_it_was_saved(project, command, saved):
    write(project, {"a.py": saved(BEFORE)})
    assert command("--fix")[:2] == (0, "Checked 1 file: 1 fixed, no findings left.\n")
    assert (project / "a.py").read_bytes() == saved(AFTER)


def test_a_link_and_the_mode_are_kept(project, command):
    write(project, {"real/a.txt": BEFORE})
    (project / "real/a.txt").chmod(0o750)
    (project / "a.py").symlink_to("real/a.txt")
    command("--fix", "a.py")
    assert (project / "a.py").is_symlink() and (project / "a.py").read_text() == AFTER
    assert (project / "a.py").stat().st_mode & 0o777 == 0o750
    assert os.listdir(project / "real") == ["a.txt"]


@pytest.mark.parametrize("as_list", [True, False])
def test_a_notebook_keeps_every_other_byte(project, command, as_list):
    def saved(text):
        source = f"%matplotlib inline\n{text}print('<')"
        cells = [
            {"cell_type": "markdown", "source": ["for i in range(9):"]},
            {
                "outputs": [{"source": "[1.50]"}],
                "source": source.splitlines(keepends=True) if as_list else source,
                "cell_type": "code",
            },
        ]
        document = json.dumps(
            {"cells": cells, "metadata": {"x": 1e3}}, indent=2, ensure_ascii=False
        )
        return (
            document.replace("<", "\\u003c").replace("1000.0", "1e3").replace("\n", "\r\n").encode()
        )

    write(project, {"n.ipynb": saved(BEFORE)})
    assert command("--fix")[0] == 0
    assert (project / "n.ipynb").read_bytes() == saved(AFTER)


def test_a_file_that_changed_meanwhile_is_left_alone(project, command, monkeypatch):
    write(project, {"a.py": BEFORE})
    fix = rewriting.fix

    def fix_while_the_user_types(*args):
        outcome = fix(*args)
        write(project, {"a.py": BEFORE + "typed = 1\n"})
        return outcome

    monkeypatch.setattr(rewriting, "fix", fix_while_the_user_types)
    status, out, _ = command("--fix")
    assert (status, (project / "a.py").read_text()) == (1, BEFORE + "typed = 1\n")
    assert "Left a.py alone, as it has changed since it was read." in out


def test_a_file_that_does_not_round_trip_is_left_alone(project, command):
    content = b"# coding: utf-7\n# +AGE-\n" + BEFORE.replace("é", "e").encode()
    write(project, {"a.py": content})
    assert "do not survive a round trip" in command("--fix")[1]
    assert (project / "a.py").read_bytes() == content


def test_fixes_that_overlap_or_break_the_file_are_left_out_after_few_checks(monkeypatch):
    def renaming(line, name):
        return [Edit(None, line, 1, line, 2, name)]

    checks = []
    monkeypatch.setattr(rewriting, "read_source", lambda *a: checks.append(a) or read_source(*a))
    fixes = [renaming(7, "("), *(renaming(n, "b") for n in range(1, 201)), renaming(9, "c")]
    changes = rewriting.Changes()
    assert changes.apply(read_source("a.py", b"a = 1\n" * 200), fixes) == [*range(1, 201)]
    assert (changes.after, changes.refusals) == ({"a.py": b"b = 1\n" * 200}, {})
    assert len(checks) < 20


def test_insertions_at_one_place_go_in_in_their_order():
    fixes = [[Edit(None, 1, 1, 1, 2, "z")], *([Edit(None, 1, 1, 1, 1, name)] for name in "cb")]
    changes = rewriting.Changes()
    changes.apply(read_source("a.py", b"a = 1\n"), fixes)
    assert changes.after == {"a.py": b"cbz = 1\n"}


def test_only_named_files_are_changed(project, command):
    library = "import jax\ndef f():\n    return jax.jit(lambda: 0)()\n"
    write(project, {"lib.py": library, "a.py": "import lib\nwhile True:\n    lib.f()\n"})
    assert (command("--fix", "a.py")[0], (project / "lib.py").read_text()) == (1, library)


def test_the_diff_is_a_patch_and_writes_nothing(project, command):
    write(project, {"a.py": BEFORE})
    status, patch, err = command("--diff")
    assert (status, err, (project / "a.py").read_text()) == (
        1,
        "Would fix 1 finding in 1 file.\n",
        BEFORE,
    )
    subprocess.run(["git", "apply", "-p0"], input=patch.encode(), cwd=project, check=True)
    assert ((project / "a.py").read_text(), command("--diff")[:2]) == (AFTER, (0, ""))


def test_each_finding_that_is_left_says_why(project, command):
    text = """\
        import jax, random
        for i in range(99):
            jax.jit(lambda v: v + random.random())(1.0)
            jax.jit(lambda v: v + i)(1.0)
        """
    write(project, {"a.py": text})
    for said in command("--diff")[2], command("--fix")[1]:
        assert "a.py:3:5: JXL101 not fixed: `random.random` is not known to stay the same" in said
        assert "a.py:4:5: JXL101 not fixed: its fix needs --unsafe-fixes, as " in said


def test_standard_input_is_fixed_to_standard_output(project):
    assert run("jaxlint", "--fix", "-", cwd=project, input=BEFORE).stdout == AFTER


def test_noqa_comments_are_added_and_merged(project, command):
    lines = {
        "import jax\nwhile True:": "",
        "    jax.jit(lambda: 0)()": "  # noqa: JXL101",
        "    jax.jit(lambda: 0)()  # type: ignore": "  # noqa: JXL101",
        "    jax.jit(lambda: 0)()  # NOQA:E501,W1{} too long": ", JXL101",
        "    jax.jit(lambda: '''\n    ''' and 0)()": "  # noqa: JXL101",
        "    jax.lax.cond(1, jax.debug.breakpoint, \\\n lambda: 0)": "  # noqa: JXL102, JXL121",
    }
    write(project, {"a.py": "".join(line.format("") + "\n" for line in lines)})
    assert command("--add-noqa")[:2] == (0, "Suppressed 6 findings.\n")
    expected = "".join(
        (x if "{}" in x else x + "{}").format(new) + "\n" for x, new in lines.items()
    )
    assert (project / "a.py").read_text() == expected
    assert (command()[0], command("--ignore-noqa")[0]) == (0, 1)


@pytest.mark.parametrize("seed", range(60))
def test_fixing_generated_programs_compiles_keeps_comments_and_is_idempotent(project, seed, capsys):
    text = program(random.Random(seed))
    write(project, {"a.py": text})
    flags = ["--fix", "--unsafe-fixes", "--select=ALL", "--no-cache"]
    assert cli.main(flags) < 2
    once = (project / "a.py").read_text()
    assert "alone" not in capsys.readouterr().out
    assert ast.dump(ast.parse(once)) != ast.dump(ast.parse(text))
    assert sorted(re.findall("#.*", once)) == sorted(re.findall("#.*", text))
    cli.main(flags)
    assert (project / "a.py").read_text() == once


@pytest.mark.slow
def test_only_a_fix_that_is_measured_to_help_is_written(tmp_path):
    script = """\
        import jax, jax.numpy as jnp
        x, drained = jnp.ones(3), []
        drain = getattr(drained, "cl" + "ear")
        for i in range(25):
            x = jax.jit(lambda v: v / 2)(x)
            x = jax.jit(lambda v: print(0) or v + 1)(x)
            print(i)
            drained.append(x.sum())
            drain()
        for i in range(2):
            jax.jit(lambda v: -v)(x)
        """
    done, _ = verify(tmp_path, script, "--fix", "--unsafe-fixes")
    report, text = json.loads(done.stdout), (tmp_path / "script.py").read_text()
    [trial] = [finding["fix"]["trial"] for finding in report["fixed"]]
    assert (trial["before"]["compiles"], trial["after"]["compiles"]) == (2, 1)
    reasons = [finding["fix"]["trial"]["reason"] for finding in report["findings"]]
    assert all(map(str.__contains__, reasons, ("changes a value", "refuted", "unverified"))), (
        reasons
    )
    assert (text.count("x = jitted(x)"), text.count("jitted"), ".item()" in text) == (1, 2, False)


@pytest.mark.slow
@pytest.mark.each_jax
def test_fixes_are_tried_on_snippets_captures_and_pins(tmp_path):
    script = """\
        import jax, jax.numpy as jnp
        table = jnp.ones((32, 10_000))
        @jax.jit
        def look_up(x):
            return (x @ table).sum()
        def pin():
            grid = jnp.ones(1000)
            jax.lax.cond(False, jax.debug.breakpoint, lambda: None)
        def train(x, steps):
            for i in range(steps):
                x = jax.lax.cond(i % 2 == 0, lambda: x + i, lambda: -x)
            return x
        pin()
        print(look_up(jnp.ones(32)))
        """
    done, left = verify(tmp_path, script, "--fix", "--unsafe-fixes")
    fixed = {f["code"]: f["fix"]["trial"] for f in json.loads(done.stdout)["fixed"]}
    assert (done.returncode, left, sorted(fixed)) == (0, [], ["JXL102", "JXL112", "JXL121"])
    assert (fixed["JXL112"]["retained_bytes"], fixed["JXL102"]["after"]["compiles"]) == (0, 0)


@pytest.mark.slow
@pytest.mark.each_jax
def test_a_trial_compares_a_large_array_without_copying_it(tmp_path):
    script = """\
        import jax, jax.numpy as jnp, numpy as np
        def as_array(value, *args, convert=np.asarray, **kwargs):
            if getattr(value, "size", 0) > 100_000:
                raise SystemExit("copied")
            return convert(value, *args, **kwargs)
        np.asarray = as_array
        x = jnp.ones(1_000_000)
        for i in range(25):
            x = jax.jit(lambda v: v + 1)(x)
        """
    done, _ = verify(tmp_path, script, "--fix")
    [trial] = [finding["fix"]["trial"] for finding in json.loads(done.stdout)["fixed"]]
    assert trial["after"]["compiles"] == 0
    assert int(re.search(r"(\d+) values agree", trial["reason"])[1]) > trial["passes"] >= 25


def test_a_command_is_never_run_to_try_fixes(project, command):
    write(project, {"a.py": FRESH_JIT})
    assert command("--fix", "--run", "true")[::2] == (
        2,
        "jaxlint: error: --run cannot be used with --fix\n",
    )
