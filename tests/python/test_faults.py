"""However a program ends, it ends as it would have, and its findings stand."""

import json
import signal
import subprocess

import pytest

from running import RACE, STREAMSAN, has_gpu, streamsan

ENDINGS = {
    "raise": ("raise ValueError('own')", 1),
    "exit": ("raise SystemExit(3)", 3),
    "raw exit": ("import os; os._exit(4)", 4),
    "crash": ("import ctypes; ctypes.string_at(1)", -signal.SIGSEGV),
    "kill": ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL),
    "fork": ("import os\nif os.fork(): os.wait()", 66),
    "daemon": (
        "import threading\ndef spin():\n while True: torch.ones(2, device='cuda')\n"
        "threading.Thread(target=spin, daemon=True).start(); import os; os._exit(0)",
        66,
    ),
}


@pytest.mark.parametrize(("ending", "status"), ENDINGS.values(), ids=ENDINGS)
def test_endings(ending, status, run):
    outcome = run("--record", "run.rec", run.script(RACE, ending))
    assert outcome.status == status, outcome.stderr
    assert [race["count"] for race in outcome.races] == [1]
    assert outcome.stderr.count("x.add_(1)") == 1
    assert ("the run was incomplete" in outcome.stderr) == (status != 66)
    later = streamsan("check", run.folder / "run.rec")
    assert later.status == 66
    assert ("ends early" in later.stderr) == (status < 0)


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ("raise SystemExit(3)", "the program exited with status 3"),
        ("import os; os.kill(os.getpid(), 9)", "the program was killed by SIGKILL"),
    ],
)
def test_a_run_that_broke_off_is_no_pass(ending, reason, virtual):
    program = virtual.script("import torch; torch.ones(1, device='cuda')\n", ending)
    outcome = virtual("--sarif", "out.sarif", "--html", "out.html", program)
    headline = f"the run was incomplete ({reason}): 1 launch seen"
    assert (headline in outcome.stderr, "no races" in outcome.stderr) == (True, False)
    assert outcome.report["incomplete"][0] == reason
    assert headline in (virtual.folder / "out.html").read_text()
    (invocation,) = json.loads((virtual.folder / "out.sarif").read_text())["runs"][0]["invocations"]
    assert not invocation["executionSuccessful"]


def test_a_finalizers_race_at_exit_is_found_with_its_line(run):
    program = """\
        import torch
        class Flusher:
            def __init__(self):
                self.x, self.side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
            def __del__(self, stream=torch.cuda.stream):
                with stream(self.side):
                    self.x.add_(1)
        flusher = Flusher()
    """
    outcome = run(run.script(program))
    assert (outcome.status, outcome.report["incomplete"]) == (66, [])
    assert [access["stack"][0]["line"] for access in outcome.races[0]["accesses"]] == [4, 7]


def test_launches_after_the_conclusion_are_unchecked(virtual):
    program = """
        import torch
        x = torch.zeros(8, device="cuda")
        from streamsan import _native
        _native.conclude_at_exit(0)  # as before a library's own exit handler
        for _ in range(3): x.add_(1)
    """
    outcome = virtual("--fail-on", "unchecked", virtual.script(program))
    (entry,) = outcome.report["coverage"]["unchecked"]
    assert (outcome.status, entry["cause"], entry["count"]) == (66, "after-shutdown", 3)


def test_an_interrupt_reaches_the_program(run):
    program = run.script(RACE, "import time; print(flush=True); time.sleep(100)")
    command = [*STREAMSAN, "run", *run.flags, program]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=60)[1]
    assert process.returncode == -signal.SIGINT
    assert "KeyboardInterrupt" in stderr
    assert "1 race in 2 launches" in stderr


def test_a_crash_under_guard_host_still_reaches_faulthandler(run):
    program = """
        import ctypes, faulthandler, torch
        torch.ones(4096, device="cuda").to("cpu", non_blocking=True)
        faulthandler.enable()
        host = torch.ones(4, device="cuda").to("cpu", non_blocking=True)
        host.numpy().sum()
        ctypes.string_at(1)
    """
    outcome = run("--guard-host", run.script(program))
    assert outcome.status == -signal.SIGSEGV
    assert outcome.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert [race["certainty"] for race in outcome.races] == ["certain"]


