"""`--record` and `--report`: long jobs, killed jobs, and many hosts."""

import json
import shlex
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import runs
from support import run, wait_for, write

slow = pytest.mark.slow
PYTHON = shlex.quote(sys.executable)
JOB = """\
import itertools, os, time
import jax, jax.numpy as jnp
kept = eval("[]")
for step in {steps}:
    if step < 30:
        jax.jit(lambda x: x + step)(1.0)
    kept.append(jnp.full(1 << 19, 1.0 * step))
    time.sleep(0.03)
print("all done")
"""
FILL = "cat /dev/zero >> records/full 2>/dev/null"
ENDLESS = JOB.format(steps="itertools.count()").replace("if step < 30", "if step % 2")


def report(folder, *flags):
    done = run("jaxlint", "--report", "records", "--output-format=json", *flags, cwd=folder)
    return json.loads(done.stdout) if done.stdout else {"findings": []}


def verdicts(document):
    return {(f["line"], f["code"], f["verification"]["verdict"]) for f in document["findings"]}


def start(folder, text, rest=""):
    write(folder, {"job.py": text})
    command = [
        sys.executable,
        "-m",
        "jaxlint",
        "--record=records",
        "--run",
        f"{PYTHON} job.py{rest}",
    ]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)


@slow
@pytest.mark.each_jax
def test_a_report_can_be_read_during_the_job_and_after_everything_is_killed(tmp_path):
    both = {(6, "JXL101", "recompiles"), (7, "JXL131", "leaks")}
    with start(tmp_path, ENDLESS) as job:
        try:
            wait_for(lambda: verdicts(report(tmp_path)) == both)
        finally:
            family = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
            for sent in (signal.SIGSTOP, signal.SIGKILL):
                for process in family:
                    process.send_signal(sent)
    (tmp_path / "job.py").unlink()
    document = report(tmp_path)
    assert verdicts(document) == both and runs.holds("holder=kept[*]", document)
    assert "still running, or was killed" in " ".join(document["notes"])


@slow
def test_the_schedulers_signals_reach_the_job(tmp_path):
    handlers = """\
import signal, sys
signal.signal(signal.SIGUSR1, lambda *_: open("warned", "w").close())
signal.signal(signal.SIGTERM, lambda *_: (time.sleep(1), print("saved"), sys.exit()))
"""
    with start(tmp_path, handlers + ENDLESS, " | tee log && touch next") as job:
        try:
            wait_for(lambda: report(tmp_path)["findings"])
            job.send_signal(signal.SIGUSR1)
            wait_for((tmp_path / "warned").exists)
        finally:
            job.terminate()
        assert "JXL101" in job.communicate(timeout=60)[0]
    assert (tmp_path / "log").read_text() == "saved\n" and not (tmp_path / "next").exists()
    assert "refuted" not in json.dumps(report(tmp_path))


@slow
def test_a_full_disk_does_not_disturb_the_job(tmp_path):
    fills = f'os.system("{FILL}")\nkept ='
    write(tmp_path, {"job.py": JOB.format(steps="range(60)").replace("kept =", fills)})
    (tmp_path / "records").mkdir()
    measure = f"{PYTHON} -m jaxlint --run '{PYTHON} job.py' --record records"
    script = f"mount -t tmpfs -o size=1m none records || exit 77; {measure}; {FILL}; {measure}"
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True)
    if done.returncode == 77 or done.stderr.startswith(b"unshare:"):
        pytest.skip("a small disk cannot be mounted here")
    said = (done.stdout + done.stderr).decode()
    assert said.count("all done") == 2 and "Traceback" not in said, said
    assert "the job runs unmeasured" in said


@slow
def test_two_hosts_under_mpirun_are_told_apart(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    text = f"""\
        import os, time
        import jax, jax.numpy as jnp
        rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
        jax.distributed.initialize("127.0.0.1:{port}", 2, rank)
        kept = eval("[]")
        for step in range(60):
            x = jnp.full(1 << 20, 1.0 * step)
            if rank == 1:
                kept.append(x)
            time.sleep(0.03)
        print("one of", jax.process_count())
        """
    write(tmp_path, {"job.py": text})
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"]
    ours = [sys.executable, "-m", "jaxlint", "--exit-zero", "--record", "records", "--run"]
    inside = [*ours, shlex.join([*mpirun, sys.executable, "job.py"])]
    for command in (inside, [*mpirun, *ours, f"{PYTHON} job.py"]):
        shutil.rmtree(tmp_path / "records", ignore_errors=True)
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert (done.returncode, done.stderr.count("one of 2")) == (0, 2), done.stderr
        document = report(tmp_path)
        [finding] = document["findings"]
        [host] = finding["verification"]["hosts"]
        assert "rank 1" in host and socket.gethostname() in host
        first, second = document["profile"]["processes"]
        assert (first["rank"], second["rank"]) == (0, 1)
        assert second["peak_bytes"] > 10 * first["peak_bytes"]


@slow
def test_a_job_is_measured_through_uv_run(tmp_path):
    write(tmp_path, {"job.py": JOB.format(steps="range(60)")})
    uv = f"{PYTHON} -m uv run --offline --no-project --python {PYTHON} job.py"
    done = run("jaxlint", "--run", uv, "--record", "records", cwd=tmp_path)
    assert "all done" in done.stdout + done.stderr
    assert (7, "JXL131", "leaks") in verdicts(report(tmp_path))
