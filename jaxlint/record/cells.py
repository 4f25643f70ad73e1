"""What is peculiar to IPython: code that lies in cells, and the values that it keeps unasked."""

from __future__ import annotations

import hashlib
import linecache
import re
import sys
from typing import Any

from .schema import Via

TIMED = ("<timed exec>", "<timed eval>")
"""What `%%time` calls the rest of its cell."""
BODIES: dict[str, int] = {}
"""The execution counts of the cells that `%%jaxlint` has compiled, by their file names."""
_LAST_TRACEBACK = "the last traceback"
_FORMER_RESULT = "IPython's copy of "
_LATEST_RESULTS = ("_", "__", "___")
_RESULT = re.compile(r"_\d+")
_LEADS_TO_THE_SHELL = ("get_ipython", "exit", "quit", "open", "_oh")


def _shell() -> dict[str, Any]:
    """The attributes of the running shell. Reading them so starts none of its lazy parts."""
    module = sys.modules.get("IPython.core.interactiveshell")
    shell = getattr(getattr(module, "InteractiveShell", None), "_instance", None)
    return {} if shell is None else vars(shell)


def _history(kind: str) -> list[str]:
    manager = _shell().get("_trait_values", {}).get("history_manager")
    return list(getattr(manager, kind, ()))


def number(filename: str) -> int | None:
    """A cell's execution count. Each front end names cells in its own way, so this goes by text."""
    entry = linecache.cache.get(filename, ()) if _shell() else ()
    # A file has the time of its last change here. So has a cell of IPython 7, which lists them.
    is_file = entry[1:2] != (None,) and filename not in vars(linecache).get("_ipython_cache", ())
    if filename in BODIES or is_file or len(entry) < 3:
        return BODIES.get(filename)
    cell = "".join(entry[2]).rstrip()
    same = [n for n, typed in enumerate(_history("input_hist_parsed")) if typed.rstrip() == cell]
    return same[-1] if same and cell else None


def text(filename: str) -> str:
    """A cell as it was typed, without the blank lines at its start, which IPython drops."""
    if filename in BODIES:
        return "".join(linecache.getlines(filename))
    return re.sub(r"\A\s*\n", "", _history("input_hist_raw")[number(filename) or 0])


def filenames() -> list[str]:
    return [name for name in list(linecache.cache) if number(name)] if _shell() else []


def fingerprint(cell: str) -> str:
    return hashlib.sha256(" ".join(cell.split()).encode(errors="replace")).hexdigest()[:16]


def is_users(space: dict[str, object]) -> bool:
    return bool(_shell()) and "_oh" in space and "get_ipython" in space


def variables(space: dict[str, object]) -> dict[str, object]:
    """The user's own variables first, and then what IPython keeps, each under the name to use."""
    items = [(k, v) for k, v in list(space.items()) if k not in _LEADS_TO_THE_SHELL]
    results: Any = space["_oh"]
    found = {k: v for k, v in items if not (k in _LATEST_RESULTS or _RESULT.fullmatch(str(k)))}
    found |= {f"Out[{number}]": value for number, value in list(results.items())}
    found |= {k: v for k, v in items if k not in found and f"Out[{k[1:]}]" not in found}
    hidden = _shell().get("user_ns_hidden", {})
    former = (k for k in list(hidden) if k in _LATEST_RESULTS or _RESULT.fullmatch(str(k)))
    found |= {f"{_FORMER_RESULT}{k}": hidden.get(k) for k in former}
    found[_LAST_TRACEBACK] = getattr(sys, "last_traceback", None)
    return found


def also_kept_as(named: dict[str, object], name: str) -> list[str]:
    """Deleting a variable frees nothing while IPython has its value as a result."""
    results = (k for k in named if k in _LATEST_RESULTS or str(k).startswith("Out["))
    return [k for k in results if k != name and name in named and named[k] is named[name]]


def kept_unasked(names: list[str]) -> tuple[Via | None, str | None]:
    """How IPython keeps a value that has these names, and the variable by which to free it."""
    if names[0] == _LAST_TRACEBACK:
        return "last traceback", None
    if names[0].startswith(_FORMER_RESULT):
        return "former result", names[0].removeprefix(_FORMER_RESULT)
    results = [f"_{name[4:-1]}" for name in names if name.startswith("Out[")]
    return ("cell result", results[0]) if results else (None, None)
