import contextlib
import platform
from collections.abc import Callable

from streamsan import __version__, _adapter, _environment, _interposer
from streamsan._adapter import cmake, self_test
from streamsan._errors import StreamsanError
from streamsan._native import FAILURE_STATUS


def main(builds: str | None) -> int:
    _say("streamsan", f"{__version__} on Python {platform.python_version()}")
    has_torch = _examine("PyTorch", _describe_torch)
    has_torch = has_torch and _examine("Adapter", lambda: _describe_adapter(builds))
    has_gpu = _examine("GPU", _describe_gpu)
    has_interposer = has_gpu and _examine("Interposer", _describe_interposer)
    has_cupti = has_gpu and _examine("CUPTI", _describe_cupti)
    print()
    for command, works in (
        ("run", has_torch and (has_interposer or has_cupti)),
        ("run --cupti", has_torch and has_cupti),
        ("run --virtual", has_torch),
        ("check", True),
    ):
        print(f"streamsan {command}: {'ready' if works else 'would stop'}")
    return 0 if has_torch else FAILURE_STATUS


def _say(subject: str, text: str) -> None:
    print(f"{subject:<10} {text}")


def _examine(subject: str, describe: Callable[[], str]) -> bool:
    try:
        _say(subject, describe())
    except StreamsanError as error:
        _say(subject, f"problem: {error}")
        return False
    return True


def _describe_torch() -> str:
    torch = _adapter.require_torch()
    return torch.note() or torch.version


def _describe_adapter(builds: str | None) -> str:
    if builds == "all":
        _adapter.provide(_adapter.EVERYTHING)
        with contextlib.suppress(StreamsanError):  # a prebuilt adapter needs no cache otherwise
            cmake.config_folder()
    elif builds is None and _adapter.missing(_adapter.CHECKER):
        from streamsan._adapter import compiler

        compiler.require_means(_adapter.require_torch())
        return "will be built on first use, or now by streamsan doctor --build"
    self_test.require_pass(on_virtual_gpu=not _has_gpu())
    return f"{_adapter.provide(_adapter.CHECKER)} (passes its self-test)"


def _has_gpu() -> bool:
    try:
        return bool(_environment.require_gpu())
    except StreamsanError:
        return False


def _describe_gpu() -> str:
    version, devices = _environment.require_gpu()
    return f"{', '.join(devices)} (driver for CUDA {version // 1000}.{version % 1000 // 10})"


def _describe_interposer() -> str:
    if obstacle := _interposer.obstacle():
        raise StreamsanError(f"{obstacle}, so streamsan run uses CUPTI")
    return str(_interposer.PRELOAD)


def _describe_cupti() -> str:
    _environment.require_cupti()
    return _environment.cupti_path() or "found by the loader"
