"""Verifying a script loses nothing."""

import socket
import textwrap

import pytest
from support import verify, write

from jaxlint.verify.probe import landlock

FILES = {
    "work/ckpt/model.bin": "weights",
    "work/ckpt/old/step1.bin": "old",
    "work/log.txt": "line 1\n",
    "work/data/train.txt": "train",
    "outside/shared.txt": "shared",
    "outside/runs/a.txt": "a",
}


def snapshot(folder):
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mode, path.lstat().st_mtime_ns)
        for path in folder.rglob("*")
    }


@pytest.fixture(params=[True, False], ids=["with the kernel's help", "without"])
def guarded(request, tmp_path, tmp_path_factory):
    """Run statements under `--verify`, check that no file changed, and give the stderr."""
    write(tmp_path, FILES)
    (tmp_path / "work/linked").symlink_to(tmp_path / "outside/runs")
    (tmp_path / "work/latest").symlink_to("ckpt/model.bin")
    env = {}
    if not request.param:
        site = tmp_path_factory.mktemp("site")
        write(site, {"sitecustomize.py": "import ctypes\nctypes.CDLL.syscall = lambda *a: -1"})
        env = {"PYTHONPATH": str(site)}

    def run(statements):
        script = (
            "import os, pathlib, shutil\n"
            f"TOP = pathlib.Path({str(tmp_path)!r})\n"
            "def refused(action):\n"
            "    try: action()\n"
            "    except PermissionError: return True\n"
            f"{textwrap.dedent(statements)}\n"
            f"import jax\nif TOP: jax.debug.breakpoint()\n"
        )
        write(tmp_path, {"work/script.py": script})
        before = snapshot(tmp_path)
        done, [result] = verify(tmp_path / "work", script, env=env)
        after = snapshot(tmp_path)
        del before[tmp_path / "work/script.py"], after[tmp_path / "work/script.py"]
        assert after == before
        assert (result["verdict"], result["cut_down"]) == ("refuted", False), result
        return done.stderr

    run.enforced = request.param and landlock.is_available()
    return run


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


def test_deletes_and_renames_only_seem_to_happen(guarded):
    guarded("""
        shutil.rmtree("ckpt/old"), shutil.rmtree(TOP / "outside/runs")
        assert not os.path.exists("ckpt/old") and not (TOP / "outside/runs").exists()
        pathlib.Path("ckpt/tmp").write_text("next")
        os.replace("ckpt/tmp", "ckpt/model.bin")
        assert (TOP / "work/ckpt/model.bin").read_text() == "next"
        os.remove(TOP / "outside/shared.txt")
        shutil.move("data", TOP / "outside/moved")
        assert os.listdir(TOP / "outside") == ["moved"]
        (TOP / "outside/moved/train.txt").write_text("changed")
        os.rename("log.txt", "log.old")
        with open("log.old", "a") as log:
            log.write("more")
        assert open("log.old").read() == "line 1\\nmore"
    """)


def test_what_cannot_be_redirected_is_refused(guarded):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        said = guarded(f"""
            import io, multiprocessing, socket, subprocess
            assert refused(lambda: io.FileIO(TOP / "work/log.txt", "w"))
            assert refused(lambda: subprocess.run(["rm", TOP / "work/log.txt"]))
            assert refused(lambda: os.system(f"rm {{TOP}}/work/log.txt"))
            assert refused(multiprocessing.get_context("spawn").Process(target=print).start)
            assert refused(lambda: socket.create_connection(("127.0.0.1", {port})))
        """)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert f"connect to 127.0.0.1:{port}" in said and "run rm" in said


def test_an_orbax_checkpoint_is_not_overwritten(guarded):
    pytest.importorskip("orbax.checkpoint")
    guarded("""
        import numpy, orbax.checkpoint as ocp
        saver = ocp.PyTreeCheckpointer()
        beside = pathlib.Path(__file__).resolve().parent
        saver.save(beside / "ckpt", {"w": numpy.ones(3)}, force=True)
        assert saver.restore(os.path.abspath("ckpt"))["w"].sum() == 3
    """)


def test_native_code_does_not_overwrite_a_checkpoint(guarded):
    paths = ["'ckpt/model.bin'", *["TOP / 'work/log.txt'"] * guarded.enforced]
    guarded(f"""
        import ctypes
        for path in [{", ".join(paths)}]:
            ctypes.CDLL(None).creat(os.fsencode(path), 0o644)
    """)
