"""The real flake8, ruff and pre-commit, and jaxlint as it is installed elsewhere."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from support import FIXTURES, FRESH_JIT, ROOT, run, write

import jaxlint
from jaxlint.report import github

NOQA = """\
import jax

for i in range(9):
    jax.jit(lambda: i)()  # noqa
    jax.jit(lambda: i)()  # noqa: JXL101
    jax.jit(lambda: i)()  # NOQA:E501,JXL1 because
    jax.jit(lambda: i)()  # noqa: JXL102
    jax.jit(lambda: i)()  #noqa
    jax.jit(
        lambda: i
    )()  # noqa: JXL101
    y = jax.jit(lambda: i)() + \\
        1  # noqa: JXL101
    jax.jit(lambda: '''
    ''')()  # noqa: JXL101
"""


def flake8(*args, cwd, **options):
    done = run("flake8", "--isolated", *args, cwd=cwd, **options)
    assert not done.stderr
    return sorted(line for line in done.stdout.splitlines() if " JXL" in line)


def ours(*paths, select=None):
    findings = jaxlint.lint_paths(paths, select=select)
    return sorted(
        f"{f.path}:{f.line}:{f.column}: {f.code} {f.severity}: {f.message}" for f in findings
    )


def test_flake8_gives_the_findings_of_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixtures = FIXTURES.glob("JXL*/*.py")
    write(tmp_path, {f"{p.parent.name}_{p.name}": p.read_bytes() for p in fixtures})
    names = sorted(path.name for path in tmp_path.iterdir())
    everything = ours(*names, select=["JXL"])
    assert len(everything) > 100
    assert flake8("--extend-select=JXL9", *names, cwd=tmp_path) == everything


def test_flake8_leaves_opt_in_rules_off_even_with_ignore(project):
    write(project, {"a.py": FRESH_JIT + "def f(x):\n    jax.jit(lambda: x)()\n"})
    assert (
        flake8("--ignore=E1", "a.py", cwd=project) == ours("a.py") != ours("a.py", select=["JXL"])
    )


@pytest.mark.parametrize("name", ["unsaved/a.py", "a.ipynb"])
def test_flake8_on_stdin(project, name):
    [line] = flake8("--stdin-display-name", name, "-", cwd=project, input=FRESH_JIT)
    assert line.startswith(f"{name}:4:5: JXL101")


SPREAD = {
    "ops.py": """\
        import jax
        def smooth(x):
            return jax.jit(lambda x: x)(x)
        def scanned(x):
            for _ in range(50):
                x = jax.lax.map(lambda y: y, x)
        """,
    "train.py": "import jax, ops\njax.jit(ops.scanned)(1)\nwhile True:\n    ops.smooth(1)\n",
}


def places(lines):
    return [" ".join(line.removeprefix("./").split()[:2]) for line in lines]


@pytest.mark.parametrize("paths", [["."], [], ["ops.py"], ["-j2", "ops.py", "train.py"]], ids=str)
def test_flake8_finds_a_loop_elsewhere_and_knows_of_a_jit(project, paths):
    write(project, SPREAD)
    [line] = flake8(*paths, cwd=project)
    assert places([line]) == ["ops.py:3:12: JXL101"] and "(train.py:3: repeated by" in line


def test_flake8_shows_a_fault_elsewhere_on_its_loop_unless_that_has_a_noqa(project):
    write(project, SPREAD)
    [line] = flake8("--jaxlint-project", "train.py", cwd=project)
    assert line.startswith("train.py:3:1: JXL101 error: in ops.py:3, ")
    write(project, {"ops.py": SPREAD["ops.py"].replace("x)(x)", "x)(x)  # noqa: JXL101")})
    assert flake8("--jaxlint-project", "train.py", cwd=project) == []


def test_flake8_with_the_project_is_not_misled_by_a_link_or_a_template(project):
    write(project, {**SPREAD, "template/a.py": "", "template/pyproject.toml": "{{ name }}"})
    (project / "alias.py").symlink_to("ops.py")
    lines = flake8("--jaxlint-project", "alias.py", "ops.py", "template/a.py", cwd=project)
    assert places(lines) == ["alias.py:3:12: JXL101", "ops.py:3:12: JXL101"]


def test_flake8_takes_unsaved_text_from_stdin_and_can_be_told_to_see_it_alone(project):
    write(project, SPREAD)
    unsaved = "\n" + (project / "ops.py").read_text()
    flags = ("--select=JXL1", "--stdin-display-name=ops.py", "-")
    assert places(flake8(*flags, cwd=project, input=unsaved)) == ["ops.py:4:12: JXL101"]
    alone = flake8("--no-jaxlint-project", *flags, cwd=project, input=unsaved)
    assert places(alone) == ["ops.py:7:13: JXL102"]
    write(project, {".flake8": "[flake8]\njaxlint-project = false\n"})
    assert run("flake8", *flags, cwd=project, input=unsaved).stdout.splitlines() == alone


def test_flake8_marks_a_lesser_loop_and_mentions_a_caller_that_is_broken(project):
    short = "import ops\nfor i in range(9):\n    ops.smooth(i)\n"
    write(project, {**SPREAD, "short.py": short, "old.py": "import short\n("})
    done = run("flake8", "--select=JXL1", "short.py", cwd=project)
    assert done.stdout.startswith("short.py:2:1: JXL101 error: in ops.py:3, ")
    assert done.stderr.startswith("jaxlint: old.py:2: cannot analyse")


def test_the_api_of_flake8_sees_an_edit_between_two_checks(project):
    host = """\
        from flake8.api.legacy import get_style_guide
        guide = get_style_guide(select=["JXL1"])
        guide.check_files(["ops.py"])
        with open("train.py", "w") as stream:
            stream.write("import ops")
        guide.check_files(["ops.py"])
        """
    write(project, {**SPREAD, "host.py": host})
    lines = run("host", cwd=project).stdout.splitlines()
    assert places(lines) == ["ops.py:3:12: JXL101", "ops.py:6:13: JXL102"]


def test_the_settings_for_vs_code_do_not_hide_a_file_that_flake8_cannot_parse(project):
    [settings] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.S)
    write(project, {"a.py": FRESH_JIT + "("})
    assert "E999" in run("flake8", *json.loads(settings)["flake8.args"], cwd=project).stdout


def test_flake8_links_the_project_once_and_still_lints_what_git_ignores(project):
    counting = """\
        from flake8.main import cli
        from jaxlint.engine import link_and_check
        link = link_and_check.link
        def counted(paths, *rest):
            print("linked", len(paths), flush=True)
            return link(paths, *rest)
        link_and_check.link = counted
        cli.main(["--jaxlint-project", "--select=JXL1", "-j2", "--exclude=counting.py"])
        """
    write(project, {**SPREAD, "counting.py": counting, "local.py": FRESH_JIT})
    write(project, {".gitignore": "local.py\ncounting.py\n"})
    assert places(run("counting", cwd=project).stdout.splitlines()) == [
        *("linked 2", "linked 1"),
        *("local.py:4:5: JXL101", "ops.py:3:12: JXL101"),
    ]


def test_a_process_that_runs_flake8_again_and_again_keeps_only_the_last_link(project):
    host = """\
        import gc
        from flake8.main import cli
        from jaxlint.analysis.graph import Context
        for number in range(4):
            with open("train.py", "a") as stream:
                stream.write("# edited\\n")
            cli.main(["--jaxlint-project", "--select=JXL1", "-q", "ops.py"])
            if number in (0, 3):
                gc.unfreeze()
                print(gc.isenabled(), sum(type(one) is Context for one in gc.get_objects()))
                gc.freeze()
        """
    write(project, {**SPREAD, "host.py": host, ".gitignore": "host.py\n"})
    first, last = (line for line in run("host", cwd=project).stdout.splitlines() if " " in line)
    assert first == last != "True 0" and first.startswith("True")


def test_noqa_means_the_same_in_both(project):
    write(project, {"a.py": NOQA, "b.py": "# flake8: noqa\n" + FRESH_JIT})
    assert [line.split(":")[1] for line in ours("a.py", "b.py")] == ["7", "8", "9"]
    assert flake8("a.py", "b.py", cwd=project) == ours("a.py")


@pytest.mark.parametrize(
    "line",
    [
        "# flake8: noqa: JXL101",
        "  # FLAKE8=NOQA:JXL1,W2",
        "x = 1  # flake8: noqa: JXL101",
        "# flake8:\nnoqa = 1",
    ],
)
def test_a_line_for_the_whole_file_means_the_same_in_both(project, line):
    write(project, {"a.py": f"{line}\n{FRESH_JIT}".encode()})
    assert flake8("a.py", cwd=project) == ours("a.py")


def test_flake8_reads_our_settings_and_survives_bad_ones(project):
    write(project, {"a/a.py": FRESH_JIT, "a/pyproject.toml": "[tool.jaxlint]\nignore=['JXL101']"})
    write(project, {"b/a.py": FRESH_JIT, "b/pyproject.toml": "[tool.jaxlint]\nverify=true"})
    [line] = flake8("a", "b", cwd=project)
    assert line.startswith("b/a.py:1:1: JXL001") and "'verify'" in line


def documented(language, containing):
    blocks = re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/integrations.md").read_text(), re.S
    )
    return next(block for block in blocks if containing in block)


@pytest.mark.parametrize("as_documented", [True, False])
def test_ruff_keeps_our_comments_only_as_documented(project, as_documented):
    text = FRESH_JIT.replace("(1.0)", "(1.0)  # noqa: JXL101")
    settings = documented("toml", "tool.ruff") if as_documented else ""
    write(project, {"a.py": text, "pyproject.toml": settings})
    run("ruff", "check", "--select=RUF100,RUF102", "--fix", "--no-cache", "a.py", cwd=project)
    assert ((project / "a.py").read_text() == text) == as_documented


def test_the_ten_annotations_that_github_shows_are_the_costliest(project):
    counts = [9, *range(20, 31), 5000]
    write(project, {f"{n:04}.py": FRESH_JIT.replace("12", str(n)) for n in counts})
    findings = jaxlint.lint_paths(["."])
    notice, *lines = github.render_all(findings)
    assert notice.startswith("::notice ") and notice.endswith("12 errors, 1 warning.\n")
    assert [int(re.search(r"file=(\d+)", line)[1]) for line in lines] == counts[::-1]
    assert len(list(github.render_all(findings[:11]))) == 11


def git(*args, cwd):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *args], cwd=cwd, check=True, capture_output=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The project as it stands, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("jaxlint", "rules"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    for step in (["init"], ["add", "."], ["commit", "-m", "snapshot"]):
        git(*step, cwd=folder)
    return folder


@pytest.mark.slow
def test_pre_commit(repository, tmp_path):
    work = tmp_path / "work"
    cells = '{"cells": [{"cell_type": "code", "source": "import jax\\njax.debug.breakpoint()"}]}'
    files = {"a.py": FRESH_JIT, "n.ipynb": cells, "vendor/a.py": FRESH_JIT, "notes.txt": "("}
    write(work, {**files, "pyproject.toml": "[tool.jaxlint]\nexclude = ['vendor']"})
    git("init", cwd=work), git("add", ".", cwd=work)
    home = {"PRE_COMMIT_HOME": str(tmp_path / "home")}
    done = run("pre_commit", "try-repo", repository, "--all-files", cwd=work, env=home)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "--> a.py:4:5" in done.stdout and "--> n.ipynb:cell 1:2:1" in done.stdout
    assert "Checked 2 files: 2 findings." in done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.slow
def test_installed_elsewhere_it_lints_explains_and_verifies(repository, tmp_path, origin):
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        assert run("build", "--outdir", tmp_path, repository, cwd=tmp_path).returncode == 0
        [requirement] = tmp_path.glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(requirement).namelist()}
        assert tops == {"jaxlint", f"jaxlint-{jaxlint.__version__}.dist-info"}
    target = tmp_path / "installed"
    done = run("pip", "install", "--no-deps", "--target", target, requirement, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    write(tmp_path, {"work/a.py": FRESH_JIT})

    def installed(*args):
        env = {"PYTHONPATH": str(target), "PATH": ""}
        return subprocess.run(
            args, cwd=tmp_path / "work", env=env, capture_output=True, text=True
        ).stdout

    assert str(target) in installed(sys.executable, "-c", "import jaxlint; print(jaxlint)")
    assert installed(target / "bin/jaxlint", "--explain", "JXL101").startswith("# JXL101")
    assert "recompiles: 1 compile per iteration" in installed(
        target / "bin/jaxlint", "--verify", "a.py"
    )
