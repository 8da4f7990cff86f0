"""Registers the backend with joblib once that is imported. Importing it here would cost every program the time to load NumPy."""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _new_backend(**settings: Any) -> object:
    from muster._joblib import Backend

    return Backend(**settings)


class _Watcher:
    """An import hook that lets the other finders find joblib, and registers the backend after it has been loaded."""

    searching = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "joblib" or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            if module.__name__ == "joblib":
                _register(module)

        spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec


def _register(joblib: ModuleType) -> None:
    if hasattr(joblib, "register_parallel_backend"):
        joblib.register_parallel_backend("muster", _new_backend)


def install() -> None:
    if joblib := sys.modules.get("joblib"):
        _register(joblib)
    else:
        sys.meta_path.insert(0, _Watcher())
