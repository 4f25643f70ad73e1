"""`pytest -m gpu`: the verifier on a real GPU."""

import json
import shlex
import subprocess
import sys

import pytest
from support import FIXTURES, run, verify, write

pytestmark = pytest.mark.gpu

MEBIBYTE_A_PASS = """\
import jax, jax.numpy as jnp
step = jax.jit(lambda x: x + 1)
x, kept = jnp.zeros((512, 512)), []
for _ in range(200):
    x = step(x).block_until_ready()
    kept.append(x)
"""


@pytest.fixture(scope="module", autouse=True)
def _needs_a_gpu():
    from jaxlint.verify.environment import Environment

    ask = [sys.executable, "-c", "import jax; jax.devices('gpu')"]
    if subprocess.run(
        ask, capture_output=True, env=Environment(device="gpu").for_guarded_child()
    ).returncode:
        pytest.skip("JAX finds no GPU")


def test_device_memory_follows_the_leak(tmp_path):
    _, [result] = verify(tmp_path, MEBIBYTE_A_PASS, "--device=gpu")
    assert (result["verdict"], result["device"]) == ("leaks", "gpu")
    assert result["per_iteration"]["array_bytes"] == 1 << 20
    assert result["per_iteration"]["device_bytes"] == pytest.approx(1 << 20, rel=0.25)


def test_the_cpu_can_be_asked_for(tmp_path):
    _, [result] = verify(tmp_path, MEBIBYTE_A_PASS, "--device=cpu")
    assert (result["device"], result["per_iteration"]["device_bytes"]) == ("cpu", None)


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("JXL101/bound_method_loop_bad.py", "recompiles"),
        ("JXL102/adaptive_cond_bad.py", "leaks"),
        ("JXL111/loss_history_bad.py", "leaks"),
        ("JXL112/captured_table_bad.py", "retains"),
        ("JXL113/cached_method_bad.py", "leaks"),
        ("JXL114/last_activation_bad.py", "leaks"),
        ("JXL121/breakpoint_pins_once_bad.py", "retains"),
    ],
)
def test_each_kind_of_finding_is_confirmed(tmp_path, name, verdict):
    _, results = verify(tmp_path, (FIXTURES / name).read_text(), "--device=gpu")
    assert {(result["verdict"], result["device"]) for result in results} == {(verdict, "gpu")}


def test_a_snippet_runs_on_the_gpu(tmp_path):
    head, _, loop = MEBIBYTE_A_PASS.partition("x, kept")
    script = head + "def train():\n" + "".join(f"    {x}\n" for x in f"x, kept{loop}".splitlines())
    _, [result] = verify(tmp_path, script, "--device=gpu")
    assert (result["verdict"], result["device"], result["cut_down"]) == ("leaks", "gpu", True)


@pytest.mark.parametrize(("holder", "code"), [("[]", "JXL111"), ("eval('[]')", "JXL131")])
def test_a_command_is_told_how_long_it_has(tmp_path, holder, code):
    text = MEBIBYTE_A_PASS.replace("[]", holder) + "    __import__('time').sleep(0.01)\n"
    write(tmp_path, {"a.py": text})
    command = shlex.join([sys.executable, "a.py"])
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    flags = ["--output-format=json", "--device=gpu", "--run", command]
    [finding] = json.loads(run("jaxlint", *flags, cwd=tmp_path, env=env).stdout)["findings"]
    result = finding["verification"]
    assert (finding["code"], result["device"]) == (code, "gpu")
    rates = result["per_second"]
    assert rates["device_bytes"] == pytest.approx(rates["array_bytes"], rel=0.25)
    assert result["seconds_left"] > 0
