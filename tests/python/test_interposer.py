"""The interposer, on a mock driver. test_observers_agree.py has it on a real one."""

import os
import shutil
import subprocess
import sys

import pytest

from building import cuda_headers
from running import TESTS, Runner, streamsan
from streamsan import _interposer

pytestmark = pytest.mark.skipif(_interposer.obstacle() is not None, reason="needs the interposer")

SOURCES = TESTS / "interposer"
CLIENT = (SOURCES / "client.c").read_text().splitlines()
CONFLICTS = [number for number, line in enumerate(CLIENT, 1) if "// conflict" in line]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interposer")

    def build(source, output, *flags):
        shared = ["-shared", "-fPIC"] if ".so" in output else []
        command = ["gcc", "-g", "-D_GNU_SOURCE", cuda_headers(), SOURCES / source, *shared, *flags]
        subprocess.run([*command, "-ldl", "-o", folder / output], check=True)

    build("mock_cupti.c", "libcupti.so.13", "-Wl,-soname,libcupti.so.13")
    cupti = ["-Wl,--no-as-needed", folder / "libcupti.so.13"]
    build("mock_driver.c", "libcuda.so.1", "-Wl,-soname,libcuda.so.1,-Bsymbolic", *cupti)
    (folder / "libcuda.so").symlink_to("libcuda.so.1")
    linked = ["-DLINKED", f"-L{folder}", "-lcuda"]
    build("client.c", "client")
    build("client.c", "client.so")
    build("client.c", "linked", *linked)
    build("client.c", "linked.so", *linked, "-Wl,-z,now")
    build("other_tool.c", "tool_by_next.so", "-DFIND_BY_HANDLE=0")
    build("other_tool.c", "tool_by_handle.so", "-DFIND_BY_HANDLE=1")
    return folder


@pytest.fixture
def mock(built, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(built), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(built), prepend=os.pathsep)
    monkeypatch.setenv("DRIVER_PATH", str(built / "libcuda.so.1"))
    return Runner(tmp_path, [])


def assert_race(outcome, processes=1):
    assert outcome.status == 66, outcome.stdout + outcome.stderr
    assert outcome.report["coverage"]["launches"] == 3 * processes
    assert outcome.report["coverage"]["unchecked"] == []
    assert sum(race["count"] for race in outcome.races) == processes


def unchecked(outcome):
    return sorted((gap["subject"], gap["count"]) for gap in outcome.report["coverage"]["unchecked"])


def test_each_way_of_finding_the_driver(mock):
    ways = ["soname", "path", "link", "global", "address", "address-v1"]
    commands = [*(f"client {way} race" for way in ways), "linked soname race", "client soname fork"]
    outcome = mock("--", "sh", "-ec", "; ".join(commands))
    assert_race(outcome, len(commands))
    for race in outcome.races:
        assert [access["stack"][0]["line"] for access in race["accesses"]] == CONFLICTS


@pytest.mark.parametrize("library", ["client.so", "linked.so"])
@pytest.mark.parametrize("flag", ["RTLD_LOCAL", "RTLD_DEEPBIND"])
def test_a_library_that_python_loads(library, flag, mock):
    program = f"""
        import ctypes, os
        ctypes.CDLL("libcuda.so.1").cuInit(0)
        ctypes.CDLL("{library}", os.{flag}).run(b"soname", b"race")
    """
    assert_race(mock(mock.script(program)))


def test_per_thread_default_streams(mock):
    outcome = mock("--", "sh", "-ec", "client soname per-thread; client address per-thread")
    assert outcome.stdout == "per-thread memset\n" * 2
    assert sum(race["count"] for race in outcome.races) == 2


@pytest.mark.parametrize(
    ("command", "variant"),
    [
        ("client soname", "cuMemsetD8Async_v9"),
        ("linked soname", "cuMemsetD8Async_v9"),
        ("client address", "cuMemsetD8Async (a version after CUDA 13.2)"),
    ],
)
def test_newer_functions_pass_untouched_and_are_named_if_called(command, variant, mock):
    outcome = mock("--", *command.split(), "future")
    assert outcome.stdout == "future 1 2 3 4 5 6 7 8.5 9.5\n" * 2 + "another signature\n"
    assert unchecked(outcome) == [("cuFutureWork", 2), (variant, 1)]
    assert (outcome.status, outcome.report["coverage"]["launches"]) == (0, 1)


def test_a_host_function_is_wrapped(mock):
    outcome = mock("--", "client", "soname", "host")
    assert (outcome.status, outcome.stdout) == (0, "host function of libstreamsan.so\nits data\n")


def test_the_device_and_the_kernels_are_cached_until_they_change(mock):
    outcome = mock("--", "client", "soname", "devices")
    assert outcome.stdout == ""
    (race,) = outcome.report["findings"]
    assert [access["op"] for access in race["accesses"]] == ["old", "new"]


