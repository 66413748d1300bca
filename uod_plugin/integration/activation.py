"""Patches Ultralytics' modules as they are imported. Ultralytics has no plugin hook, so `uod_plugin.pth` calls this.

It runs at every start of Python, so it imports only what the interpreter has already loaded.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing `typing` would cost more than the rest of this file
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HOOKS = {
    "ultralytics.utils.checks": "uod_plugin.integration.lookup",
    "ultralytics.cfg": "uod_plugin.integration.command",
    "ultralytics.nn.tasks": "uod_plugin.integration.building",
    "ultralytics.engine.model": "uod_plugin.integration.modes",
    "ultralytics.solutions.solutions": "uod_plugin.integration.solutions",
}
"""Each Ultralytics module, and the module of ours whose `patch` receives it."""

requested_threads: str | None = None
"""The user's own OMP_NUM_THREADS. Ultralytics sets the variable on import, after which nobody can tell."""


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        global requested_threads
        if name == "ultralytics":
            requested_threads = os.environ.get("OMP_NUM_THREADS")
        if name not in HOOKS or os.environ.get("UOD_PLUGIN") == "0":
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    __import__(HOOKS[name], fromlist=["patch"]).patch(module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
