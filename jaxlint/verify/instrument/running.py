"""Run a text as the main module, and say in a line why it failed."""

from __future__ import annotations

import ast
import inspect
import os
import sys
import traceback
import types
from collections.abc import Container
from typing import Any

from . import rewrite
from .protocol import Failure
from .session import Session


def new_main() -> dict[str, Any]:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = sys.argv[0]
    return module.__dict__


def run(session: Session, path: str, text: str, namespace: dict[str, Any]) -> None:
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    result = eval(rewrite.instrumented(session, path, text, flags), namespace)
    if inspect.iscoroutine(result):
        import asyncio

        asyncio.run(result)


def is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)


def describe(error: BaseException, paths: Container[str]) -> Failure:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
    place = f" ({os.path.basename(own[-1].filename)}:{own[-1].lineno})" if own else ""
    summary, text = type(error).__name__, str(error).strip().partition("\n")[0]
    if isinstance(error, SystemExit):
        status, text = (error.code, "") if type(error.code) is int else ("...", text)
        summary = f"it called exit({status})"
    elif isinstance(error, ModuleNotFoundError) and error.name:
        summary += f": No module named {error.name!r}"
    elif isinstance(error, OSError) and error.errno:
        summary += f": {os.strerror(error.errno)}"
    # Native libraries put binary payloads in their messages.
    return Failure(
        summary + place,
        "".join(filter(str.isprintable, text))[:300],
        isinstance(error, ImportError),
    )
