"""Brings the virtual GPU into programs without Python, which cannot load it themselves."""

import os
import re
import shutil
from pathlib import Path

from streamsan._adapter import layout
from streamsan._native import Options


def variables_for(command: list[str], options: Options, preloads: str) -> dict[str, str]:
    adapter = Path(options.adapter_folder or layout.PACKAGE)
    libraries = [
        layout.PACKAGE / "libstreamsan.so",
        layout.PACKAGE / layout.file_name("executor"),
        adapter / layout.file_name("virtual_cuda"),
    ]
    # LD_PRELOAD has no quoting.
    if _is_python(command[0]) or any(re.search(r"[\s:]", str(path)) for path in libraries):
        return {}
    return {"LD_PRELOAD": ":".join([*preloads.split(), *map(str, libraries)])}


def _is_python(program: str) -> bool:
    path = shutil.which(program)
    if path is None or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        first_line = file.readline(256)
    return "python" in Path(path).name or (first_line[:2] == b"#!" and b"python" in first_line)
