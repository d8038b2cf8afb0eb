"""The installed PyTorch, as far as it can be known without importing it.

CMake runs this file as a script, so it imports nothing of streamsan's.
"""

import functools
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

OLDEST, NEWEST = (2, 8), (2, 16)


class PyTorch(NamedTuple):
    folder: Path
    version: str
    cuda: str | None
    commit: str

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.version)[:2]))

    @property
    def cuda_major(self) -> str:
        return (self.cuda or "").partition(".")[0]

    @property
    def build(self) -> str:
        """The name of its adapter. PyTorch promises no ABI, even between patch releases."""
        name = f"{self.version.partition('+')[0]}-cu{self.cuda_major}-{self.commit[:7]}"
        return re.sub(r"[^\w.-]", "_", name)

    def obstacle(self) -> str | None:
        """Why no adapter can serve it, if none can."""
        if not (self.folder / "lib" / "libc10_cuda.so").exists():
            return (
                "this is a CPU-only build of PyTorch, which has no streams to check: install the "
                "ordinary one (pip install torch), which needs no GPU either"
            )
        if self.release < OLDEST:
            return (
                f"streamsan needs PyTorch {dotted(OLDEST)} or later, "
                f"but {self.version} is installed"
            )
        return None

    def note(self) -> str | None:
        if self.release <= NEWEST:
            return None
        return (
            f"PyTorch {self.version} is newer than {dotted(NEWEST)}, the newest that this "
            "streamsan was tested with"
        )

    def cuda_folders(self) -> list[Path]:
        """NVIDIA's Python packages for its CUDA, and then the toolkits. Each has `include`."""
        packages = dict.fromkeys([self.folder.parent, *map(Path, sys.path)])
        is_12 = self.cuda_major == "12"  # whose packages have a folder each
        names = ["cuda_*", "cublas", "cusparse", "nvtx"] if is_12 else [f"cu{self.cuda_major}"]
        roots = [r for p in packages for name in names for r in sorted(p.glob(f"nvidia/{name}"))]
        toolkits = [os.environ.get("CUDA_HOME"), f"{sys.prefix}/targets/x86_64-linux"]
        roots += [Path(root) for root in [*toolkits, "/usr/local/cuda"] if root]
        return [root for root in roots if self._may_serve(root / "include")]

    def _may_serve(self, headers: Path) -> bool:
        if not (headers / "cuda.h").exists():
            return headers.is_dir()
        return (
            f"#define CUDA_VERSION {self.cuda_major}".encode() in (headers / "cuda.h").read_bytes()
        )

    def header_folders(self) -> list[Path]:
        """Empty without CUDA's."""
        cuda = [root / "include" for root in self.cuda_folders()]
        if not any((folder / "cuda_runtime_api.h").exists() for folder in cuda):
            return []
        return [self.folder / "include", self.folder / "include/torch/csrc/api/include", *cuda]


def dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def find() -> PyTorch | None:
    spec = importlib.util.find_spec("torch")
    return _read(Path(spec.origin).parent) if spec is not None and spec.origin else None


@functools.cache
def _read(folder: Path) -> PyTorch:
    facts: dict[str, Any] = {}
    if (folder / "version.py").exists():
        exec((folder / "version.py").read_text(), facts)
    else:
        from importlib import metadata

        facts["__version__"] = next((d.version for d in metadata.distributions(name="torch")), "0")
    return PyTorch(folder, facts["__version__"], facts.get("cuda"), facts.get("git_version", ""))


if __name__ == "__main__":
    if (torch := find()) and not torch.obstacle() and (headers := torch.header_folders()):
        print(torch.version, torch.build, torch.folder, *headers, sep=";")
