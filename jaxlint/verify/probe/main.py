"""Run the script as `python script.py ARGS` would, under the guard and the session."""

from __future__ import annotations

import ast
import builtins
import inspect
import io
import json
import os
import re
import signal
import sys
import threading
import time
import traceback
import types

from . import guard, instrument
from .protocol import Ending, Plan
from .session import Session

_CLOCK_SECONDS = 0.2
_WAKE = signal.SIGRTMAX if hasattr(signal, "SIGRTMAX") else signal.SIGUSR2


class _ContinuingInput(io.TextIOBase):
    """Answers "continue" to a debugger, which takes an empty stdin for "quit"."""

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        frame = sys._getframe(1)
        if frame.f_globals.get("__name__") in ("cmd", "pdb", "bdb"):
            return "c\n"
        return ""

    def read(self, size: int | None = -1, /) -> str:
        return ""

    def fileno(self) -> int:
        return 0


def main(plan_file: str) -> None:
    with open(plan_file, encoding="utf-8") as stream:
        plan: Plan = json.load(stream)
    refused: list[str] = []
    session = Session(plan, refused)
    setattr(builtins, instrument.HOOK, session)
    instrument.instrument_imports(plan)
    sys.stdin = _ContinuingInput()
    folder = os.path.dirname(os.path.realpath(plan["script"]))
    name = os.path.basename(os.path.realpath(plan["script"]))
    # The script finds itself in the shadow, so that the paths it derives lead there too.
    folder = guard.install(plan["scratch"], folder, refused)
    sys.argv = [os.path.join(folder, name), *plan["arguments"]]
    sys.path.insert(0, folder)
    _start_clock(plan, session)
    session.save("running")
    ending, cause = _run(plan)
    if ending == "finished":
        # Wait for the script's threads, as Python does at exit.
        threading._shutdown()  # type: ignore[attr-defined]
    session.finish(ending, cause, None)


def _run(plan: Plan) -> tuple[Ending, str | None]:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = sys.argv[0]
    try:
        code = instrument.instrumented(plan, plan["script"], ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        result = eval(code, module.__dict__)
        if inspect.iscoroutine(result):
            import asyncio

            asyncio.run(result)
    except SystemExit as request:
        if request.code not in (None, 0):
            return "crashed", f"it called exit({request.code!r})"
    except BaseException as error:
        return "crashed", _describe(error, plan)
    return "finished", None


def _describe(error: BaseException, plan: Plan) -> str:
    message = str(error).strip().partition("\n")[0][:300]
    cause = f"{type(error).__name__}: {message}" if message else type(error).__name__
    if "jaxlint" not in cause and re.search("permission.denied", str(error), re.IGNORECASE):
        cause += "; the guard refuses native writes to absolute paths, so try a relative one"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename in plan["texts"]]
    return f"{cause} ({os.path.basename(own[-1].filename)}:{own[-1].lineno})" if own else cause


def _start_clock(plan: Plan, session: Session) -> None:
    """Interrupt the script when time is up or a breakpoint is due, and never outlive jaxlint."""
    deadline = time.monotonic() + plan["timeout"]
    main_thread = threading.get_ident()

    def wake(_: int, frame: types.FrameType | None) -> None:
        if session.finished:
            return
        if time.monotonic() > deadline:
            session.finish("timeout", None, frame)
        session.check_breakpoints(frame)

    def run() -> None:
        while os.getppid() == plan["parent"]:
            time.sleep(_CLOCK_SECONDS)
            if time.monotonic() > deadline or session.wants_clock():
                signal.pthread_kill(main_thread, _WAKE)
        os.killpg(os.getpgrp(), signal.SIGKILL)

    signal.signal(_WAKE, wake)
    threading.Thread(target=run, name="jaxlint clock", daemon=True).start()
