"""Act on a module as soon as the program has imported it."""

from __future__ import annotations

import importlib.machinery
import sys
from collections.abc import Callable, Mapping
from typing import Any


def after_import(hooks: Mapping[str, Callable[[Any], None]]) -> Callable[[], None]:
    """Gives back what calls it off.

    Only the loaders of these modules are touched, so other imports keep their tracebacks.
    """
    loader: Any = importlib.machinery.SourceFileLoader
    create_module, was_own = loader.create_module, "create_module" in vars(loader)
    waiting = {name: hook for name, hook in hooks.items() if name not in sys.modules}

    def create_with_hook(self: Any, spec: importlib.machinery.ModuleSpec) -> Any:
        made = create_module(self, spec)
        execute = self.exec_module

        def exec_then_hook(module: Any) -> None:
            vars(self).pop("exec_module", None)
            execute(module)
            if hook := waiting.pop(spec.name, None):
                hook(module)
            if not waiting:
                call_off()

        if spec.name in waiting:
            self.exec_module = exec_then_hook
        return made

    def call_off() -> None:
        waiting.clear()
        if loader.create_module is create_with_hook:
            del loader.create_module
            if was_own:
                loader.create_module = create_module

    if waiting:
        loader.create_module = create_with_hook
    for name in hooks.keys() - waiting.keys():
        hooks[name](sys.modules[name])
    return call_off
