"""The child's entry point: `python -P launch.py PLAN`."""

import importlib
import importlib.util
import os
import sys

_PACKAGE = "_jaxlint_probe"


def _launch() -> None:
    """Load this folder as a package of its own, leaving `sys.path` as the script expects it."""
    spec = importlib.util.spec_from_file_location(
        _PACKAGE, os.path.join(os.path.dirname(__file__), "__init__.py")
    )
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{_PACKAGE}.main").main(sys.argv[1])


if __name__ == "__main__":
    _launch()