def test_lookups_find_what_they_would_without_us(mock):
    program = """
        import ctypes
        def loaded(name): return name in open("/proc/self/maps").read()
        process = ctypes.CDLL(None)
        print(hasattr(process, "cuLaunchKernel"), loaded("libcuda"))
        driver = ctypes.CDLL("libcuda.so.1")
        print(hasattr(driver, "cuMemFree_v2"), hasattr(process, "cuMemFree_v2"))
        try:
            driver.cuEventRecord
        except AttributeError as error:
            print(str(error).rpartition("/")[2])
        driver.cuLaunchGrid(None, 1, 1)
    """
    outcome = mock(mock.script(program))
    assert outcome.stdout.splitlines() == [
        "False False",
        "False False",
        "libcuda.so.1: undefined symbol: cuEventRecord",
    ]
    assert unchecked(outcome) == [("cuLaunchGrid", 1)]


def test_a_child_without_cuda_loads_nothing_more(mock):
    maps = mock("--", "cat", "/proc/self/maps").stdout
    assert "libstreamsan_preload.so" in maps
    assert not any(name in maps for name in ("libstreamsan.so", "libcuda", "libstdc++"))


def test_a_program_with_address_sanitizer_starts(mock):
    source = mock.folder / "main.c"
    source.write_text("int main(void) { return 7; }")
    command = ["gcc", "-fsanitize=address", source, "-o", mock.folder / "sanitized"]
    if subprocess.run(command).returncode != 0:
        pytest.skip("needs AddressSanitizer")
    assert mock("--", "./sanitized", ASAN_OPTIONS="detect_leaks=0").status == 7


@pytest.mark.parametrize("tool", ["tool_by_next.so", "tool_by_handle.so"])
def test_beside_another_preloaded_library(tool, built, mock):
    script = (
        f"linked soname race; LD_PRELOAD={_interposer.PRELOAD}:{built / tool} linked soname race"
    )
    outcome = mock("--", "sh", "-ec", script, LD_PRELOAD=str(built / tool))
    assert_race(outcome, 2)
    assert outcome.stdout == "the tool saw a sync\n" * 2


def test_beside_a_profilers_injection(mock):
    script = "echo $CUDA_INJECTION64_PATH; client address race"
    outcome = mock("--", "sh", "-ec", script, CUDA_INJECTION64_PATH="/missing/profiler.so")
    assert_race(outcome)
    assert outcome.stdout == "/missing/profiler.so\n"


def test_nsight_compute_gets_no_injection(mock):
    (mock.folder / "ncu").symlink_to(shutil.which("env"))
    script = "echo ${CUDA_INJECTION64_PATH:-none}; client address race"
    inside = mock("--", "./ncu", "sh", "-ec", script)
    outside = mock("--", "sh", "-ec", script, NV_NSIGHT_INJECTION_PORT_BASE="49152")
    for outcome in inside, outside:
        assert_race(outcome)
        assert outcome.stdout == "none\n"


def test_getting_around_the_interposer_is_no_pass(mock):
    """CUPTI takes over, and this one refuses."""
    outcome = mock("--", "env", "-u", "LD_PRELOAD", "client", "soname", "race")
    assert outcome.status == 2
    assert "CUPTI" in outcome.report["problems"][0]

    script = mock.script("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)")
    scrubbed = ["env", "-u", "LD_PRELOAD", "-u", "CUDA_INJECTION64_PATH"]
    outcome = mock("--", *scrubbed, sys.executable, script)
    assert outcome.status == 2
    assert "LD_PRELOAD" in outcome.report["problems"][0]


def test_a_process_outside_any_run_is_left_alone(mock):
    outcome = mock("--", "env", "-u", "STREAMSAN_OPTIONS", "linked", "soname", "future")
    assert (outcome.stdout.count("future"), outcome.report["coverage"]["launches"]) == (2, 0)


def test_the_virtual_gpu_drops_an_outer_runs_interposer(virtual):
    outcome = virtual("--", "printenv", "LD_PRELOAD", LD_PRELOAD=f"libm.so.6 {_interposer.PRELOAD}")
    assert outcome.stdout.startswith("libm.so.6:")
    assert _interposer.PRELOAD.name not in outcome.stdout


def test_every_modelled_function_has_a_wrapper(mock):
    """One that had none would get a counting stub of the preloaded library instead."""
    from test_driver_table import table

    names = [name for name, (meaning, _) in table().items() if meaning == "MODELLED"]
    source = mock.folder / "more.c"
    source.write_text("".join(f"__attribute__((weak)) void {name}() {{}}\n" for name in names))
    command = ["gcc", "-D_GNU_SOURCE", cuda_headers(), "-shared", "-fPIC", source]
    command += [SOURCES / "mock_driver.c", "-Wl,-soname,libcuda.so.1", "-o", "whole.so"]
    subprocess.run(command, cwd=mock.folder, check=True)
    program = f"""
        import ctypes
        driver, module = ctypes.CDLL("./whole.so"), (ctypes.c_char_p * 4)()
        for name in {names}:
            ctypes.CDLL(None).dladdr(getattr(driver, name), module)
            print(name, module[0].decode().rpartition("/")[2])
    """
    assert mock(mock.script(program)).stdout.splitlines() == [f"{n} libstreamsan.so" for n in names]


@pytest.mark.usefixtures("mock")
def test_the_doctor_needs_no_cupti():
    advice = streamsan("doctor").stdout
    assert "streamsan run: ready" in advice
    assert "streamsan run --cupti: would stop" in advice


@pytest.mark.usefixtures("mock")
def test_cupti_may_be_older_than_the_headers():
    assert "streamsan run --cupti: ready" in streamsan("doctor", OLD_CUPTI="1").stdout
