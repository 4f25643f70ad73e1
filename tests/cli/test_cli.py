import json
import os
import pty
import subprocess
import sys

import pytest
from support import FRESH_JIT, run, write

import jaxlint
from jaxlint.analysis import machine
from jaxlint.syntax import summary

PER_CALL = "import jax\n\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)\n"
THROUGH_A_HELPER = """\
import jax

def smooth(x):
    é = 1; return jax.jit(lambda x: x)(x)

for _ in range(9):
    smooth(1.0)
"""


def test_full_output_shows_the_site_the_loop_and_the_remedy(project, command):
    write(project, {"fit.py": THROUGH_A_HELPER})
    assert command() == (
        1,
        """\
JXL101 warning: jax.jit of a new lambda compiles again on each pass: 9 compiles
 --> fit.py:4:19
  |
4 |     é = 1; return jax.jit(lambda x: x)(x)
  |                   ^^^^^^^^^^^^^^^^^^^^
 ::: fit.py:6:1  repeated by this loop, through smooth()
 ::: fit.py:7:5  calls smooth()
  = help: wrap it once, outside the loop, and pass what changes as arguments
  = safe fix: Wrap it once, at the top level

Checked 1 file: 1 finding. 1 fixable with --fix.
""",
        "",
    )


def test_json_follows_the_contract(project, command):
    write(project, {"fit.py": THROUGH_A_HELPER})
    _, out, err = command("--output-format", "json")
    document = json.loads(out)
    [finding] = document.pop("findings")
    assert document == {"version": 1}
    assert finding.pop("fix")["applicability"] == "safe"
    message, advice = finding.pop("message"), finding.pop("advice")
    assert message.startswith("jax.jit of a new lambda") and message.endswith(f"; {advice}")
    assert finding.pop("related")[0] == {
        "path": "fit.py",
        "cell": None,
        "line": 6,
        "column": 1,
        "message": "repeated by this loop, through smooth()",
    }
    assert finding == {
        "code": "JXL101",
        "name": "fresh-jit",
        "path": "fit.py",
        "cell": None,
        "line": 4,
        "column": 19,
        "end_line": 4,
        "end_column": 39,
        "verification": None,
        "no_fix": None,
        "severity": "warning",
        "estimate": {
            "passes": 9,
            "endless": False,
            "compiles": 9,
            "arrays": None,
            "bytes": None,
            "basis": "exact",
        },
    }
    assert err == "Checked 1 file: 1 finding. 1 fixable with --fix.\n"


def test_concise_output_is_one_line_each(project, command):
    write(project, {"a.py": FRESH_JIT})
    first, closing = command("--output-format=concise")[1].splitlines()
    assert first.startswith("a.py:4:5: JXL101 warning: jax.jit")
    assert closing == "Checked 1 file: 1 finding. 1 fixable with --fix --unsafe-fixes."


def test_a_clean_run_says_so_and_counts_the_opt_in_findings(project, command):
    write(project, {"a.py": PER_CALL, "b.py": ""})
    closing = "Checked 2 files: no findings."
    assert command() == (0, f"{closing} --extend-select JXL9 would show 1 more.\n", "")
    assert command("--ignore", "JXL901")[1] == f"{closing}\n"


@pytest.mark.parametrize(
    ("args", "codes"),
    [
        ([], ["JXL101"]),
        (["--extend-select", "JXL9"], ["JXL101", "JXL901"]),
        (["--select", "JXL901"], ["JXL901"]),
        (["--select", "ALL", "--ignore", "JXL1"], ["JXL901"]),
        (["--select", "JXL101", "--ignore", "JXL1"], ["JXL101"]),
        (["--select", "JXL102,JXL901", "--select", "JXL101"], ["JXL101", "JXL901"]),
        (["--ignore", "JXL101"], []),
    ],
)
def test_selection(project, reported, args, codes):
    write(project, {"a.py": FRESH_JIT, "b.py": PER_CALL})
    assert [finding.split()[1] for finding in reported(*args)] == codes


