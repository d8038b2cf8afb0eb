import platform
from collections.abc import Callable

from streamsan import __version__, _environment, _interposer
from streamsan._errors import StreamsanError
from streamsan._native import FAILURE_STATUS


def main() -> int:
    _say("streamsan", f"{__version__} on Python {platform.python_version()}")
    has_torch = _examine("PyTorch", _environment.require_torch)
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
