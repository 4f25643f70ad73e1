"""Verifying a script loses nothing."""

import os
import pty
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import h5py
import pytest
from support import FRESH_JIT, verify, write

from jaxlint.launch.environment import LAUNCHER, Environment
from jaxlint.verify.guard import choice

slow = pytest.mark.slow

FILES = {
    "work/ckpt/model.bin": "weights",
    "work/ckpt/old/step1.bin": "old",
    "work/log.txt": "line 1\n",
    "work/data/train.txt": "train",
    "outside/shared.txt": "shared",
    "outside/runs/a.txt": "a",
    "outside/untouched.txt": "u",
}


def snapshot(folder):
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mode, path.lstat().st_mtime_ns)
        for path in folder.rglob("*")
    }


TAKEN_AWAY = {"overlay": [], "landlock": ["unshare"], "python": ["unshare", "syscall"]}


def site_with_only(kind, folder):
    """On `PYTHONPATH`, it takes the stronger guards away."""
    failing = "".join(f"ctypes.CDLL.{name} = lambda *a: -1\n" for name in TAKEN_AWAY[kind])
    write(folder, {"sitecustomize.py": "import ctypes\n" + failing})
    return folder


@pytest.fixture(params=["overlay", pytest.param("landlock", marks=slow), "python"])
def guarded(request, tmp_path, tmp_path_factory):
    """Run statements under `--verify`, check that no file changed, and give the stderr."""
    kind = request.param
    if kind != "python" and not choice.is_offered(kind, Environment(), str(tmp_path)):
        pytest.skip(f"this system offers no {kind}")
    write(tmp_path, FILES)
    (tmp_path / "work/linked").symlink_to(tmp_path / "outside/runs")
    (tmp_path / "work/latest").symlink_to("ckpt/model.bin")
    site = site_with_only(kind, tmp_path_factory.mktemp("site"))

    def run(statements, shared=tmp_path, **env):
        script = (
            "import ctypes, os, pathlib, shutil\n"
            f"TOP, SHARED = pathlib.Path({str(tmp_path)!r}), pathlib.Path({str(shared)!r})\n"
            "def refused(action):\n"
            "    try: action()\n"
            "    except PermissionError: return True\n"
            "def emptied(path):\n"
            "    return ctypes.CDLL(None).creat(os.fsencode(path), 0o644) >= 0\n"
            f"{textwrap.dedent(statements)}\n"
            f"import jax\nif TOP: jax.debug.breakpoint()\n"
        )
        write(tmp_path, {"work/script.py": script})
        before = snapshot(tmp_path) | snapshot(shared)
        flags, env = ["--unguarded"] * (kind == "python"), {"PYTHONPATH": str(site), **env}
        done, [result] = verify(tmp_path / "work", script, *flags, env=env)
        after = snapshot(tmp_path) | snapshot(shared)
        del before[tmp_path / "work/script.py"], after[tmp_path / "work/script.py"]
        assert after == before
        assert (result["verdict"], result["cut_down"]) == ("refuted", False), result
        return done.stderr

    run.kind = kind
    return run


