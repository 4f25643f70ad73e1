"""The interpreter and the device on which code is verified."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from jaxlint.errors import UsageError

LAUNCHER = os.path.join(os.path.dirname(__file__), "entry.py")
_ASKING_SECONDS = 120
_PLATFORM_CHOICES = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")
_PACKAGES = ("jax", "jaxlib")
_IS_USABLE = (
    "import sys; sys.version_info < (3, 9) and sys.exit('it is older than Python 3.9')\n"
    "from importlib.util import find_spec\n"
    f"all(getattr(find_spec(n), 'origin', 0) for n in {_PACKAGES}) or sys.exit('it has no JAX')"
)


@dataclass(frozen=True)
class Environment:
    python: str = sys.executable
    device: str | None = None
    is_chosen: bool = False
    """Whether the interpreter was named with `--python`."""

    @staticmethod
    def find(python: str | None, device: str | None) -> Environment:
        """`python` is an interpreter's path or name, or the directory of an environment."""
        if os.name != "posix":
            raise UsageError("--verify needs Linux or macOS; on Windows, run it under WSL")
        if python is None:
            return Environment(device=device)
        inside = os.path.join(python, "bin", "python") if os.path.isdir(python) else python
        found = shutil.which(inside) or shutil.which(os.path.abspath(inside))
        if found is None:
            raise UsageError(f"--python {python}: there is no such interpreter or environment")
        return Environment(os.path.abspath(found), device, is_chosen=True)

    def for_command(self) -> dict[str, str]:
        variables = dict(os.environ)
        if self.device:
            for name in _PLATFORM_CHOICES:
                variables.pop(name, None)
            if self.device == "cpu":
                variables["JAX_PLATFORMS"] = "cpu"
        if self.is_chosen:
            folder = os.path.dirname(self.python)
            variables["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
        return variables

    def for_guarded_child(self) -> dict[str, str]:
        variables = self.for_command()
        # Left on, JAX takes most of a GPU at start-up, perhaps from the job being diagnosed.
        variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        return variables | {"PYTHONDONTWRITEBYTECODE": "1", "MPLBACKEND": "Agg"}

    def require(self) -> None:
        """Raise `UsageError` unless a script could be verified here, on the wanted device."""
        if self.is_chosen and (cause := self._failure(_IS_USABLE)):
            raise UsageError(f"--python {self.python} cannot verify: {cause}")
        if not self.is_chosen and not all(map(_is_installed, _PACKAGES)):
            raise self._no_jax("does not have it")
        asking = f"import jax; jax.devices({self.device!r})"
        if self.device not in (None, "cpu") and (cause := self._failure(asking)):
            raise UsageError(f"--device {self.device}: JAX finds no {self.device} here ({cause})")

    def require_working_jax(self) -> None:
        """Raise `UsageError` if JAX is there but cannot be imported. Asking costs an import."""
        if cause := self._failure("import jax"):
            raise self._no_jax(f"cannot import it ({cause})")

    def _no_jax(self, problem: str) -> UsageError:
        return UsageError(
            f"--verify needs JAX, and {self.python} {problem}; "
            "name the environment in which your code runs with --python, or `pip install jax`"
        )

    def _failure(self, statement: str) -> str | None:
        """Why a statement fails in a new interpreter, if it does."""
        outside_the_project = "import sys; sys.path[:] = filter(None, sys.path)\n"
        try:
            asked = subprocess.run(
                [self.python, "-c", outside_the_project + statement + "\nprint('ran')"],
                env=self.for_guarded_child(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_ASKING_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"no answer in {_ASKING_SECONDS} s"
        except OSError as error:
            return error.strerror
        ran = "ran" in asked.stdout.split() and not asked.returncode
        return None if ran else last_line(asked.stderr) or "it does not behave like Python"


@contextmanager
def scratch_folder(within: str | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory("", "jaxlint-", within, ignore_cleanup_errors=True) as scratch:
        yield os.path.realpath(scratch)


def _is_installed(package: str) -> bool:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    # A mere directory of that name is found as a namespace package, with no origin.
    return spec is not None and spec.origin is not None


def last_line(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return "".join(filter(str.isprintable, lines[-1]))[:300] if lines else ""
