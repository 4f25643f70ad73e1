"""Find JAX code that leaks memory or recompiles.

PYTEST_DONT_REWRITE: pytest would warn if this package was imported before it started.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxlint.findings import Finding, Holder
    from jaxlint.live.watching import Watch

__all__ = ["Finding", "assert_steady", "holders", "lint_paths", "lint_source", "watch"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # flake8 imports this package on every run, so even that class is made late.
    if name != "Finding":
        raise AttributeError(f"module 'jaxlint' has no attribute {name!r}")
    from jaxlint.findings import Finding

    return Finding


def lint_source(
    source: str, path: str | os.PathLike[str] = "<source>", *, select: Sequence[str] | None = None
) -> list[Finding]:
    """Lint one text on its own, reading no other file and no settings.

    `path` labels the findings; if it ends in `.ipynb`, `source` is a notebook's JSON. `select`
    takes codes or their prefixes, and an unknown one raises `ValueError`.
    """
    from jaxlint.config import Overrides
    from jaxlint.engine import linter

    return linter.lint_text(source, os.fspath(path), Overrides(select=select)).findings


def lint_paths(
    paths: Iterable[str | os.PathLike[str]], *, select: Sequence[str] | None = None
) -> list[Finding]:
    """Lint files and directories as the command line does, `[tool.jaxlint]` included.

    A missing path, a bad setting or an unknown code raises `ValueError`.
    """
    from jaxlint.config import Configuration, Overrides
    from jaxlint.engine import linter

    named = [paths] if isinstance(paths, str | os.PathLike) else paths
    configuration = Configuration(Overrides(select=select))
    result = linter.lint_files([os.fspath(path) for path in named], configuration)
    return linter.apply_min_severity(result, configuration).findings


def watch() -> Watch:
    """Record a block: `with jaxlint.watch() as w:`, and then read `w.report`.

    Call `w.step()` at the end of each iteration for rates per step.
    """
    from jaxlint.live.watching import Watch

    return Watch()


def holders() -> list[Holder]:
    """The live JAX arrays by what keeps them alive, largest first."""
    from jaxlint.live import watching

    return watching.holders()


def assert_steady(fn: Callable[..., object], /, *args: object, **kwargs: object) -> None:
    """Warm `fn` up, and raise `AssertionError` if further calls compile or keep arrays."""
    from jaxlint.live import steady

    __tracebackhide__ = True
    if problems := steady.problems(lambda: fn(*args, **kwargs), fn):
        raise AssertionError(problems)


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext jaxlint`."""
    from jaxlint.live import magics

    magics.register(shell)
