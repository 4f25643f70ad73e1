"""A cached run always equals an uncached one, and workers change nothing either."""

import os
import random
import stat
import subprocess
import sys
import zlib

import pytest
from generated import program
from support import FIXTURES, FRESH_JIT, ROOT, run, write

from jaxlint.engine import batches, workers, workspace
from jaxlint.engine.cache import Cache
from jaxlint.project.disk import Disk, digest

HELPER = "import jax\ndef smooth(x):\n    return jax.jit(lambda x: x)(x)\n"
FILES = {
    "lib.py": HELPER,
    "train.py": "import lib, extra\nfor i in range(9):\n    lib.smooth(i), extra.smooth(i)\n",
    ".gitignore": "extra.py\n",
}
CHANGES = {
    "an edit of the same size": lambda p: write(p, {"lib.py": HELPER.replace("jit", "jat")}),
    "a noqa": lambda p: write(p, {"lib.py": HELPER[:-1] + "  # noqa\n"}),
    "a rename": lambda p: (p / "lib.py").rename(p / "other.py"),
    "a deletion": lambda p: (p / "lib.py").unlink(),
    "an ignored file that appears": lambda p: write(p, {"extra.py": HELPER}),
    "a package that hides a module": lambda p: write(p, {"lib/__init__.py": ""}),
    "a setting": lambda p: write(p, {"pyproject.toml": "[tool.jaxlint]\nignore = ['JXL101']"}),
}


def entries(folder):
    found = list(folder.rglob("?" * 32))
    assert found
    return found


def modes(folder):
    return {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in (folder, *folder.rglob("*"))}


PRIVATE = {(True, 0o700), (False, 0o600)}


@pytest.fixture
def cached(project, command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")

    def lint(*args):
        outcome = command("--cache-dir", folder, *args)
        assert outcome == command("--no-cache", *args)
        return outcome

    lint.folder = folder
    write(project, FILES)
    return lint


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_another_file_is_seen(project, cached, change):
    before = cached("train.py")
    assert cached("train.py") == before
    change(project)
    assert cached("train.py") != before


@pytest.mark.slow
def test_every_fixture_survives_the_cache(project, cached):
    fixtures = FIXTURES.glob("JXL*/*.py")
    write(project, {f"{p.parent.name}/{p.name}": p.read_bytes() for p in fixtures})
    for flags in (["--select=ALL"], ["--output-format=json"], ["--output-format=json"]):
        assert cached(*flags)[0] == 1


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:-1] + b"!"]
)
def test_a_damaged_entry_is_a_miss(cached, damage):
    cached()
    for entry in entries(cached.folder):
        entry.write_bytes(damage(entry.read_bytes()))
    assert cached()[0] == 1


def test_a_cache_that_cannot_be_written_is_no_error(project, command):
    write(project, {"a.py": FRESH_JIT, "file": ""})
    assert command("--cache-dir", "file/cache") == command("--no-cache")


@pytest.mark.parametrize("umask", [0o000, 0o022, 0o277])
def test_the_cache_is_private_whatever_the_umask(project, command, umask):
    write(project, FILES)
    before = os.umask(umask)
    try:
        command("--cache-dir", "new/cache")
    finally:
        os.umask(before)
    assert entries(project / "new") and modes(project / "new") == PRIVATE


def test_a_cache_that_was_opened_to_others_is_closed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = tmp_path / "jaxlint"
    Cache(str(folder)).put(b"value", "key")
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    Cache(str(folder)).get("another key")
    assert modes(folder) == PRIVATE


@pytest.mark.parametrize("is_the_users", [False, True])
def test_what_an_earlier_release_left_is_removed_and_nothing_else(tmp_path, is_the_users):
    name, packed = "a" * 32, zlib.compress(b"code", 1)
    theirs = {"b" * 32: "data", "notes.txt": ""} if is_the_users else {}
    left = {name: digest(name, packed).encode() + packed, ".jaxlint-swept": "", ".gitignore": "*\n"}
    write(tmp_path, left | theirs)
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755 if path.is_dir() else 0o644)
    Cache(str(tmp_path)).put(b"value", "key")
    files = [path for path in tmp_path.iterdir() if path.is_file()]
    assert {path.name for path in files} == {".gitignore", *theirs}
    assert modes(tmp_path) == PRIVATE | ({(True, 0o755), (False, 0o644)} if theirs else set())


