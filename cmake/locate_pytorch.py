"""Prints PyTorch's version and folder and the folders of its CUDA headers, as a CMake list."""

import importlib.metadata
import importlib.util
from pathlib import Path

spec = importlib.util.find_spec("torch")
if spec is not None and spec.origin is not None:
    torch = Path(spec.origin).parent
    if (torch / "lib" / "libc10_cuda.so").exists():
        wheels = (torch.parent / "nvidia").glob("*/include")
        headers = sorted(str(folder) for folder in wheels if any(folder.glob("cu*.h")))
        print(";".join([importlib.metadata.version("torch"), str(torch), *headers]))
