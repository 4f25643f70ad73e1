"""Run a script as `python script.py ARGS` would, or a snippet, under the guard and the session."""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
import time
import types

from ..guard.install import install
from ..snippets.attempts import Attempts
from ..trials.session import TrialSession
from . import rewrite, running
from .protocol import Failure, Plan, Protection
from .session import Session
from .terminal import ContinuingInput

_CLOCK_SECONDS = 0.2
_WAKE = signal.SIGRTMAX if hasattr(signal, "SIGRTMAX") else signal.SIGUSR2


def main(plan_file: str, protection: Protection) -> None:
    with open(plan_file, encoding="utf-8") as stream:
        plan: Plan = json.load(stream)
    session = TrialSession(plan) if plan["trial_passes"] else Session(plan)
    session.recorder.start()
    rewrite.instrument_imports(lambda code: _as_planned(session, code))
    sys.stdin = ContinuingInput()
    folder, name = os.path.split(os.path.realpath(plan["script"]))
    # Where there is an overlay, the script finds itself in it, as do the paths that it derives.
    folder = install(plan["scratch"], folder, session.refused, protection)
    sys.argv = [os.path.join(folder, name), *plan["arguments"]]
    sys.path.insert(0, folder)
    _start_clock(plan, session)
    session.save("running")
    snippet = plan["snippet"]
    failure = Attempts(session, snippet).run() if snippet else _run_script(session)
    session.finish("crashed" if failure else "finished", failure, None)


def _as_planned(session: Session, code: types.CodeType) -> types.CodeType:
    """The plan's text wins over the file's, as it may have a fix in it."""
    path = rewrite.planned_path(session.plan, code.co_filename)
    return rewrite.instrumented(session, path, session.plan["texts"][path]) if path else code


def _run_script(session: Session) -> Failure | None:
    plan = session.plan
    try:
        running.run(session, plan["script"], plan["texts"][plan["script"]], running.new_main())
    except BaseException as error:
        if not running.is_clean_exit(error):
            return running.describe(error, plan["texts"])
    # Wait for the script's threads, as Python does at exit.
    threading._shutdown()  # type: ignore[attr-defined]
    return None


def _start_clock(plan: Plan, session: Session) -> None:
    """Interrupt the script when time is up or a watch is due, and never outlive the supervisor."""
    deadline = time.monotonic() + plan["timeout"]
    main_thread, parent = threading.get_ident(), os.getppid()

    def wake(_: int, frame: types.FrameType | None) -> None:
        if session.finished:
            return
        if time.monotonic() > deadline:
            session.finish("timeout", None, frame)
        session.on_clock(frame)

    def run() -> None:
        while os.getppid() == parent:
            time.sleep(_CLOCK_SECONDS)
            session.checker.turn_off_if_idle()
            if time.monotonic() > deadline or session.wants_clock():
                signal.pthread_kill(main_thread, _WAKE)
        os.killpg(os.getpgrp(), signal.SIGKILL)

    signal.signal(_WAKE, wake)
    threading.Thread(target=run, name="jaxlint clock", daemon=True).start()
