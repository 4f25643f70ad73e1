"""Check that JAX and the wanted device are there, and set up the child's environment."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys

from jaxlint.errors import UsageError

_PROBE_SECONDS = 120
_PLATFORM_CHOICES = ("JAX_PLATFORMS", "JAX_PLATFORM_NAME")


def child_environment(device: str | None) -> dict[str, str]:
    environment = dict(os.environ)
    # Left on, JAX takes most of a GPU at start-up, perhaps from the job that is being diagnosed.
    environment.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    environment["PYTHONDONTWRITEBYTECODE"] = "1"
    environment["MPLBACKEND"] = "Agg"
    if device:
        for name in _PLATFORM_CHOICES:
            environment.pop(name, None)
        if device == "cpu":
            environment["JAX_PLATFORMS"] = "cpu"
    return environment


def require(device: str | None) -> None:
    """Raise `UsageError` unless a script could be verified here, on `device` if one is named."""
    if os.name != "posix":
        raise UsageError("--verify needs Linux or macOS; on Windows, run it under WSL")
    if not all(_is_installed(package) for package in ("jax", "jaxlib")):
        raise _no_jax("does not have it")
    if device not in (None, "cpu") and (cause := _failure(f"jax.devices({device!r})", device)):
        raise UsageError(f"--device {device}: JAX finds no {device} here ({cause})")


def require_working_jax() -> None:
    """Raise `UsageError` if JAX is there but cannot be imported. Asking costs an import."""
    if cause := _failure("pass", None):
        raise _no_jax(f"cannot import it ({cause})")


def _no_jax(problem: str) -> UsageError:
    return UsageError(
        f"--verify needs JAX, and {sys.executable} {problem}; "
        "run `pip install jax` there, or install jaxlint where your script runs"
    )


def _failure(statement: str, device: str | None) -> str | None:
    """Why a statement fails in a new interpreter that has imported JAX, if it does."""
    try:
        asked = subprocess.run(
            [sys.executable, "-P", "-c", f"import jax; {statement}"],
            env=child_environment(device),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_PROBE_SECONDS} s"
    return (last_line(asked.stderr) or f"status {asked.returncode}") if asked.returncode else None


def _is_installed(package: str) -> bool:
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return False
    # A mere directory of that name is found as a namespace package, with no origin.
    return spec is not None and spec.origin is not None


def last_line(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return lines[-1][:300] if lines else ""
