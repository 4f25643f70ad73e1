"""`watch()`, `holders()` and `assert_steady()`, with the real JAX."""

import gc
import json
import re
import shutil
import subprocess
import sys
import textwrap
import threading
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import runs
from support import ROOT, run, write

import jaxlint

MEBIBYTE = 1 << 18
"""In floats."""


def python(folder, text):
    write(folder, {"driver.py": text})
    done = run("driver", cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.each_jax
def test_a_block_gets_its_cause_and_its_holder_with_rates_per_step():
    scale, kept = jax.jit(lambda x, rate: x * rate, static_argnames="rate"), []
    x = jnp.ones(4 * MEBIBYTE)
    with jaxlint.watch() as w:
        for step in range(24):
            kept.append(scale(x, rate=step / 7))
            w.step()
    document = json.loads(w.report.to_json())
    assert runs.holds("cause=static:rate", document), document
    assert runs.holds("holder=kept[*]", document)
    assert runs.holds(f"array_bytes={x.nbytes}", document)
    assert (document["version"], document["profile"]["steps"]) == (1, 24)
    results = [finding.verification for finding in w.report.findings]
    assert sorted((len(one.causes), one.per_iteration.compiles) for one in results) == [
        (0, None),
        (1, 1),
    ]
    assert "kept.append(scale(x, rate=step / 7))" in str(w.report)


@pytest.mark.each_jax
def test_small_arrays_among_large_temporaries_are_seen_with_their_own_figures():
    def never_called(step, x):
        history = []
        for _ in range(5000):
            history.append(step(x))

    step, x, history = jax.jit(lambda x: x + 1), jnp.zeros(MEBIBYTE + 1), []
    with jaxlint.watch() as w:
        for _ in range(8):
            history.append(step(x).sum())
            w.step()
    [finding] = w.report.findings
    assert (finding.severity, finding.message[:8]) == ("warning", "8 arrays")
    [filled] = finding.verification.holders[0].related
    assert filled.line == finding.line


@pytest.mark.slow
@pytest.mark.each_jax
def test_arrays_that_were_fetched_to_the_host_have_a_holder(tmp_path):
    text = """\
        import time, jax, jax.numpy as jnp, jaxlint
        step, x, history = jax.jit(lambda x: x + 1), jnp.zeros(1 << 18), []
        with jaxlint.watch() as w:
            for _ in range(300):
                history.append(jax.device_get(step(x))), time.sleep(0.01)
        print(w.report.findings[0].verification.holders[0].chain)
        """
    assert python(tmp_path, text).startswith("history[*]")


@pytest.mark.each_jax
def test_a_steady_block_has_no_findings():
    step, x = jax.jit(lambda x: x + 1), jnp.ones(MEBIBYTE)
    with jaxlint.watch() as w:
        for _ in range(50):
            x = step(x)
            w.step()
    assert (w.report.findings, w.report.profile.compiles) == ([], 1)


@pytest.mark.each_jax
def test_a_block_keeps_nothing_alive_and_is_not_blamed_for_earlier_garbage():
    def train():
        weights = jnp.ones(MEBIBYTE)
        with jaxlint.watch() as w:
            w.step()
        return w, w.report, weakref.ref(weights)

    gc.disable()
    try:
        cycle = [jnp.ones(128 * MEBIBYTE)]
        cycle.append(cycle)
        del cycle
        _, report, weights = train()
        assert (weights(), report.findings) == (None, [])
    finally:
        gc.enable()


@pytest.mark.each_jax
def test_blocks_nest_see_other_threads_and_can_be_read_meanwhile():
    def compile_once():
        jax.jit(lambda x: x + 1)(1.0)

    with jaxlint.watch() as outer:
        compile_once()
        with jaxlint.watch() as inner:
            thread = threading.Thread(target=compile_once)
            thread.start(), thread.join()
            so_far = outer.report
        compile_once()
    assert [one.profile.compiles for one in (inner.report, so_far, outer.report)] == [1, 2, 3]


@pytest.mark.each_jax
def test_blocks_may_end_in_another_order_than_they_began():
    jax.devices()  # An empty block has a profile only once JAX has started.
    first, second = jaxlint.watch().__enter__(), jaxlint.watch().__enter__()
    first.__exit__(None, None, None)
    jax.jit(lambda x: x + 1)(1.0)
    second.__exit__(None, None, None)
    assert [one.report.profile.compiles for one in (first, second)] == [0, 1]


@pytest.mark.each_jax
def test_an_exception_passes_through_untouched():
    error = KeyError("mine")
    with pytest.raises(KeyError) as caught, jaxlint.watch() as w:
        jax.jit(lambda x: x + 1)(1.0)
        raise error
    assert caught.value is error and not hasattr(error, "__notes__")
    assert w.report.profile.compiles == 1


@pytest.mark.each_jax
def test_running_out_of_memory_gets_the_holders_as_one_note():
    def train():
        checkpoints = [jnp.full(MEBIBYTE, 1.0 * n) for n in range(8)]
        return checkpoints, jnp.ones((1 << 24, 1 << 24)).block_until_ready()

    with pytest.raises(Exception, match=r"(?i)memory") as caught, jaxlint.watch(), jaxlint.watch():
        train()
    [note] = [note for note in caught.value.__notes__ if note.startswith("jaxlint")]
    assert "checkpoints[*]" in note and "8 arrays" in note


@pytest.mark.each_jax
def test_misuse_gets_a_clear_error():
    with pytest.raises(RuntimeError, match="nothing has been recorded"):
        print(jaxlint.watch().report)
    with jaxlint.watch() as w, pytest.raises(RuntimeError, match="running already"):
        w.__enter__()


@pytest.mark.slow
@pytest.mark.each_jax
def test_a_block_neither_imports_jax_nor_starts_it(tmp_path):
    text = """\
        import sys, jaxlint
        with jaxlint.watch() as w:
            pass
        print("jax" in sys.modules, w.report.profile, w.report.notes, jaxlint.holders())
        with jaxlint.watch() as w:
            import jax
            jax.config.update("jax_platforms", "cpu")
            jax.jit(lambda x: x + 1)(1.0)
        print(w.report.profile.compiles)
        """
    first, second = python(tmp_path, text).splitlines()
    assert first.startswith("False None ['Nothing was computed") and second == "1"


@pytest.mark.slow
@pytest.mark.each_jax
def test_a_thousand_blocks_leave_the_process_as_they_found_it(tmp_path):
    text = """\
        import gc, json, sys, threading
        import jax, jax.numpy as jnp, psutil, jaxlint
        from jax._src import monitoring
        step, x = jax.jit(lambda x: x + 1), jnp.ones(8)

        def block():
            with jaxlint.watch() as w:
                step(x).block_until_ready(), w.step()
            return w.report

        def state():
            gc.collect()
            me, lists = psutil.Process(), [v for v in vars(monitoring).values() if type(v) is list]
            return repr([
                sorted(sys._current_frames()), threading.enumerate(), me.num_fds(), lists,
                jax.config.values, sys.meta_path, gc.callbacks, gc.isenabled(), gc.get_threshold(),
                sys.getswitchinterval(), sys.gettrace(), sys.getprofile(), sys.excepthook,
                len(jax.live_arrays()),
            ]), len(gc.get_objects()), me.memory_info().rss

        step(x)
        before = state()
        block()
        warm = state()
        for _ in range(1000):
            block()
        print(json.dumps([before, warm, state()]))
        """
    before, warm, after = json.loads(python(tmp_path, text))
    assert before[0] == after[0]
    assert after[1] - warm[1] < 200 and after[2] - warm[2] < 8 << 20


WATCHED = """\
    import contextlib, pathlib, sys, jaxlint
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(Exception):
        with jaxlint.watch() as w:
            exec(compile(pathlib.Path({name!r}).read_text(), {name!r}, "exec"))
    print(w.report.to_json())
    """


def causes_and_holders():
    for name, mode, words in runs.rows():
        wanted = [word for word in words.split() if word.startswith(("cause=", "holder="))]
        # That one kills its process.
        if mode == "run" and "late_start" not in name and (wanted or "quiet" in words.split()):
            yield pytest.param(name, wanted or ["quiet"], id=name)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "words"), list(causes_and_holders()))
