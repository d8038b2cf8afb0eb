"""How the processes of a run come to see their driver calls: by the interposer, or by CUPTI."""

import os
import re

from streamsan._environment import INJECTION_VARIABLE, LIBRARY, PACKAGE
from streamsan._native import Options

PRELOAD = PACKAGE / "libstreamsan_preload.so"
_SEPARATORS = r"[\s:]"  # of LD_PRELOAD, which has no quoting
_PROFILER_VARIABLE = re.compile(r"NV_(NSIGHT_INJECTION|COMPUTE_PROFILER|SANITIZER_INJECTION)_")


def obstacle() -> str | None:
    """Why the interposer cannot be used here, if it cannot."""
    if not PRELOAD.exists():
        return "it is built only for x86-64"
    if re.search(_SEPARATORS, str(PRELOAD)):
        return f"LD_PRELOAD cannot name a path with a space or a colon, such as {PACKAGE}"
    return None


def uses_cupti(options: Options) -> bool:
    """Only CUPTI has the times of the device's work."""
    return options.cupti or options.timeline or obstacle() is not None


def variables(options: Options) -> dict[str, str]:
    """An outer run's interposer is taken out, and what other tools have set stays."""
    checks_gpu = options.checks and not options.virtual_devices
    entries = re.split(_SEPARATORS, os.environ.get("LD_PRELOAD", ""))
    preloads = [entry for entry in entries if entry and os.path.basename(entry) != PRELOAD.name]
    interposes = checks_gpu and not uses_cupti(options)
    if interposes:
        preloads.append(str(PRELOAD))  # last, so that the others still see the calls first
    result = {"LD_PRELOAD": ":".join(preloads)} if preloads or any(entries) else {}
    # Beside the interposer, the injection only catches a process that gets around it.
    if checks_gpu and not (interposes and is_under_profiler()):
        result[INJECTION_VARIABLE] = str(LIBRARY)
    return result


def is_under_profiler() -> bool:
    """Nsight Compute has variables of its own, and refuses a program that has the driver's."""
    holder = os.path.basename(os.environ.get(INJECTION_VARIABLE, ""))
    return holder not in ("", LIBRARY.name) or any(map(_PROFILER_VARIABLE.match, os.environ))


def is_loaded(library: str = str(PRELOAD)) -> bool:
    import ctypes

    try:
        ctypes.CDLL(library, os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:
        return False
    return True


def will_see_driver() -> bool:
    """Whether this process is observed from the moment that its driver starts."""
    return os.environ.get(INJECTION_VARIABLE) == str(LIBRARY) or is_loaded()
