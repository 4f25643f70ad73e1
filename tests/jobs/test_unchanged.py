"""A job prints and saves the same under `--run` as by itself, and is still measured."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from support import run, write

slow = pytest.mark.slow
PYTHON = shlex.quote(sys.executable)


def verdicts_of_same_job(folder, text, command=f"{PYTHON} a.py", name="a.py"):
    write(folder, {name: text, "pyproject.toml": ""})
    command = f"{command} >out 2>err; echo $? >status"

    def outcome():
        files = {p.name: p.read_bytes() for p in folder.iterdir() if p.is_file()}
        return files | {"out": re.sub(r"in [\d.]+s", "", files["out"].decode())}

    subprocess.run(command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, check=True)
    alone = outcome()
    assert "over" in alone["out"], alone["err"]
    done = run("jaxlint", "--output-format=json", "--run", command, cwd=folder)
    assert outcome() == alone
    findings = sorted(json.loads(done.stdout)["findings"], key=lambda one: one["line"])
    return [(f["code"], f["verification"]["verdict"]) for f in findings]


@pytest.mark.each_jax
@pytest.mark.slow
def test_functions_wrappers_and_tracebacks_are_the_jobs_own(tmp_path):
    text = """\
        import builtins, dis, threading, traceback
        import cloudpickle, jax, jax.numpy as jnp
        def train(x):
            losses = []
            for i in range(12):
                step = jax.jit(lambda v: v + i)
                x = step(x)
                losses.append(x.sum())
            print(type(step), step._cache_size())
            return sum(jax.lax.cond(True, lambda: n, lambda: 0) for n in range(12))
        print(train(jnp.ones(2)))
        open("saved", "wb").write(cloudpickle.dumps(train))
        print([step.opname for step in dis.get_instructions(train)], dir(builtins))
        print(threading.enumerate()[1:], "over")
        traceback.print_stack()
        train(None)
        """
    assert verdicts_of_same_job(tmp_path, text) == [
        ("JXL101", "recompiles"),
        ("JXL111", "leaks"),
        ("JXL102", "leaks"),
    ]


@pytest.mark.each_jax
@pytest.mark.slow
def test_nothing_is_traced_again_or_kept_alive(tmp_path):
    text = """\
        import functools, time, weakref
        import jax, jax.numpy as jnp
        table, seen, x = jnp.ones((512, 1024)), [], jnp.ones(1024)
        @jax.jit
        def look_up(v):
            print("traced")
            return table @ v
        @jax.jit
        def leaky(v):
            seen.append(v * 2)
            print("traced", jax.config.jax_check_tracer_leaks)
            return v
        @functools.cache
        def ramp(n):
            return x * n
        look_up(x), look_up(x), leaky(x), leaky(x)
        print(look_up._cache_size(), leaky._cache_size(), type(look_up))
        losses = []
        for i in range(60):
            x, loss = x * 1, (x * i).sum()
            losses.append(loss)
            ramp(i), time.sleep(0.03)
        first = weakref.ref(losses[0])
        exec("del losses")
        print(first(), sorted(vars(ramp)), "over")
        """
    assert verdicts_of_same_job(tmp_path, text) == [
        ("JXL112", "retains"),
        ("JXL114", "leaks"),
        ("JXL113", "leaks"),
        ("JXL111", "leaks"),
    ]


@slow
def test_the_wrappers_of_libraries_keep_their_types(tmp_path):
    text = """\
        import equinox as eqx, jax, jax.numpy as jnp
        from flax import nnx
        for i in range(12):
            f = eqx.filter_jit(lambda v: v + i)
            g = nnx.jit(lambda v: v + i)
            f(jnp.ones(2)), g(jnp.ones(2))
        print(isinstance(f, eqx.Module), type(f), type(g), len(jax.tree.leaves(f)), "over")
        """
    verdicts = verdicts_of_same_job(tmp_path, text)
    assert [verdict in ("leaks", "recompiles") for _, verdict in verdicts] == [True, True]


@slow
@pytest.mark.each_jax
def test_each_site_gets_its_own_verdict(tmp_path):
    text = """\
        import sys
        import jax, jax.numpy as jnp
        def pick(function):
            return eval("abs") if sys.argv else function
        x, drained, slots, undone = jnp.ones((1, 2)), [], {}, []
        @jax.jit
        def tidy(v):
            undone.append(v * 3)
            eval("undone.pop()")
            return v
        tidy(x)
        for i in range(70):
            jax.jit(pick(lambda v: v))(x)
            drained.append(x * i)
            slots[i] = x + i
            if i % 20 == 19:
                eval("drained.clear()")
        for i in range(12):
            ahead = jax.jit(lambda v: v + i)
            lowered = ahead.lower(x)
            lowered.compile()(x)
            jax.pmap(lambda v: v * i)(x)
        print("over")
        """
    verdicts = [verdict for _, verdict in verdicts_of_same_job(tmp_path, text)]
    # A job's passes are not counted, so what shows no fault may lack the evidence to be refuted.
    assert set(verdicts[:3]) <= {"refuted", "unverified"} and verdicts[3] == "leaks"
    assert [verdict in ("leaks", "recompiles") for verdict in verdicts[4:]] == [True, True]


@slow
def test_a_breakpoint_is_sized_without_being_wrapped(tmp_path):
    text = """\
        import jax, jax.numpy as jnp
        def pin():
            grid = jnp.ones(1000)
            jax.lax.cond(False, jax.debug.breakpoint, lambda: None)
        pin()
        print("over")
        """
    assert verdicts_of_same_job(tmp_path, text) == [("JXL121", "retains")]


@slow
def test_pytest_still_explains_an_assertion(tmp_path):
    text = """\
        import jax
        def work():
            for i in range(12):
                total = jax.lax.cond(True, lambda: i, lambda: 0)
            return int(total)
        def test_work():
            assert [eval("work()")] == ["over"]
        """
    command = f"PYTEST_ADDOPTS= {PYTHON} -m pytest -q -p no:xdist"
    assert verdicts_of_same_job(tmp_path, text, command, "test_a.py") == [("JXL102", "leaks")]


@slow
def test_a_file_that_changes_after_it_was_linted_runs_as_it_now_is(tmp_path):
    write(tmp_path, {"a.py": "import jax\nfor i in range(12):\n    jax.jit(lambda: i)()\n"})
    done = run("jaxlint", "--run", f"echo 'print(6 * 7)' >>a.py; {PYTHON} a.py", cwd=tmp_path)
    assert "42" in done.stderr.splitlines()
