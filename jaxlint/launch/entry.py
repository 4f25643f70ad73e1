"""A child's entry point: `python entry.py PLAN PROTECTION`, or `load` from a `sitecustomize`.

`python entry.py --try PROTECTION SCRATCH FOLDER` fails if the system does not offer that.
"""

import importlib
import os
import sys
import types
from typing import Any

_PACKAGE = "_jaxlint"
_FOLDER = os.path.dirname(os.path.abspath(__file__))


def load(module: str) -> Any:
    """The child's Python may have no jaxlint, or another, so this one gets a name of its own."""
    package = sys.modules.setdefault(_PACKAGE, types.ModuleType(_PACKAGE))
    package.__path__ = [os.path.dirname(_FOLDER)]
    return importlib.import_module(f"{_PACKAGE}.{module}")


if __name__ == "__main__":
    sys.path[:] = [folder for folder in sys.path if folder != os.path.realpath(_FOLDER)]
    if sys.argv[1] == "--try":
        load("verify.guard.install").restrict(*sys.argv[2:])
    else:
        load("verify.instrument.main").main(*sys.argv[1:])