def test_a_full_disk_stops_only_the_recording(virtual):
    program = """
        import resource, torch
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
        x = torch.zeros(1 << 16, device="cuda")
        for i in range(20000): x[i * 7919 % 65000 :].add_(1)
        print("done")
    """
    outcome = virtual("--record", "run.rec", virtual.script(program))
    assert (outcome.status, outcome.stdout) == (2, "done\n")
    assert "the recording stopped" in outcome.stderr


def test_the_profiler_is_told_why_it_gets_no_cuda_events(run):
    program = """
        import torch
        kinds = torch.profiler.ProfilerActivity
        x = torch.ones(4, device="cuda").view(2, 2)
        with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profile:
            x.view(4).neg()
        print({"aten::view", "aten::neg"} <= {event.name for event in profile.events()})
        torch.cuda.synchronize()
    """
    outcome = run("--cupti", run.script(program, RACE))
    assert (outcome.status, outcome.stdout) == (66, "True\n")
    assert "torch.profiler gets no CUDA events" in outcome.stderr


def test_cupti_held_by_the_profiler(gpu):
    program = """
        import streamsan, torch
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            torch.ones(4, device="cuda")
            with streamsan.check(): pass
    """
    failed = subprocess.run([STREAMSAN[0], gpu.script(program)], capture_output=True, text=True)
    assert "StreamsanError: CUPTI serves one tool at a time" in failed.stderr
    assert_refused(
        gpu("--cupti", "program.py", CUDA_INJECTION64_PATH="/other/tool.so"),
        "a profiler holds CUPTI",
    )


def assert_refused(outcome, cause):
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cause in outcome.stderr
    assert "Traceback" not in outcome.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--json", "missing/report.json"], "cannot write missing/report.json: No such file"),
        (["--record", "."], "cannot write .: Is a directory"),
        (["--json", "program.py"], "will not write program.py"),
        (["--record", "notes.txt"], "will not overwrite notes.txt"),
        (["--suppressions", "notes.txt"], "notes.txt:1: expected race:"),
        (["--", "./missing"], "cannot run ./missing"),
    ],
)
def test_bad_options_stop_before_the_program(options, cause, virtual):
    (virtual.folder / "notes.txt").write_text("precious")
    assert_refused(virtual(*options, virtual.script("print('ran')")), cause)
    assert (virtual.folder / "notes.txt").read_text() == "precious"


def test_no_driver_names_the_flag(virtual):
    if has_gpu():
        pytest.skip("needs a machine without a GPU")
    assert_refused(streamsan("run", virtual.script("print('ran')")), "streamsan run --virtual")


@pytest.mark.parametrize(
    ("has_cuda", "cause"), [(True, "but 2.0.1 is installed"), (False, "CPU-only")]
)
def test_another_pytorch(has_cuda, cause, virtual):
    """`python -m` finds what is in the working directory first."""
    files = {
        "torch/__init__.py": "",
        "torch-2.0.1.dist-info/METADATA": "Name: torch\nVersion: 2.0.1\n",
    }
    for name, text in (files | ({"torch/lib/libc10_cuda.so": ""} if has_cuda else {})).items():
        (virtual.folder / name).parent.mkdir(exist_ok=True)
        (virtual.folder / name).write_text(text)
    assert_refused(virtual(virtual.script("print('ran')")), cause)


def test_a_race_survives_a_kill_while_other_threads_keep_the_analysis_busy(virtual):
    program = """
        import os, threading, time, torch
        def work():
            with torch.cuda.stream(torch.cuda.Stream()):
                while True:
                    torch.ones(64, device="cuda").sum().item()
        for child in range(12):
            if os.fork():
                os.wait()
                continue
            x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
            torch.cuda.synchronize()
            for _ in range(4):
                threading.Thread(target=work, daemon=True).start()
            time.sleep(0.02)
            race = "x.add_(1)\\nwith torch.cuda.stream(side): x.sum(); os.kill(os.getpid(), 9)"
            exec(compile(race, f"child{child}.py", "exec"))
    """
    assert len(virtual(virtual.script(program)).races) == 12
