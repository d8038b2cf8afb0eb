"""Compiles an adapter's libraries from the package's sources. It needs a compiler, and no CMake."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from streamsan._adapter import cache
from streamsan._adapter.layout import PACKAGE, SOURCES, file_name
from streamsan._adapter.pytorch import PyTorch
from streamsan._errors import StreamsanError

LIBRARIES = json.loads(Path(__file__).with_name("libraries.json").read_text())
_FLAGS = [
    *("-std=c++20", "-O3", "-fPIC", "-fno-semantic-interposition", "-fno-plt", "-w"),
    *("-DNDEBUG", "-DFMT_HEADER_ONLY"),
]
_TORCH_LIBRARIES = ("libc10.so", "libc10_cuda.so", "libtorch_cpu.so")
_MOST_COMPILERS = 4  # each takes up to 1.5 GB


def build(torch: PyTorch, names: Sequence[str], folder: Path) -> None:
    """Add the named libraries to the folder. The caller holds its lock."""
    compiler = _find_compiler(torch)
    flags = [*_FLAGS, *_header_flags(torch)]
    began = time.monotonic()
    cache.say(f"building the adapter for PyTorch {torch.version} ({', '.join(names)}) in {folder}")
    if note := torch.note():
        cache.say(f"note: {note}")
    for left_by_a_kill in folder.glob("build-*"):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix="build-", dir=folder, ignore_cleanup_errors=True
    ) as scratch:
        work = _Work(torch, Path(scratch), folder / "failure.log")
        parts = [part for name in names for part in LIBRARIES[name]["folders"]]
        work.run({part: [*compiler, *flags, "-c", work.unit_of(part)] for part in parts}, True)
        for name in names:
            work.run({name: [*compiler, *_link_flags(torch, name, folder)]}, False)
            if not (work.folder / file_name(name)).exists():
                raise StreamsanError(
                    f"the compiler {compiler[0]} made no library: set CXX to another"
                )
            cache.store(work.folder / file_name(name), folder / file_name(name))
    cache.say(f"built in {time.monotonic() - began:.0f} s; later runs start at once")


def require_means(torch: PyTorch) -> None:
    """Raise what a build would raise before it compiles."""
    with cache.writing(f"the adapter for PyTorch {torch.version} must be built"):
        _find_compiler(torch)
        _header_flags(torch)


def _find_compiler(torch: PyTorch) -> list[str]:
    chosen = os.environ.get("CXX", "").split()
    for command in [chosen] if chosen else [["g++"], ["c++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]}, which is not there" if chosen else "there is no C++ compiler"
    raise StreamsanError(
        f"the adapter for PyTorch {torch.version} must be built, but {missing}: install g++ 11 or "
        "later, or name a C++20 compiler in CXX, or use a released wheel that has this adapter"
    )


def _header_flags(torch: PyTorch) -> list[str]:
    if not (headers := torch.header_folders()):
        raise StreamsanError(
            f"the adapter for PyTorch {torch.version} must be built, but the headers of CUDA "
            f"{torch.cuda_major} are missing: install PyTorch with its dependencies, or name a "
            "toolkit in CUDA_HOME"
        )
    others = [f"-isystem{folder}" for folder in [*headers, SOURCES / "third_party"]]
    return [f"-I{SOURCES / 'src'}", f"-I{PACKAGE / 'include'}", *others]


def _link_flags(torch: PyTorch, name: str, folder: Path) -> list[str]:
    library = LIBRARIES[name]
    inputs = [f"{_stem_of(part)}.o" for part in library["folders"]]
    inputs.append(str(PACKAGE / "libstreamsan.so"))
    for link in library.get("links", []):
        own = [torch.folder / "lib" / each for each in _TORCH_LIBRARIES]
        other = (folder if link in LIBRARIES else PACKAGE) / file_name(link)
        inputs += map(str, own if link == "pytorch" else [other])
    exports = SOURCES / ("src/virtual/exports.map" if "soname" in library else "exports.map")
    return [
        *("-shared", "-s", "-o", file_name(name), "-Wl,--as-needed", *inputs),
        *("-Xlinker", f"--version-script={exports}", "-Wl,-Bsymbolic-functions"),
        f"-Wl,-soname,{library.get('soname', file_name(name))}",
    ]


def _stem_of(part: str) -> str:
    return part.replace("/", "_")


class _Work:
    """Runs the compiler in a scratch folder. It starts no thread, as the program may be checked."""

    def __init__(self, torch: PyTorch, folder: Path, failure_log: Path) -> None:
        self._torch, self.folder, self._failure_log = torch, folder, failure_log

    def unit_of(self, part: str) -> str:
        """One file that includes all of a folder's, so that PyTorch's headers are read once."""
        source, unit = SOURCES / "src", f"{_stem_of(part)}.cpp"
        files = sorted(file.relative_to(source) for file in (source / part).rglob("*.cpp"))
        (self.folder / unit).write_text("".join(f'#include "{file}"\n' for file in files))
        return unit

    def run(self, commands: dict[str, list[str]], shows_progress: bool) -> None:
        waiting, cores = list(commands), min(len(os.sched_getaffinity(0)), _MOST_COMPILERS)
        running: dict[str, subprocess.Popen[bytes]] = {}
        try:
            while waiting or running:
                while waiting and len(running) < cores:
                    name = waiting.pop(0)
                    running[name] = self._start(name, commands[name])
                time.sleep(0.05)
                for name in [name for name, each in running.items() if each.poll() is not None]:
                    self._check(name, running.pop(name).returncode)
                    if shows_progress:
                        done = len(commands) - len(waiting) - len(running)
                        cache.say(f"  [{done}/{len(commands)}] compiled {name}")
        finally:
            for process in running.values():
                process.terminate()
                process.wait()

    def _log_of(self, name: str) -> Path:
        return self.folder / f"{_stem_of(name)}.log"

    def _start(self, name: str, command: list[str]) -> subprocess.Popen[bytes]:
        with self._log_of(name).open("w") as log:
            print(shlex.join(command), file=log, flush=True)
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | {"TMPDIR": str(self.folder)},
                executable=os.path.abspath(shutil.which(command[0]) or command[0]),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _check(self, name: str, status: int) -> None:
        if status == 0:
            return
        lines = self._log_of(name).replace(self._failure_log).read_text(errors="replace")
        errors = [line for line in lines.splitlines()[1:] if "error" in line.lower()]
        reason = errors[0].strip()[:300] if errors else f"the compiler ended with status {status}"
        raise StreamsanError(
            f"the adapter for PyTorch {self._torch.version} does not build: {reason} "
            f"(all of the output is in {self._failure_log})"
        )
