import json
import re
import subprocess
import sys
import textwrap

import pytest

from running import has_gpu

SUITE = """\
import multiprocessing, os, signal, subprocess, sys
import pytest, torch

def race():
    x = torch.zeros(1024, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)

def race_and_die():
    race()
    os.kill(os.getpid(), signal.SIGKILL)

def in_child(method, function):
    child = multiprocessing.get_context(method).Process(target=function)
    child.start()
    child.join()
"""
CHILDREN = """
def test_forked(): in_child("fork", race)
def test_between(): pass
def test_killed(): in_child("fork", race_and_die)
def test_spawned(): in_child("spawn", race)
def test_the_parent_has_no_cuda(): assert not torch.cuda.is_initialized()
"""
OWN = """
def test_race(): race()
def test_clean(): torch.ones(4, device="cuda").sum().item()
def test_same_race_again(): race()

def test_leaves_work_behind():
    x = torch.zeros(1024, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)
def test_reuses_its_memory(): torch.zeros(1024, device="cuda")

@pytest.mark.streamsan_expect_race
def test_expected(): race()
@pytest.mark.streamsan_expect_race
def test_expected_in_vain(): pass
@pytest.mark.xfail
def test_xfail(): race()
@pytest.mark.streamsan_no_sync
def test_hidden_sync(): torch.ones(4, device="cuda").nonzero()
@pytest.mark.streamsan_no_sync(allow_explicit=True)
def test_explicit_sync(): torch.cuda.synchronize()
"""


def run_pytest(folder, tests, *options):
    (folder / "test_suite.py").write_text(SUITE + textwrap.dedent(tests))
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:hypothesispytest", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S+::test_(\w+)", done.stdout, re.MULTILINE))
    return done.returncode, failed, done.stdout + done.stderr


def flag_for(run):
    return "--streamsan-virtual" if run.flags else "--streamsan"


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_test_that_raced_fails_with_the_report(run, workers):
    extra = "--streamsan-args=--json out.json"
    _, failed, output = run_pytest(run.folder, OWN, flag_for(run), "-n", workers, extra)
    assert failed == {"race", "same_race_again", "expected_in_vain", "hidden_sync"}, output
    assert re.search(
        r"_ test_race _.*?race: a stream writes.*?x\.add_\(1\).*?fix ", output, re.DOTALL
    )
    assert "1 xfailed" in output
    assert [
        race["count"] for race in json.loads((run.folder / "out.json").read_text())["findings"]
    ] == [3]


def test_children_are_charged_to_their_test(run):
    _, failed, output = run_pytest(run.folder, CHILDREN, flag_for(run))
    assert failed == {"forked", "killed", "spawned"}, output


def test_a_kernel_that_cannot_run_marks_only_its_test(tmp_path):
    tests = """
    import triton, triton.language as tl
    @triton.jit
    def kernel(): tl.inline_asm_elementwise("txq.width.b32 $0, [0];", "=r", [], tl.int32, False, 1)
    def test_raises(): kernel[(1,)]()
    def test_swallows():
        with pytest.raises(Exception):
            kernel[(1,)]()
    def test_after(): torch.ones(4, device="cuda")
    """
    status, _, output = run_pytest(tmp_path, tests, "--streamsan-virtual")
    assert status == 0
    assert "1 passed, 2 skipped" in output
    assert "the run was incomplete (the virtual GPU could not run every test)" in output
    assert "not checked: the virtual GPU cannot run the instruction txq.width.b32" in output


def test_unchecked_and_masked_work_fails_only_its_own_test(tmp_path):
    tests = """
    import triton, triton.language as tl
    @triton.jit
    def kernel(): tl.inline_asm_elementwise("txq.width.b32 $0, [0];", "=r", [], tl.int32, False, 1)
    def read(x): x.sum().item()
    def masked():
        x = torch.zeros(8, device="cuda")
        read(x)
        with torch.cuda.stream(torch.cuda.Stream()):
            x.add_(1)
    def test_refused(): kernel[(1,)]()
    def test_unchecked(): torch.compile(torch.neg)
    def test_masked(): masked()
    def test_same_sync_alone(): read(torch.zeros(8, device="cuda"))
    def test_masked_again(): masked()
    def test_masked_in_child():
        subprocess.run([sys.executable, "-c", "import test_suite; test_suite.masked()"])
    """
    options = "--streamsan-args=--uncompiled --fail-on masked,unchecked"
    _, failed, output = run_pytest(tmp_path, tests, "--streamsan-virtual", options)
    assert failed == {"refused", "unchecked", "masked", "masked_again", "masked_in_child"}, output
    assert re.search(r"_ test_refused _+\nnot checked: the virtual GPU cannot run", output)
    assert "masked: only a hidden sync keeps a race away" in output


def test_a_child_that_cannot_write_its_results_fails_its_test(tmp_path):
    tests = """
    import resource
    def race_on_a_full_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        race()
    def test_full(): in_child("fork", race_on_a_full_disk)
    def test_after(): pass
    """
    _, failed, output = run_pytest(tmp_path, tests, "--streamsan-virtual")
    assert failed == {"full"}, output
    assert "File too large" in output


def test_a_race_after_the_last_test_fails_the_session(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_sessionfinish():\n    import test_suite\n    test_suite.race()\n"
    )
    status, _, output = run_pytest(tmp_path, "def test_nothing(): pass", "--streamsan-virtual")
    assert (status, "x.add_(1)" in output) == (1, True)


def test_it_does_nothing_unless_asked(tmp_path):
    tests = """
    @pytest.mark.streamsan_expect_race
    def test_untouched():
        assert "STREAMSAN_OPTIONS" not in os.environ
        assert not sys.modules["streamsan"]._native.session_is_active()
    """
    status, _, output = run_pytest(tmp_path, tests, "--strict-markers")
    assert (status, "= streamsan =" in output) == (0, False)


def test_a_floor_on_launches(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.streamsan]\nmin-launches = 5\n")
    status, _, output = run_pytest(tmp_path, "def test_nothing(): pass", "--streamsan-virtual")
    assert (status, "0 launches were checked" in output) == (1, True)


def test_without_a_gpu_it_names_the_other_flag(tmp_path):
    if has_gpu():
        pytest.skip("needs a machine without a GPU")
    status, _, output = run_pytest(tmp_path, "", "--streamsan")
    assert (status, "use --streamsan-virtual" in output) == (4, True)
