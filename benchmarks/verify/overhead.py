"""What `--run` costs the job: time in each step, the pause for a search, and memory."""

import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import jaxlint

_REPEATS = 3
_SECONDS = 8
_JOB = """\
import time, jax, jax.numpy as jnp
step = jax.jit(lambda x: (x * 0.5, x.sum()))
x, kept, hidden = jnp.ones(1000), [], eval("[]")
weights = [jnp.ones(8) + n for n in range(3000)]
data = [{{"tokens": [n]}} for n in range({rows})]
step(x)
start = time.perf_counter()
for i in range({steps}):
    until = time.thread_time() + {seconds}
    x, loss = step(x)
    while time.thread_time() < until:
        pass
    {body}
open("result", "w").write(str(time.perf_counter() - start))
"""
_BODIES = {
    "a clean loop": ("pass", 0),
    "a flagged list": ("kept.append(loss)", 0),
    "a hidden list": ("hidden.append(loss)", 0),
    "a hidden list beside five million objects": ("hidden.append(loss)", 2_500_000),
}
_PAUSE = """\
import time, jax.numpy as jnp
class Row:
    def __init__(self, n):
        self.values = [n]
rows, kept, longest = [Row(n) for n in range(2_500_000)], eval("[]"), 0.0
for i in range(300):
    x = jnp.full(1 << 16, 1.0 * i)
    start = time.perf_counter()
    rows[-1].values.append(x), time.sleep(0.01)
    longest = max(longest, time.perf_counter() - start)
open("result", "w").write(str(longest))
"""
_MILLION = """\
import os, jax, jax.numpy as jnp
step, x, kept, sizes = jax.jit(lambda x: x * 0.5), jnp.ones(8), [], []
for i in range(1_000_001):
    x = step(x)
    kept.append(x)
    eval("del_all()", {"del_all": kept.clear}) if i % 100 == 0 else None
    if i in (100_000, 1_000_000):
        sizes.append(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
open("result", "w").write(str(sizes[1] - sizes[0]))
"""


def _result(folder: Path, text: str, is_watched: bool) -> float:
    (folder / "a.py").write_text(text)
    command = [sys.executable, "a.py"]
    if is_watched:
        jaxlint(folder, "a.py", "--run", shlex.join(command))
    else:
        subprocess.run(command, cwd=folder, check=True)
    return float((folder / "result").read_text())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seconds in (0.001, 0.01):
            for name, (body, rows) in _BODIES.items():
                text = _JOB.format(
                    steps=round(_SECONDS / seconds), seconds=seconds, body=body, rows=rows
                )
                ratios = [
                    _result(folder, text, True) / _result(folder, text, False)
                    for _ in range(_REPEATS)
                ]
                slowed = statistics.median(ratios) - 1
                print(f"Steps of {seconds * 1000:.0f} ms, {name}: {slowed:.1%} slower", flush=True)
        print(
            f"With five million objects, the longest pause: {_result(folder, _PAUSE, True):.2f} s"
        )
        bare, watched = (_result(folder, _MILLION, one) / 1024 for one in (False, True))
        print(f"From step 100,000 to 1,000,000: {watched:+.0f} KiB, and {bare:+.0f} KiB unwatched")


if __name__ == "__main__":
    main()
