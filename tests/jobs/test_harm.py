"""With default settings, `--run` takes nothing from a job: the programs of `fixtures/harm`."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from support import AS_FROM_A_TERMINAL, FIXTURES, run, wait_for, write

pytestmark = pytest.mark.slow
PYTHON = shlex.quote(os.environ.get("JAXLINT_TEST_PYTHON", sys.executable))
"""The job's Python may be older than jaxlint can run on."""
COUNTS = """\
import os, signal, sys, time
import jax
got = []
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, lambda number, _: got.append(number))
jax.numpy.ones(1), time.sleep(2), open("started", "w").close()
while not got:
    time.sleep(0.05)
time.sleep(2), open("got", "w").write(str(got)), sys.exit(99)
"""


def arguments(folder, name, *flags, rest=""):
    if not (folder / name).exists():
        shutil.copy(FIXTURES / "harm" / name, folder)
    return ["jaxlint", *flags, "--run", f"{PYTHON} {name}{rest}"]


def measure(folder, name, *flags, **options):
    return run(*arguments(folder, name, *flags), cwd=folder, **options)


def start(folder, name, *flags, rest="", **options):
    command = [sys.executable, "-m", *arguments(folder, name, *flags, rest=rest)]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, **AS_FROM_A_TERMINAL, **options
    )


def test_a_job_runs_past_the_timeout_of_verify(tmp_path, command, monkeypatch):
    monkeypatch.setattr("jaxlint.cli.arguments.DEFAULT_TIMEOUT", 0.5)
    monkeypatch.chdir(tmp_path)
    command("--run", "sleep 2; touch result")
    assert (tmp_path / "result").exists()


@pytest.mark.parametrize("how", ["ctrl-c", "timeout"])
def test_a_slow_checkpoint_is_waited_for(tmp_path, how):
    flags = ["--verify-timeout=20"] * (how == "timeout")
    with start(tmp_path, "saves_on_interrupt.py", *flags) as job:
        wait_for((tmp_path / "started").exists)
        if how == "ctrl-c":
            os.killpg(job.pid, signal.SIGINT)
        job.communicate()
    assert (tmp_path / "checkpoint.bin").stat().st_size == 32_000


def test_only_kill_after_goes_further_and_the_report_says_so(tmp_path):
    done = measure(tmp_path, "saves_on_interrupt.py", "--verify-timeout=20", "--kill-after=2")
    assert (tmp_path / "checkpoint.bin").stat().st_size < 32_000
    assert "killed 2 s later (--kill-after), so its files may be cut short" in done.stdout


@pytest.mark.parametrize(
    ("number", "whom", "rest"),
    [
        (signal.SIGINT, "group", ""),
        (signal.SIGINT, "jaxlint", " | cat"),
        (signal.SIGTERM, "jaxlint", ""),
        (signal.SIGTERM, "group", "; true"),
        (signal.SIGUSR1, "each", ""),
    ],
)
def test_a_signal_arrives_once_and_the_job_is_waited_for(tmp_path, number, whom, rest):
    write(tmp_path, {"a.py": COUNTS})
    with start(tmp_path, "a.py", "--exit-zero", rest=rest) as job:
        wait_for((tmp_path / "started").exists)
        others = psutil.Process(job.pid).children(recursive=True) if whom == "each" else []
        (os.killpg if whom == "group" else os.kill)(job.pid, number)
        for process in others:
            process.send_signal(number)
        job.wait()
        assert (tmp_path / "got").read_text() == f"[{int(number)}]"
    assert rest or job.returncode == 99


def test_a_child_that_is_left_running_finishes(tmp_path):
    measure(tmp_path, "detached_copy.py")
    file = tmp_path / "final.bin"
    assert wait_for(lambda: file.exists() and file.stat().st_size == 30_000)


def test_a_shell_that_is_left_running_still_finds_python(tmp_path):
    later = (
        "python -c 0; touch began; until [ -e over ]; do sleep 0.1; done; python -c 0 && touch done"
    )
    line = f"({later}) >/dev/null 2>&1 & until [ -e began ]; do sleep 0.1; done"
    path = {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    run("jaxlint", "--run", line, cwd=tmp_path, env=path)
    (tmp_path / "over").touch()
    assert wait_for((tmp_path / "done").exists)


def test_standard_input_is_the_jobs(tmp_path):
    measure(tmp_path, "piped_rows.py", input="1\n2\n3\n")
    assert (tmp_path / "total.txt").read_text() == "6.0"


def test_the_terminal_is_the_jobs(tmp_path):
    text = "import jax\nname = input()\nbreakpoint()\nopen(name, 'w').write(open('/dev/tty').name)"
    write(tmp_path, {"a.py": text})
    process, terminal = pty.fork()
    if not process:
        os.chdir(tmp_path)
        os.execv(sys.executable, [sys.executable, "-m", *arguments(tmp_path, "a.py")])
    os.write(terminal, b"typed\n")
    shown = b""
    while b"(Pdb)" not in shown:
        shown += os.read(terminal, 4096)
    os.write(terminal, b"!name += '-here'\nc\n")
    os.waitpid(process, 0)
    assert (tmp_path / "typed-here").read_text() == "/dev/tty"


def test_python_itself_is_as_it_was(tmp_path):
    assert "JXL101" in measure(tmp_path, "stock_python.py").stdout
    assert (tmp_path / "seen.txt").read_text() == "traced=False patched=False"


def test_what_locals_gave_the_job_stays_as_it_was(tmp_path):
    measure(tmp_path, "saves_locals.py")
    assert json.loads((tmp_path / "hparams.json").read_text()) == {"lr": 0.1, "steps": 100}


@pytest.mark.parametrize(
    ("name", "said"),
    [("one_state.py", "copies of the state alive: 1"), ("stop_flag.py", "lost 0 of 20")],
)
def test_no_variable_is_kept_or_written_back(tmp_path, name, said):
    assert said in measure(tmp_path, name).stderr


def test_no_string_and_no_unquoted_line_is_in_a_report_or_a_record(tmp_path):
    keyed = """
kept = {os.environ["API_KEY"]: eval("[]")}
for n in range(30):
    kept[os.environ["API_KEY"]].append(x * n)
    jax.jit(lambda tree: 0)({os.environ["API_KEY"] + str(n): 1.0})
"""
    write(tmp_path, {"a.py": (FIXTURES / "harm/has_secrets.py").read_text() + keyed})
    flags = ("--record=records", "--output-format=json")
    done = measure(tmp_path, "a.py", *flags, env={"API_KEY": "FAKE_KEY"})
    [record] = (tmp_path / "records").iterdir()
    assert "config.api_key" in done.stdout and "kept[" in done.stdout
    assert "FAKE_" not in done.stdout + done.stderr + record.read_text()


def test_a_renamed_event_neither_refutes_nor_passes(tmp_path):
    done = measure(tmp_path, "renamed_event.py", "--output-format=json", "--ignore=JXL101")
    assert (
        done.returncode == 2
        and "its compiles" in json.loads(done.stdout)["profile"]["blind_spots"][0]
    )
    python = f"--python={shlex.split(PYTHON)[0]}"
    for flags in (["--verify", python], ["--run", f"{PYTHON} renamed_event.py"]):
        done = run("jaxlint", "renamed_event.py", *flags, cwd=tmp_path)
        assert done.returncode == 1 and "= unverified" in done.stdout, done.stdout