def test_a_block_shows_the_causes_and_holders_that_run_must(tmp_path, name, words):
    shutil.copy(runs.RUNS / name, tmp_path)
    document = json.loads(
        python(tmp_path, textwrap.dedent(WATCHED).format(name=name.rpartition("/")[2]))
    )
    document["profile"].pop("timeline")
    assert [word for word in words if not runs.holds(word, document)] == [], document


@pytest.mark.slow
def test_the_examples_in_the_manual_run(tmp_path):
    script, test = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert "held by: history[*] (49 arrays" in python(tmp_path, script)
    write(tmp_path, {"test_it.py": test})
    assert "1 passed" in run("pytest", cwd=tmp_path).stdout


@pytest.mark.slow
@pytest.mark.parametrize(("how", "place"), [("-", "<stdin>:9"), ("-c", "<string>:9")])
def test_code_that_is_in_no_file_gets_its_findings(how, place):
    script = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[0]
    done = subprocess.run(
        [sys.executable, how, script], input=script, capture_output=True, text=True
    )
    assert "JXL131 error" in done.stdout and place in done.stdout, done.stderr


class Trainer:
    def __init__(self):
        self.best = jnp.ones(64 * MEBIBYTE)
        self.history = [jnp.full(8 * MEBIBYTE, 1.0 * n) for n in range(3)]