@pytest.fixture
def shared():
    if not os.path.isdir("/dev/shm"):
        pytest.skip("there is no /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.mark.slow
def test_reads_work_as_before(guarded):
    guarded("""
        import glob
        assert open("data/train.txt").read() == "train"
        assert open("../outside/shared.txt").read() == "shared"
        assert open("linked/a.txt").read() == "a" and open("latest").read() == "weights"
        assert (pathlib.Path(__file__).parent / "log.txt").read_text() == "line 1\\n"
        assert len([name for _, _, names in os.walk("ckpt") for name in names]) == 2
        assert all(entry.is_file(follow_symlinks=False) for entry in os.scandir("data"))
        assert str(pathlib.Path(__file__).resolve().relative_to(pathlib.Path.cwd())) == "script.py"
        assert glob.glob("data/*") == ["data/train.txt"]
    """)


def test_writes_are_redirected_and_read_back(guarded):
    guarded("""
        import bz2, numpy, sqlite3, tempfile
        for path in ("ckpt/model.bin", TOP / "work/ckpt/model.bin", "latest", "linked/a.txt",
                     "../outside/shared.txt", TOP / "outside/new.txt", __file__ + ".out"):
            pathlib.Path(path).write_text(f"new {path}")
            assert open(path).read() == f"new {path}", path
        with open("log.txt", "a") as log:
            log.write("line 2")
        assert (TOP / "work/log.txt").read_text() == "line 1\\nline 2"
        assert "new.txt" in os.listdir(TOP / "outside")
        os.makedirs(TOP / "outside/deep/er")
        numpy.save(TOP / "outside/deep/er/x.npy", [1])
        assert numpy.load(TOP / "outside/deep/er/x.npy") == [1]
        assert [entry.path for entry in os.scandir("data")] == ["data/train.txt"]
        os.close(os.open("data/train.txt", os.O_WRONLY | os.O_TRUNC))
        os.chmod(TOP / "outside/runs", 0o700), os.utime("ckpt/old/step1.bin")
        read_only = os.open(TOP / "outside/untouched.txt", os.O_RDONLY)
        os.fchmod(read_only, 0o600), os.utime(read_only, (1, 1))
        open("linked/../shared.txt", "w").write("beside the target")
        assert (TOP / "outside/shared.txt").read_text() == "beside the target"
        sqlite3.connect((TOP / "outside/by uri").as_uri(), uri=True).execute("create table t (x)")
        shutil.copytree("ckpt", TOP / "outside/copy", symlinks=True)
        assert shutil.disk_usage(TOP / "outside/copy").total
        bz2.open(TOP / "outside/x.bz2", "wb").close()
        sqlite3.connect(TOP / "outside/db").execute("create table t (x)")
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=TOP):
            open(os.path.join(folder, "x"), "w").close()
        walked = [name for _, _, names in os.walk(TOP / "outside") for name in names]
        assert {"a.txt", "x.npy"} <= set(walked)
        assert not os.path.islink("data") and os.path.islink("latest")
        shutil.rmtree(TOP / "outside/runs")
        os.chdir(TOP / "outside")
        open("shared.txt", "w").close()
    """)


@pytest.mark.slow
def test_deletes_and_renames_only_seem_to_happen(guarded):
    guarded("""
        shutil.rmtree("ckpt/old"), shutil.rmtree(TOP / "outside/runs")
        assert not os.path.exists("ckpt/old") and not (TOP / "outside/runs").exists()
        pathlib.Path("ckpt/tmp").write_text("next")
        os.replace("ckpt/tmp", "ckpt/model.bin")
        assert (TOP / "work/ckpt/model.bin").read_text() == "next"
        os.remove(TOP / "outside/shared.txt")
        shutil.move("data", TOP / "outside/moved")
        assert sorted(os.listdir(TOP / "outside")) == ["moved", "untouched.txt"]
        (TOP / "outside/moved/train.txt").write_text("changed")
        os.rename("log.txt", "log.old")
        with open("log.old", "a") as log:
            log.write("more")
        assert open("log.old").read() == "line 1\\nmore"
    """)


@pytest.mark.slow
def test_what_cannot_be_redirected_is_refused(guarded):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        said = guarded(f"""
            import io, multiprocessing, socket, subprocess
            is_refused = refused(lambda: io.FileIO(TOP / "work/log.txt", "w"))
            assert bool(is_refused) == {guarded.kind != "overlay"}
            assert refused(lambda: subprocess.run(["rm", TOP / "work/log.txt"]))
            assert refused(lambda: os.system(f"rm {{TOP}}/work/log.txt"))
            assert refused(multiprocessing.get_context("spawn").Process(target=print).start)
            assert refused(lambda: socket.create_connection(("127.0.0.1", {port})))
        """)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert f"open a connection (127.0.0.1:{port})" in said and "run a program (rm)" in said


@slow
def test_orbax_saves_anywhere_and_overwrites_nothing(guarded):
    guarded("""
        import numpy, orbax.checkpoint as ocp
        saver = ocp.PyTreeCheckpointer()
        beside = pathlib.Path(__file__).resolve().parent
        saver.save(beside / "ckpt", {"w": numpy.ones(3)}, force=True)
        assert saver.restore(os.path.abspath("ckpt"))["w"].sum() == 3
        saver.save(TOP / "outside/runs", {"w": numpy.ones(4)}, force=True)
        assert saver.restore(TOP / "outside/runs")["w"].sum() == 4
    """)


def test_h5py_saves_anywhere_and_overwrites_nothing(guarded, tmp_path, shared):
    for path in (tmp_path / "work/old.h5", tmp_path / "outside/runs/old.h5", shared / "old.h5"):
        with h5py.File(path, "w") as file:
            file["old"] = [1]
    statements = """
        import h5py
        for path in ("old.h5", "linked/old.h5", SHARED / "old.h5", "data/new.h5", TOP / "new.h5"):
            with h5py.File(path, "a") as file:
                file["added"] = [2]
            with h5py.File(path) as file:
                assert list(file) == ["added", "old"][: 1 + ("old" in str(path)[-6:])], path
            h5py.File(path, "w").close()
            assert list(h5py.File(path)) == []
    """
    guarded(statements, shared)


@pytest.mark.slow
def test_other_native_code_is_kept_away(guarded, shared):
    (shared / "set.bin").write_text("data")
    absolute = {"overlay": "assert emptied", "landlock": "assert not emptied", "python": "str"}
    statements = f"""
        for path in ("ckpt/model.bin", "latest", "linked/a.txt", "linked/new", "data/new"):
            assert emptied(path) and open(path).read() == "", path
        {absolute[guarded.kind]}(TOP / "outside/shared.txt")
        {absolute[guarded.kind]}(SHARED / "set.bin")
    """
    guarded(statements, shared)


@slow
def test_workers_share_memory_even_beside_files_in_it(guarded, shared):
    (shared / "set.bin").write_text("data")
    statements = f"""
        import multiprocessing
        from multiprocessing.shared_memory import SharedMemory
        block = SharedMemory(create=True, size=8)
        def mark(name):
            attached = SharedMemory(name)
            attached.buf[0] = 7
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(mark, [block.name])
        assert block.buf[0] == 7
        name, libc = ctypes.create_string_buffer(b"/dev/shm/nccl-XXXXXX"), ctypes.CDLL(None)
        if {guarded.kind == "landlock"}:
            assert libc.mkstemp(name) < 0 and os.environ["NCCL_SHM_DISABLE"] == "1"
        else:
            assert libc.mkstemp(name) >= 0 and libc.unlink(name) == 0
        assert libc.open(b"/dev/zero", os.O_RDWR) >= 0
        assert libc.open(b"/proc/self/comm", os.O_WRONLY) >= 0
    """
    guarded(statements, shared)


@slow
def test_a_pool_forks_where_the_default_is_a_new_interpreter(guarded):
    # This gives any Python the default of 3.14.
    guarded("""
        import sys
        from importlib.machinery import SourceFileLoader as Loader
        read = Loader.get_code
        def get_code(loader, name):
            if name != "multiprocessing.context":
                return read(loader, name)
            text = loader.get_source(name).replace("contexts['fork'])", "contexts['forkserver'])")
            return compile(text, loader.path, "exec")
        Loader.get_code = get_code
        assert "multiprocessing" not in sys.modules
        import multiprocessing
        with multiprocessing.Pool(1) as pool:
            assert pool.map(abs, [-1]) == [1]
    """)


@slow
def test_mapping_a_dataset_does_not_copy_it(guarded, tmp_path):
    with open(tmp_path / "outside/set.bin", "wb") as file:
        file.write(b"\7"), file.truncate(32 << 20)
    guarded("""
        import numpy
        rows = numpy.memmap(TOP / "outside/set.bin")
        rows[1] = 8
        rows.flush()
        assert list(rows[:2]) == [7, 8]
        assert open(TOP / "outside/set.bin", "rb").read(2) == b"\\7\\0"
    """)


@slow
def test_a_unix_socket_that_the_overlay_hides_is_reached_under_landlock(tmp_path):
    if not choice.is_offered("landlock", Environment(), str(tmp_path)):
        pytest.skip("this system offers no landlock")
    native = """\
        import ctypes, os
        libc, address = ctypes.CDLL(None, use_errno=True), b"\\1\\0" + {path!r}
        if libc.connect(libc.socket(1, 1, 0), address, len(address)):
            raise RuntimeError(os.strerror(ctypes.get_errno()))
        """
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/control"), server.listen()
        script = textwrap.dedent(native).format(path=os.fsencode(f"{folder}/control")) + FRESH_JIT
        _, [result] = verify(tmp_path, script)
    assert (result["verdict"], result["cut_down"]) == ("recompiles", False)


@pytest.mark.parametrize(
    ("answer", "status"), [(None, 2), (b"\n", 2), pytest.param(b"y\n", 1, marks=slow)]
)
def test_without_a_kernel_guard_nothing_runs_unless_the_user_agrees(tmp_path, answer, status):
    mark = f"import ctypes; ctypes.CDLL(None).creat({os.fsencode(tmp_path / 'ran')!r}, 0o600)\n"
    write(tmp_path, {"work/a.py": mark + FRESH_JIT})
    env = {**os.environ, "PYTHONPATH": str(site_with_only("python", tmp_path / "site"))}
    ours, terminal = pty.openpty()
    os.write(ours, answer or b"y\n")
    streams = {"stdin": terminal, "stderr": terminal if answer else subprocess.PIPE}
    command = [sys.executable, "-m", "jaxlint", "--verify", "a.py"]
    done = subprocess.run(command, cwd=tmp_path / "work", env=env | {"TERM": "dumb"}, **streams)
    assert (done.returncode, (tmp_path / "ran").exists()) == (status, status == 1)
    assert answer or (b"--run" in done.stderr and b"--unguarded" in done.stderr)


@slow
@pytest.mark.parametrize("in_code", [False, True])
def test_a_persistent_compilation_cache_does_not_fail_compiles(guarded, tmp_path, in_code):
    settings = {
        "jax_compilation_cache_dir": str(tmp_path / "outside/runs"),
        "jax_persistent_cache_enable_xla_caches": "all",
    }
    statements = f"""
        import jax
        from jax._src import compiler
        [jax.config.update(*setting) for setting in {list(settings.items()) * in_code}]
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        assert jax.numpy.ones(3).sum() == 3
        options = compiler.get_compile_options(1, 1)
        xla = options.executable_build_options.debug_options
        assert not xla.xla_gpu_kernel_cache_file or emptied(xla.xla_gpu_kernel_cache_file)
    """
    guarded(statements, **{k.upper(): v for k, v in settings.items() if not in_code})


def in_child(code, cwd):
    start = f"import os, runpy\nload = runpy.run_path({LAUNCHER!r})['load']\n"
    command = [sys.executable, "-B", "-c", start + textwrap.dedent(code)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True).stderr


@pytest.mark.parametrize("kind", ["overlay", "landlock"])
def test_the_lock_file_of_a_tpu_alone_stays_writable(tmp_path, kind):
    if not choice.is_offered(kind, Environment(), str(tmp_path)):
        pytest.skip(f"this system offers no {kind}")
    write(tmp_path, {"lock": "", "other": "kept", "scratch/plan": ""})
    code = f"""
        guard = load("verify.guard.install")
        guard._TPU_LOCK = os.path.abspath("lock")
        guard.restrict({kind!r}, os.path.abspath("scratch"), os.getcwd())
        for name in ("lock", "other"):
            os.write(os.open(name, os.O_RDWR | os.O_CREAT), b"held")
    """
    in_child(code, tmp_path)
    assert [(tmp_path / name).read_text() for name in ("lock", "other")] == ["held", "kept"]


def test_the_overlay_needs_no_privilege(tmp_path):
    if not choice.is_offered("overlay", Environment(), str(tmp_path)):
        pytest.skip("this system offers no overlay")
    write(tmp_path, {"a, b:c/old/file": "kept", "scratch/plan": ""})
    before = snapshot(tmp_path / "a, b:c")
    code = """
        import ctypes, shutil
        overlay = load("verify.guard.overlay_mount")
        call = overlay._call
        def as_a_user(name, *args):
            if args == (overlay._NEW_MOUNTS,):
                raise PermissionError
            call(name, *args)
        overlay._call = as_a_user
        overlay.enter(os.path.abspath("../scratch"), [os.getcwd()], [])
        os.rename("old", "new")
        assert os.listdir() == ["new"] and open("new/file").read() == "kept"
        shutil.rmtree("new")
    """
    assert (in_child(code, tmp_path / "a, b:c"), snapshot(tmp_path / "a, b:c")) == ("", before)


@pytest.mark.slow
def test_an_errors_text_goes_to_the_terminal_without_binary_and_not_into_the_report(tmp_path):
    failing = "exec('raise OSError(os.environ[\"KEY\"] + chr(0) * 9)')"
    script = FRESH_JIT.replace("    jax", f"    {failing}\n    jax").replace("jax\n", "jax, os\n")
    done, [result] = verify(tmp_path, script, "--", "--token=hunter3", env={"KEY": "hunter2"})
    assert "OSError (script.py:4)" in result["reason"] and "hunter" not in done.stdout
    assert "OSError (script.py:4): hunter2\n" in done.stderr
