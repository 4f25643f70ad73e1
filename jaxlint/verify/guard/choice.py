"""Find out how this machine lets the guard protect files. Without the kernel, the user decides."""

import subprocess
import sys
from contextlib import suppress
from functools import cache

from jaxlint.errors import UsageError
from jaxlint.launch.environment import LAUNCHER, Environment, scratch_folder
from jaxlint.launch.options import Options
from jaxlint.verify.instrument.protocol import Protection

_ASKING_SECONDS = 30
_NO_GUARD = (
    "this system offers neither a private overlay nor Landlock, so --verify cannot keep native "
    "code, such as safetensors or SQLite, from changing your files"
)


@cache
def is_offered(protection: Protection, environment: Environment, folder: str) -> bool:
    """Try it out in a process of its own, as a half-built overlay cannot be undone."""
    with scratch_folder() as scratch, suppress(subprocess.TimeoutExpired):
        return sys.platform == "linux" and not (
            subprocess.run(
                [environment.python, LAUNCHER, "--try", protection, scratch, folder],
                env=environment.for_guarded_child(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_ASKING_SECONDS,
            ).returncode
        )
    return False


def agreed(options: Options, folder: str) -> Protection:
    """The strongest guard, or `UsageError` if there is none and the user does not want that."""
    kinds: tuple[Protection, ...] = ("overlay", "landlock")
    kind = next((one for one in kinds if is_offered(one, options.environment, folder)), None)
    if kind is None and not (options.may_go_unguarded or _is_wanted_anyway()):
        raise UsageError(
            f"{_NO_GUARD}. Nothing was run. Measure your own job with --run 'COMMAND', "
            "or give --unguarded to accept that"
        )
    return kind or "python"


@cache
def _is_wanted_anyway() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(
        f"jaxlint: {_NO_GUARD}.\nRun the code anyway? [y/N] ", end="", file=sys.stderr, flush=True
    )
    return sys.stdin.readline().strip().lower() in ("y", "yes")
