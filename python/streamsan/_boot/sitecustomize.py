"""`streamsan run` puts this folder on PYTHONPATH, so that every Python it starts loads this."""

import importlib.util
import os
import sys
from importlib.machinery import PathFinder

_FOLDER = os.path.dirname(__file__)


def _start_streamsan() -> None:
    try:
        from streamsan import _startup

        _startup.start()
    except Exception as error:
        print(f"streamsan: {sys.executable} is not checked: {error}", file=sys.stderr)


def _run_shadowed_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
if "STREAMSAN_OPTIONS" in os.environ:
    _start_streamsan()
_run_shadowed_sitecustomize()