@pytest.mark.parametrize(
    ("args", "named"),
    [
        (["--select", "JXL1O1"], "'JXL1O1' in --select (did you mean"),
        (["--ignore", "E501"], "'E501' in --ignore"),
        (["--explain", "JXL999"], "'JXL999'"),
        (["missing.py"], "missing.py"),
        (["--device", "gpu"], "--device needs --verify"),
        (["--plot", "a.png"], "--plot needs --verify"),
        (["--verify", ".", "--plot", "a.gif"], "must end in .png"),
        (["--verify", ".", "--verify-memory", "lots"], "'lots' is not a size"),
        (["--verify", ".", "--python", "absent"], "no such interpreter"),
        (["--run", "python", "--", "a.py"], "whole command in quotes"),
        (["--verify"], "name the script"),
        (["--verify", ".", "--verify-timeout", "-3"], "'-3'"),
        (["--output-format", "xml"], "'xml'"),
        (["--ver"], "--ver"),
    ],
)
def test_wrong_usage_is_named(project, command, args, named):
    status, out, err = command(*args)
    assert (status, out) == (2, "")
    assert named in err


def test_stdin_takes_the_place_of_the_named_file(project):
    write(project, {"pkg/a.py": ""})
    done = run("jaxlint", "-", "--stdin-filename", "pkg/a.py", cwd=project, input=FRESH_JIT)
    assert (done.returncode, "--> pkg/a.py:4:5" in done.stdout) == (1, True)
    assert "--> -:4:5" in run("jaxlint", "-", cwd=project, input=FRESH_JIT).stdout


def test_version(command):
    assert command("--version")[:2] == (0, f"jaxlint {jaxlint.__version__}\n")


def test_a_path_may_start_with_a_dash(project, reported):
    write(project, {"-a b.py": FRESH_JIT})
    assert reported("--", "-a b.py") == ["-a b.py:4 JXL101"]


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(project, env, coloured):
    write(project, {"a.py": FRESH_JIT})
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    subprocess.run([sys.executable, "-m", "jaxlint"], stdout=theirs, env=environment)
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"JXL101" in shown
    assert (b"\x1b[" in shown) == coloured


def test_escapes_in_a_file_do_not_reach_the_terminal(project, command):
    write(project, {"a.py": FRESH_JIT.replace("(1.0)", "(1.0)  # \x1b[2J")})
    out = command()[1]
    assert "[2J" in out and "\x1b" not in out


def test_linting_imports_neither_jax_nor_the_users_code(project):
    write(project, {"a.py": "import b\n" + FRESH_JIT, "b.py": "open('ran', 'w')"})
    script = "import jaxlint, sys; print(len(jaxlint.lint_paths(['.'])), 'jax' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1 False\n"
    assert not (project / "ran").exists()


def test_an_internal_error_names_the_file_and_spares_the_rest(project, command, monkeypatch):
    write(project, {"a.py": "import jax\n[x for x in y]\n", "b.py": FRESH_JIT})
    monkeypatch.setitem(machine.HANDLERS, summary.Comprehension, lambda *_: 1 / 0)
    status, out, _ = command("--output-format=concise")
    assert status == 2
    assert "a.py:1:1: JXL001" in out and "ZeroDivisionError" in out and "b.py:4:5: JXL101" in out


def test_a_file_whose_name_starts_with_a_dash_needs_no_escape(project, reported):
    write(project, {"-a.py": FRESH_JIT})
    assert reported("--force-exclude", "-a.py") == reported("./-a.py") != []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("redirect", "cause"), [(">/dev/full", "No space"), (">&-", "closed")])
def test_output_that_cannot_be_written_is_a_clear_error(project, redirect, cause):
    write(project, {"a.py": FRESH_JIT})
    line = f'"{sys.executable}" -m jaxlint {redirect}'
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), cause in done.stderr) == (2, 1, True)


def test_the_closing_line_offers_no_fix_that_was_just_refused(project, command):
    write(project, {"a.py": "import jax\nfor i in range(9):\n    jax.jit(lambda x: x)(i)\n"})
    assert "fixable with" in command()[1]
    os.link(project / "a.py", project / "twin.txt")
    out = command("--fix")[1]
    assert ("Left a.py alone" in out, "fixable with" in out) == (True, False)
