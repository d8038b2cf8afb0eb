"""Whose race it is, how it is shown, and how it is accepted, with a small installed package."""

import json
import subprocess
import sys
import textwrap

import pytest

from running import streamsan

LIBRARY = """\
import functools
from concurrent.futures import ThreadPoolExecutor
import torch

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper

stream = torch.cuda.Stream()

def read_early(x):
    with torch.cuda.stream(stream):
        return logged(torch.sum)(x)

def read_in_a_thread(x):
    with ThreadPoolExecutor(1, initializer=torch.cuda.set_stream, initargs=[stream]) as pool:
        return pool.submit(torch.sum, x).result()

def make():
    with torch.cuda.stream(stream):
        x = torch.ones(8, device="cuda")
    torch.cuda.current_stream().wait_stream(stream)
    return x

def double(x):
    x.mul_(2)
"""
PROGRAM = """\
import torch, side_work
x = torch.ones(8, device="cuda")
side_work.read_early(x)
"""
OWN_RACE = """\
torch.cuda.synchronize()
side_work.double(x)
with torch.cuda.stream(torch.cuda.Stream()):
    side_work.double(x)
"""


@pytest.fixture
def run(virtual, monkeypatch):
    packages = virtual.folder / "site-packages"
    for name, text in {
        "side_work/__init__.py": LIBRARY,
        "side_work-1.2.dist-info/METADATA": "Name: side-work\nVersion: 1.2\n",
        "side_work-1.2.dist-info/RECORD": "side_work/__init__.py,,\n",
    }.items():
        (packages / name).parent.mkdir(parents=True, exist_ok=True)
        (packages / name).write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=":")
    return virtual


def test_the_librarys_line_heads_it_and_sarif_points_at_the_users(run):
    outcome = run("--sarif", "out.sarif", "--write-suppressions", "known", run.script(PROGRAM))
    expected = """\
        race: a stream reads memory that another stream has yet to write (in side_work 1.2)
          write  program.py:2  x = torch.ones(8, device="cuda")
                 aten::fill_ on the default stream
          read   side_work/__init__.py:15  return logged(torch.sum)(x)
                 aten::sum on stream A
                 reached from program.py:3  side_work.read_early(x)
          A      made at side_work/__init__.py:11, reached from program.py:1
    """
    assert textwrap.dedent(expected) in outcome.stderr
    assert (
        '<-> "side_work/__init__.py:read_early:return logged' in (run.folder / "known").read_text()
    )
    (result,) = json.loads((run.folder / "out.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("program.py", 3)
    # Code scanning knows its alerts by what the first release wrote here.
    (fingerprint,) = result["partialFingerprints"].values()
    assert fingerprint.endswith("side_work/__init__.py:wrapper:return function(*args, **kwargs)")


def test_work_in_a_pool_is_headed_by_the_line_that_submitted_it(run):
    outcome = run(run.script(PROGRAM.replace("read_early", "read_in_a_thread")))
    assert "read   side_work/__init__.py:19  return pool.submit" in outcome.stderr
    assert "reached from program.py:3" in outcome.stderr
    assert "thread.py" not in outcome.stderr


def test_rules_that_name_a_skipped_line_still_match(run):
    program = run.script(PROGRAM, "side_work.read_in_a_thread(torch.ones(8, device='cuda'))\n")
    run("--record", "run.rec", program)
    wrapper = "side_work/__init__.py:wrapper:return function(*args, **kwargs)"
    worker = "thread.py:run:result = self.fn(*self.args, **self.kwargs)"
    for form in "race:{}\n", 'race:"{}"\n':
        (run.folder / "old").write_text(form.format(wrapper) + form.format(worker))
        outcome = streamsan("check", "--suppressions", "old", "run.rec", cwd=run.folder)
        assert (outcome.status, "unused" in outcome.stderr) == (0, False), outcome.stderr


def test_accepting_a_package_keeps_failing_for_ones_own_race(run):
    outcome = run(
        "--accept-races-in", "side-work", "--record", "run.rec", run.script(PROGRAM, OWN_RACE)
    )
    (race,) = outcome.races
    assert (outcome.status, race["package"], race["accesses"][1]["op"]) == (66, None, "aten::mul_")

    def races(package):
        arguments = "--accept-races-in", package, "--json", "out.json", "run.rec"
        streamsan("check", *arguments, cwd=run.folder)
        return len(json.loads((run.folder / "out.json").read_text())["findings"])

    assert [races(each) for each in ("side_work==1.2", "side_work==1.3", "torch")] == [1, 2, 2]


def test_a_packages_tensor_on_ones_own_stream_is_ones_own_race(run):
    program = """\
        import torch, side_work
        mine = torch.cuda.Stream()
        for _ in range(3):
            x = side_work.make()
            mine.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(mine):
                x.sum()
            del x
    """
    outcome = run("--accept-races-in", "side_work", run.script(textwrap.dedent(program)))
    (race,) = outcome.races
    assert (outcome.status, race["package"]) == (66, None)
    assert race["fixes"][0]["code"] == "x.record_stream(mine)"


def test_pytest_accepts_a_package_too(run):
    (run.folder / "pyproject.toml").write_text('[tool.streamsan]\naccept-races-in = ["side_work"]')
    tests = {"theirs": PROGRAM, "mine": PROGRAM + OWN_RACE}
    text = "".join(f"def test_{name}():\n{textwrap.indent(tests[name], '    ')}" for name in tests)
    (run.folder / "test_both.py").write_text(text)
    command = [sys.executable, "-m", "pytest", "--streamsan-virtual", "test_both.py"]
    done = subprocess.run(command, cwd=run.folder, capture_output=True, text=True)
    assert "FAILED test_both.py::test_mine" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


def test_only_a_recording_lets_a_fix_be_called_replayed(run):
    program = run.script(PROGRAM)
    for options, expected in ([], "not-tried"), (["--record", "run.rec"], "ends-race"):
        outcome = run(*options, program)
        assert [fix["replay"] for fix in outcome.races[0]["fixes"]] == [expected]
        assert ("replayed with the wait" in outcome.stderr) == bool(options)


def test_a_replay_judges_a_fix_by_all_of_its_finding(run):
    program = """\
        import torch
        side, total = torch.cuda.Stream(), torch.zeros(8, device="cuda")
        for step in range(6):
            with torch.cuda.stream(side):
                if step != 2:
                    x = torch.zeros(8, device="cuda") + 1
                else:
                    x = torch.ones(8, device="cuda") + 1
            torch.cuda.current_stream().wait_stream(side)
            total += x
    """
    outcome = run("--record", "run.rec", run.script(textwrap.dedent(program)))
    (finding,) = outcome.report["findings"]
    assert [(fix["action"], fix["replay"]) for fix in finding["fixes"]] == [
        ("record_stream", "ends-race"),
        ("record_stream", "ends-race"),
        ("wait", "race-remains"),
    ]