@pytest.mark.each_jax
def test_holders_come_largest_first_and_keep_nothing_alive():
    gc.collect()
    trainer = Trainer()
    found = [one for one in jaxlint.holders() if "trainer." in one.chain]
    assert [(one.chain.split()[-1], one.arrays, one.bytes >> 20) for one in found] == [
        ("trainer.best", 1, 64),
        ("trainer.history[*]", 3, 24),
    ]
    array = weakref.ref(trainer.best)
    gc.disable()
    try:
        answer = jaxlint.holders()
        del trainer
        assert array() is None and "trainer.best" in str(answer)
    finally:
        gc.enable()


@pytest.mark.each_jax
def test_a_steady_function_passes_and_gets_its_arguments():
    seen, step = [], jax.jit(lambda x: x * 2)
    jaxlint.assert_steady(lambda x, fn: seen.append(fn) or step(x), jnp.ones(3), fn="mine")
    assert set(seen) == {"mine"}


@pytest.mark.each_jax
def test_a_function_that_compiles_fails_with_the_cause():
    step, sizes = jax.jit(lambda batch: batch.sum()), iter(range(1, 99))
    with pytest.raises(AssertionError, match=r"(?s)compiled 10 times.*batch.*shape.*help:"):
        jaxlint.assert_steady(lambda: step(np.ones(next(sizes))))


@pytest.mark.each_jax
def test_a_function_that_keeps_arrays_fails_with_the_holder():
    step, losses = jax.jit(lambda x: x + 1), []
    with pytest.raises(AssertionError, match=r"(?s)kept 10 more arrays.*losses\[\*\]"):
        jaxlint.assert_steady(lambda x: losses.append(step(x)), jnp.ones(3))


@pytest.mark.each_jax
def test_state_that_is_replaced_or_only_waits_for_the_collector_is_steady():
    step, state = jax.jit(lambda x: x + 1), {"x": 0.0}

    def update():
        cycle = [step(state["x"])]
        cycle.append(cycle)
        state["x"] = step(state["x"])

    assert jaxlint.assert_steady(update) is None


@pytest.mark.each_jax
def test_a_function_that_runs_nothing_when_called_is_refused():
    async def serve():
        jax.jit(lambda x: x)(1.0)

    with pytest.raises(TypeError, match="runs nothing"):
        jaxlint.assert_steady(serve)