def test_a_directory_of_the_users_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o775)
    Cache(str(tmp_path)).put(b"value", "key")
    [ours] = tmp_path.iterdir()
    assert (stat.S_IMODE(tmp_path.stat().st_mode), modes(ours)) == (0o775, PRIVATE)


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file to another user")
    os.chown(path, 12345, -1)


def replace_by_a_link(folder):
    folder.symlink_to(folder.rename(folder.with_name(f"{folder.name}-moved")))


TAMPERING = {
    "an entry that others can write": lambda entry: entry.chmod(0o666),
    "a folder that others can write": lambda entry: entry.parent.chmod(0o770),
    "another user's entry": give_away,
    "another user's folder": lambda entry: give_away(entry.parent),
    "a link for a folder": lambda entry: replace_by_a_link(entry.parent),
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_what_another_user_could_have_written_is_not_trusted(tmp_path, tamper):
    folder = tmp_path / "cache"
    Cache(str(folder)).put(b"no findings", "key")
    assert Cache(str(folder)).get("key") == b"no findings"
    tamper(*entries(folder))
    assert [Cache(str(folder)).get("key") for _ in range(2)] == [None, None]


def test_entries_that_have_long_been_unused_are_deleted(tmp_path):
    Cache(str(tmp_path)).put(b"old", "old")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))
    Cache(str(tmp_path)).put(b"new", "new")
    assert [Cache(str(tmp_path)).get(key) for key in ("old", "new")] == [None, b"new"]


def test_concurrent_runs_agree_and_a_warm_one_does_not_import_libcst(project, cached):
    flags = ["-m", "jaxlint", "--cache-dir", cached.folder]
    runs = [subprocess.Popen([sys.executable, *flags], stdout=subprocess.PIPE) for _ in range(3)]
    [report] = {process.communicate()[0] for process in runs}
    warm = subprocess.run([sys.executable, "-X", "importtime", *flags], capture_output=True)
    assert (warm.stdout, b"libcst" in warm.stderr) == (report, False)


@pytest.fixture
def many_files(project, monkeypatch):
    write(project, {f"p{seed}.py": program(random.Random(seed)) for seed in range(8)})
    monkeypatch.setattr(workspace, "_WORTH_WORKERS", 0)
    monkeypatch.setattr(workers, "cores", lambda: 3)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_give_the_same_findings(command, many_files, monkeypatch):
    parallel = command("--no-cache")
    monkeypatch.setattr(workers, "cores", lambda: 1)
    assert parallel == command("--no-cache")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("fault", "status"), [(lambda: os._exit(9), 1), (lambda: 1 / 0, 2)])
def test_a_dead_worker_or_an_internal_error_costs_one_file(
    project, command, many_files, monkeypatch, fault, status
):
    write(project, {"bad.py": f"import jax  # poison {status}\n"})
    expected, parse = command("--no-cache", "--output-format=concise")[1], workspace.parsing.parse
    with monkeypatch.context() as patch:
        patch.setattr(workspace.parsing, "parse", lambda t: fault() if "poison" in t else parse(t))
        failed, out, _ = command("--output-format=concise")
    assert (failed, out.startswith("bad.py:1:1: JXL001")) == (status, True)
    assert out.splitlines()[1:-1] == expected.splitlines()[:-1]
    assert command("--output-format=concise")[1] == expected


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("cores", [1, 2])
def test_a_very_large_project_is_split_only_where_no_import_crosses(
    project, reported, monkeypatch, cores
):
    loop = "\nwhile print():\n    {}(1)\n"
    files = {
        "a/__init__.py": "",
        "a/ops.py": HELPER,
        "space/deep/ops.py": HELPER,
        "near/ops.py": HELPER,
        "near/use.py": "from .ops import smooth" + loop.format("smooth"),
        "plain/ops.py": "",
        "plain/broken.py": "from . import ops\nops(",
        "one.py": "import jax, a" + loop.format("a.ops.smooth"),
        "two.py": "import space.deep.ops as ops" + loop.format("ops.smooth"),
    }
    write(project, files)
    whole, sizes, split = reported("--no-cache"), [], batches.split
    monkeypatch.setattr(batches, "_PART", len(HELPER) + 80)
    monkeypatch.setattr(batches, "_LARGEST_BATCH", len(HELPER) + 80)
    monkeypatch.setattr(workers, "cores", lambda: cores)
    monkeypatch.setattr(batches, "split", lambda *a: sizes.extend(map(len, split(*a))) or split(*a))
    assert (reported("--no-cache"), sizes) == (whole, [2, 2, 2])
    assert len(whole) == 4
    assert reported() == whole
    write(project, {"near/ops.py": "import jax\nsmooth = jax.jit(abs)\n"})
    assert len(reported()) == 3


