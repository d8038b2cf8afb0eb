"""What a program does to its descriptors, limits and folders loses no race, and harms no file."""

import pytest

from running import streamsan

START = """\
import json, os, resource, shutil, sys, torch
folder = json.loads(os.environ["STREAMSAN_OPTIONS"])["run_directory"]
x = torch.zeros(8, device="cuda")
"""
RACE = """
with torch.cuda.stream(torch.cuda.Stream()):
    x.add_(1)
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))"


def test_files_that_take_our_descriptors_stay_empty(virtual):
    """A real driver needs its own descriptors."""
    closing = """
        os.closerange(2, 256)
        files = [open(f"own{i}", "w") for i in range(12)]
        os.chdir("/")
    """
    outcome = virtual("--record", "run.rec", virtual.script(START, closing, RACE))
    assert [path.stat().st_size for path in virtual.folder.glob("own*")] == [0] * 12
    assert (outcome.status, len(outcome.races), outcome.report["incomplete"]) == (66, 1, [])
    assert outcome.stderr.count("x.add_(1)") == 1
    later = streamsan("check", virtual.folder / "run.rec")
    assert (later.status, "incomplete" in later.stderr) == (66, False)


LOSSES = {
    "full disk": (FULL_DISK + RACE, "File too large"),
    "no descriptors": (
        "os.closerange(3, 256); resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))" + RACE,
        "Too many open files",
    ),
    "folder removed": (RACE + "shutil.rmtree(folder)", "files were removed"),
}


@pytest.mark.parametrize(("program", "cause"), LOSSES.values(), ids=LOSSES)
def test_a_race_that_misses_the_journal_still_fails_the_run(program, cause, virtual):
    outcome = virtual(virtual.script(START, program))
    assert outcome.status == 66
    assert cause in outcome.stderr
    assert "the run was incomplete" in outcome.stderr
    assert "no races" not in outcome.stderr


def test_results_that_are_lost_are_no_pass(virtual):
    assert virtual(virtual.script(START, FULL_DISK)).status == 2


def test_the_conclusion_makes_up_for_half_a_line(virtual):
    cut = """
        (journal,) = [each for each in os.scandir(folder) if each.name.endswith(".journal")]
        limit = journal.stat().st_size + 50
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    """
    lift = "resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)"
    outcome = virtual(virtual.script(START, cut, RACE, lift))
    assert (outcome.status, len(outcome.races), outcome.report["incomplete"]) == (66, 1, [])


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_process_that_cannot_reach_the_launcher_fails_by_itself(ending, virtual):
    (virtual.folder / "child.py").write_text(START + RACE + ending)
    parent = """
        import json, os, shutil, subprocess, sys
        shutil.rmtree(json.loads(os.environ["STREAMSAN_OPTIONS"])["run_directory"])
        print(subprocess.run([sys.executable, "child.py"]).returncode)
    """
    outcome = virtual(virtual.script(parent))
    assert (outcome.status, outcome.stdout) == (2, "66\n")


def test_a_child_that_cannot_start_checking_is_a_problem(virtual):
    (virtual.folder / "known").write_text("race:nothing\n")
    parent = """
        import os, subprocess, sys
        os.rename("known", "moved")
        subprocess.run([sys.executable, "-c", ""])
        os.rename("moved", "known")
    """
    outcome = virtual("--suppressions", "known", virtual.script(parent))
    assert outcome.status == 2
    assert outcome.report["problems"][0].startswith("a process was not checked: cannot read")
