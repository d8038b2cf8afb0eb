"""Finding, building and testing the adapter. scripts/test-versions does so with a real compiler."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from running import RACE, STREAMSAN, streamsan
from streamsan import _adapter
from streamsan._adapter import pytorch

# It "links" by copying the installed adapter's library, and logs the last word of each command.
COMPILER = """\
#!/bin/sh
for word; do [ "$previous" = -o ] && output=$word; previous=$word; done
echo "${{output:-$word}}" >> "{folder}/compiler.log"
while [ -e "{folder}/hold" ]; do sleep 0.1; done
[ -e "{folder}/broken" ] && echo "ops.cpp:1: error: no such member" && exit 1
[ -z "$output" ] || cp "{adapter}/$output" .
"""


class Machine:
    """Has a PyTorch for which the package has no adapter."""

    def __init__(self, folder):
        self.folder, self.cache, self.torch = folder, folder / "cache", folder / "site/torch"
        real = pytorch.find()
        self.torch.mkdir(parents=True)
        for entry in real.folder.iterdir():
            if entry.name not in ("version.py", "__init__.py", "__pycache__"):
                (self.torch / entry.name).symlink_to(entry)
        self.change("__init__.py", "")
        self.change("version.py", "git_version = '0123456789'")
        self.compiler = folder / "compiler"
        adapter = _adapter.provide(_adapter.EVERYTHING)
        self.compiler.write_text(COMPILER.format(folder=folder, adapter=adapter))
        self.compiler.chmod(0o755)
        (folder / "race.py").write_text(RACE)

    def change(self, name, addition):
        (self.torch / name).write_text(
            f"{(pytorch.find().folder / name).read_text()}\n{addition}\n"
        )

    def variables(self, **others):
        own = {"PYTHONPATH": self.torch.parent, "STREAMSAN_CACHE_DIR": self.cache}
        return {name: str(value) for name, value in (own | {"CXX": self.compiler} | others).items()}

    def __call__(self, *arguments, **variables):
        arguments = arguments or ("run", "--virtual", "race.py")
        return streamsan(*arguments, cwd=self.folder, **self.variables(**variables))

    def start(self):
        command = [*STREAMSAN, "run", "--virtual", "--", "true"]
        return subprocess.Popen(command, env=os.environ | self.variables(), stderr=subprocess.PIPE)

    def compiled(self):
        log = self.folder / "compiler.log"
        return log.read_text().split() if log.exists() else []


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def assert_one_error(outcome, *causes):
    assert outcome.status == 2
    (error,) = [line for line in outcome.stderr.splitlines() if "error: " in line]
    assert all(cause in error for cause in causes)
    assert "no races" not in outcome.stderr


def test_each_part_is_built_when_first_used_and_again_when_damaged(machine):
    first = machine()
    assert first.status == 66
    assert "building the adapter for PyTorch" in first.stderr
    assert "[6/6] compiled" in first.stderr
    assert not any("fusion" in name for name in machine.compiled())

    checker = machine.compiled()
    with_fuser = machine("run", "--virtual", "-m", "timeit", "-n1", "import streamsan.fusion")
    assert with_fuser.status == 0
    assert all("fusion" in name for name in machine.compiled()[len(checker) :])
    assert machine.compiled()[-1] == "libstreamsan_fusion.so"

    (library,) = machine.cache.glob("*/libstreamsan_torch.so")
    library.write_bytes(library.read_bytes()[:5000])
    repaired = machine()
    assert repaired.status == 66
    assert repaired.stderr.count("damaged") == 1


def test_eight_processes_build_it_once(machine):
    processes = [machine.start() for _ in range(8)]
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0] * 8
    assert sum(b"streamsan: building" in each for each in messages) == 1
    assert len(machine.compiled()) == len(set(machine.compiled()))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_stopped_leaves_nothing_in_the_way(ending, machine):
    (machine.folder / "hold").touch()
    process = machine.start()
    while not machine.compiled():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(ending)
    assert b"Traceback" not in process.communicate()[1]
    (machine.folder / "hold").unlink()
    assert machine("run", "--virtual", "--", "true").status == 0
    assert list(machine.cache.glob("*/build-*")) == []


def test_the_doctor_builds_ahead_of_time(machine):
    assert "will be built on first use" in machine("doctor").stdout
    assert machine.compiled() == []
    assert "passes its self-test" in machine("doctor", "--build").stdout
    assert machine(CXX="/no/compiler").status == 66

    folder = Path(machine("--cmake-dir", CXX="/no/compiler").stdout.strip())
    project = "project(user NONE)\nfind_package(streamsan 0.1 REQUIRED)\n"
    project += "get_target_property(file streamsan::fusion IMPORTED_LOCATION)\nmessage(${file})\n"
    (machine.folder / "CMakeLists.txt").write_text(project)
    command = ["cmake", "-Wno-dev", "-B", "build", f"-Dstreamsan_DIR={folder}"]
    done = subprocess.run(command, cwd=machine.folder, capture_output=True, text=True, check=True)
    assert Path(done.stderr.strip()) in machine.cache.glob("*/libstreamsan_fusion.so")


def test_no_compiler(machine):
    assert_one_error(machine(CXX="", PATH="/nowhere"), "there is no C++ compiler", "g++")
    assert machine("doctor", CXX="/no/compiler").status == 2
    assert_one_error(machine(CXX='"'), "which is not there")
    assert_one_error(machine(CXX="true"), "the compiler true made no library")


def test_a_cache_that_cannot_be_written(machine):
    outcome = machine(STREAMSAN_CACHE_DIR=machine.compiler / "cache")
    assert_one_error(outcome, "cannot be written", "STREAMSAN_CACHE_DIR")
    assert machine("doctor", STREAMSAN_CACHE_DIR=machine.compiler / "cache").status == 2


def test_a_child_in_another_folder_finds_a_relative_cache(machine):
    child = f"cd site && CXX=none {sys.executable} ../race.py"
    assert (
        machine("run", "--virtual", "--", "sh", "-c", child, STREAMSAN_CACHE_DIR="c").status == 66
    )


@pytest.mark.parametrize("uses_torch", [False, True])
@pytest.mark.parametrize("lack", ["adapter", "streamsan"])
def test_a_child_that_cannot_be_checked_fails_the_run_if_it_uses_pytorch(lack, uses_torch, machine):
    if lack == "streamsan":
        (machine.folder / "site/streamsan.py").write_text("raise ImportError('not here')")
    child = f"CXX=none STREAMSAN_CACHE_DIR=empty PYTHONPATH=$PYTHONPATH:site {sys.executable} -c "
    child += "'import torch'" if uses_torch else "pass"
    outcome = streamsan("run", "--virtual", "--", "sh", "-c", child, cwd=machine.folder)
    assert outcome.status == (2 if uses_torch else 0)


def test_a_prebuilt_adapter_needs_no_cache(virtual):
    if _adapter.layout.shipped_folder(pytorch.find().build) is None:
        pytest.skip("the package has no adapter")
    assert virtual(virtual.script(RACE), STREAMSAN_CACHE_DIR="/dev/null/cache").status == 66


def test_a_compiler_error_is_named_and_kept(machine):
    (machine.folder / "broken").touch()
    assert_one_error(machine(), "does not build: ops.cpp:1: error: no such member", "failure.log")
    assert "no such member" in next(machine.cache.glob("*/failure.log")).read_text()


def test_a_newer_version_is_tried_with_a_note(machine):
    machine.change("version.py", "__version__ = '2.99.0+cu130'")
    outcome = machine()
    assert outcome.status == 66
    assert "PyTorch 2.99.0+cu130 is newer than" in outcome.stderr.rpartition("1 race")[2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("_C._autograd._enable_record_function(False)", "ops and their lines are not seen"),
        ("del _C._swap_tensor_impl", "_swap_tensor_impl"),
    ],
)
def test_a_version_that_is_not_seen_never_passes(change, cause, machine):
    machine.change("__init__.py", change)
    assert_one_error(machine(), "the self-test fails", cause)
    command = [sys.executable, "-m", "pytest", "--streamsan-virtual"]
    done = subprocess.run(
        command, cwd=machine.folder, env=os.environ | machine.variables(), capture_output=True
    )
    assert done.returncode == pytest.ExitCode.USAGE_ERROR
    assert b"the self-test fails" in done.stderr


@pytest.mark.parametrize(
    ("version", "cuda", "commit", "build"),
    [
        ("2.9.1+cu128", "12.8", "5811a8d7da87", "2.9.1-cu12-5811a8d"),
        ("2.9.1+cu130", "13.0", "5811a8d7da87", "2.9.1-cu13-5811a8d"),
        ("2.10.0a0+b558c98.nv25.11", "13.0", "Unknown", "2.10.0a0-cu13-Unknown"),
    ],
)
def test_the_name_of_a_build(version, cuda, commit, build):
    assert pytorch.PyTorch(Path(), version, cuda, commit).build == build


def test_the_released_versions_are_the_supported_ones():
    versions = (Path(__file__).parents[2] / "scripts/pytorch-versions").read_text().split()
    releases = {pytorch.PyTorch(Path(), version, "", "").release for version in versions}
    assert releases == {(2, minor) for minor in range(pytorch.OLDEST[1], pytorch.NEWEST[1] + 1)}


def test_the_adapter_has_no_cpython_and_the_modules_no_pytorch():
    def imports_of(files):
        command = ["nm", "--dynamic", "--undefined-only", "--demangle", *files]
        return [
            line.split(None, 1)[-1]
            for line in subprocess.check_output(command).splitlines()
            if line
        ]

    adapter = _adapter.provide(_adapter.EVERYTHING).glob("libstreamsan_*.so")
    assert not [name for name in imports_of(adapter) if name.startswith((b"Py", b"_Py"))]
    modules = [each for each in _adapter.layout.PACKAGE.glob("_*.so") if "survey" not in each.name]
    assert not [
        name for name in imports_of(modules) if name.startswith((b"at::", b"c10", b"torch"))
    ]


@pytest.mark.parametrize(
    "first",
    [
        "import streamsan.fusion",
        "import streamsan; streamsan.annotate().__enter__()",
        "import streamsan.virtual as v; v.stand_in('aten::cos')(lambda x: x.sin())",
    ],
)
def test_streamsan_may_be_what_imports_pytorch(first, virtual):
    outcome = virtual(virtual.script(f"{first}\n", RACE))
    assert (len(outcome.races), outcome.report["problems"]) == (1, [])
