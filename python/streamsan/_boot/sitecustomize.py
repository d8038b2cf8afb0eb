"""`streamsan run` puts this folder on PYTHONPATH, so that every Python it starts loads this."""

import atexit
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
        problem = f"{sys.executable} is not checked: {error}"
        print(f"streamsan: {problem}", file=sys.stderr)
        atexit.register(_tell_launcher, problem, os.environ["STREAMSAN_OPTIONS"])


def _tell_launcher(problem: str, options: str) -> None:
    """Without streamsan, which this Python may lack. It matters only if PyTorch was used."""
    import json

    folder = json.loads(options).get("run_directory", "")
    if "torch" in sys.modules and os.path.isdir(folder):
        with open(os.path.join(folder, f"{os.getpid()}.unchecked"), "w", errors="replace") as file:
            file.write(problem)


def _run_shadowed_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", sys.path)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
if "STREAMSAN_OPTIONS" in os.environ:
    _start_streamsan()
_run_shadowed_sitecustomize()
