import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Hook = Callable[[ModuleType], None]


def after_import(name: str, hook: Hook) -> None:
    """Call `hook` once the module is imported, or now if it is."""
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Finder(name, hook))


class _Finder:
    def __init__(self, name: str, hook: Hook) -> None:
        self._name, self._hook = name, hook
        self._passing = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._passing:
            return None
        self._passing = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._passing = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader, self._run_hook)  # type: ignore[assignment]
        return spec

    def _run_hook(self, module: ModuleType) -> None:
        self._passing = True
        self._hook(module)


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, real: Any, hook: Hook) -> None:
        self._real, self._hook = real, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        if module.__loader__ is self:
            module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._hook(module)
