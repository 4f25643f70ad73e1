"""Whether time grows in step with one huge file, a deep call chain and a dense call graph."""

import time
from collections.abc import Callable

import jaxlint

_FAULT = "    return jax.jit(lambda: x)()\n"


def huge(size: int) -> str:
    one = "def f{0}(x, n):\n    for i in range(n):\n"
    one += "        x = jax.jit(lambda v: v + i)(x)\n    return x\n"
    return "".join(one.format(number) for number in range(size))


def chain(size: int) -> str:
    calls = "".join(f"def f{n}(x):\n    return f{n + 1}(x)\n" for n in range(size))
    return f"{calls}def f{size}(x):\n{_FAULT}while True:\n    f0(1)\n"


def dense(size: int) -> str:
    """Each function calls the next twenty, so that the chains of calls are beyond counting."""
    bodies = ("".join(f"    f{min(n + k, size)}([x])\n" for k in range(1, 21)) for n in range(size))
    calls = "".join(f"def f{n}(x):\n{body}" for n, body in enumerate(bodies))
    return f"{calls}def f{size}(x):\n{_FAULT}while True:\n    f0(1)\n"


def seconds(shape: Callable[[int], str], size: int) -> float:
    text, start = "import jax\n" + shape(size), time.process_time()
    findings = jaxlint.lint_source(text)
    assert {finding.code for finding in findings} == {"JXL101"}
    return time.process_time() - start


if __name__ == "__main__":
    seconds(chain, 1)
    for shape, size in ((huge, 500), (chain, 1000), (dense, 100)):
        once, four_times = seconds(shape, size), seconds(shape, 4 * size)
        ratio = four_times / once
        print(
            f"{shape.__name__}: {size} functions take {once:.2f} s; 4 times as many, {ratio:.1f}x"
        )