@pytest.mark.parametrize("cores", [1, 2])
def test_libraries_that_are_linked_apart_give_the_findings_of_one_link(
    project, command, monkeypatch, cores
):
    library = f"""{HELPER}
TABLE = jax.numpy.ones((4000, 4000))
def only_jitted(x):
    for _ in range(50):
        x = jax.lax.map(lambda y: y, x)
def repeat(x, times):
    for _ in range(times):
        jax.jit(lambda: x)()
def unused(x):
    while x:
        jax.jit(lambda: x)()
STEPS = {{}}
def ping(x):
    import user
    while x:
        jax.jit(lambda: x)()
    user.pong(x)
"""
    filler = f"from .ops import STEPS\n{HELPER}STEPS['a'] = smooth\n"
    user = """\
        import jax, base
        def pong(x):
            base.ping(x)
        def main(x):
            jax.jit(base.only_jitted)(x)
            jax.jit(lambda x: x @ base.TABLE)(x)
            base.repeat(x, 500)
            while True:
                base.smooth(x), base.STEPS["a"](x)
        """
    files = {"base/__init__.py": "from .ops import *\nfrom . import fill\n", "base/ops.py": library}
    write(project, {**files, "base/fill.py": filler, "user/__init__.py": user})
    flags = ("--no-cache", "--output-format=json", "--extend-select=JXL9")
    whole, parts, split = command(*flags), [], batches.split
    monkeypatch.setattr(batches, "_PART", 1)
    monkeypatch.setattr(batches, "_LIBRARY", 1)
    monkeypatch.setattr(batches, "_FEW_IMPORTS", 1)
    monkeypatch.setattr(workers, "cores", lambda: cores)
    monkeypatch.setattr(batches, "split", lambda *a: parts.extend(map(len, split(*a))) or split(*a))
    assert (command(*flags), parts) == (whole, [3, 1])
    assert "6 findings" in whole[2]


def test_a_package_and_its_tests_stay_together(project, monkeypatch):
    write(
        project, {"a/__init__.py": HELPER, "b/__init__.py": HELPER, "tests/__init__.py": "import a"}
    )
    monkeypatch.setattr(batches, "_PART", 1)
    monkeypatch.setattr(batches, "_LIBRARY", 1)
    files = {str(path) for path in project.rglob("*.py")}
    parts = batches.split(workspace.Workspace(str(project), Disk(), None), files, bool)
    assert sorted(map(len, parts)) == [1, 2]


def test_a_worker_gives_the_same_summary_without_the_layout(tmp_path):
    text = """\
        import pathlib, sys
        from jaxlint.syntax import encoding, lower, parsing
        patterns = "match x:\\n case a.B(c, d=[e, *f]) | {'g': (h as i)} | j.k: pass\\n"
        texts = [patterns, *(p.read_text() for p in pathlib.Path(sys.argv[1]).rglob("*.py"))]
        def summaries():
            return [encoding.encode(lower.lower(parsing.parse(text))) for text in texts]
        whole = summaries()
        parsing.skip_layout()
        print(whole == summaries(), all(f'"{name}"'.encode() in whole[0] for name in "cefhi"))
        """
    write(tmp_path, {"compare.py": text})
    assert run("compare", ROOT / "jaxlint/fixes", cwd=tmp_path).stdout == "True True\n"


def test_a_file_with_no_jax_costs_flake8_no_import(project):
    write(project, {"a.py": "x = 1\n"})
    done = run("flake8", "a.py", cwd=project, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "jaxlint.ecosystem" in done.stderr and "jaxlint.engine.linter" not in done.stderr
