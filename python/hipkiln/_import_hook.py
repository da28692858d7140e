"""Imports one module once another is imported, so that nobody pays for a library which they don't use."""

import importlib
import importlib.util
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def _import_or_warn(name: str) -> None:
    try:
        importlib.import_module(name)
    except Exception as error:  # It would otherwise fail somebody else's import.
        warnings.warn(f"{name} could not be loaded: {error!r}", stacklevel=2)


class _Watcher:
    """A finder that lets the others find the module, and stands in for its loader until it runs."""

    def __init__(self, awaited: str, follower: str) -> None:
        self.awaited, self.follower, self.is_searching = awaited, follower, False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self.awaited or self.is_searching:
            return None
        self.is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None:
            spec.loader = _Loader(spec.loader, self.follower)
        return spec


class _Loader:
    def __init__(self, loader: Any, follower: str) -> None:
        self.loader, self.follower = loader, follower

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        module.__loader__ = spec.loader = self.loader
        self.loader.exec_module(module)
        _import_or_warn(self.follower)


def after_import(awaited: str, follower: str) -> None:
    if awaited in sys.modules:
        _import_or_warn(follower)
    else:
        sys.meta_path.insert(0, _Watcher(awaited, follower))
