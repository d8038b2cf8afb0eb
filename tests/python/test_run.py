"""`streamsan run` and its options."""

import os
import pty
import re
import subprocess
import textwrap

import pytest

from running import RACE, STREAMSAN, TESTS, streamsan

HAZARD = "import torch; torch.ones(1).cuda(); torch.cuda.Event().wait()\n"


def test_a_race_is_printed_when_found_and_summed_up(run):
    outcome = run(run.script(RACE, "import sys; print('later', file=sys.stderr); print('out')"))
    assert (outcome.status, outcome.stdout) == (66, "out\n")
    assert re.search(
        r"race: .*x\.add_\(1\).*later.*1 race in 2 launches", outcome.stderr, re.DOTALL
    )
    assert "\x1b" not in outcome.stderr
    assert outcome.report["version"] == 1
    frame = outcome.races[0]["accesses"][1]["stack"][0]
    assert (frame["file"], frame["line"], frame["function"]) == (
        str(run.folder / "program.py"),
        4,
        "<module>",
    )


def test_the_program_sees_its_own_arguments_and_sitecustomize(virtual):
    (virtual.folder / "sitecustomize.py").write_text("MARK = 'own'")
    virtual.script("import sys, sitecustomize; print(sys.argv[1:], __name__, sitecustomize.MARK)")
    for program in (["program.py"], ["-m", "program"], ["--", STREAMSAN[0], "program.py"]):
        path = os.pathsep.join([str(virtual.folder), os.environ.get("PYTHONPATH", "")])
        outcome = virtual(*program, "--json", "--", "-m", "a b", PYTHONPATH=path)
        assert outcome.stdout == "['--json', '--', '-m', 'a b'] __main__ own\n"
        assert (outcome.status, outcome.stderr) == (
            0,
            "streamsan: no CUDA work was seen, so nothing was checked\n",
        )


def test_fail_on_selects_the_exit_status(virtual):
    assert virtual(virtual.script(HAZARD)).status == 0
    assert virtual("--fail-on", "race,hazard", virtual.script(HAZARD)).status == 66
    assert "'races' is not one of" in virtual("--fail-on", "races", "program.py").stderr


def test_each_line_of_a_long_script_is_named(virtual):
    """Long enough for streamsan's own reading of the table of lines, with a jump back."""
    pair = " torch.cuda.synchronize()\n\n with torch.cuda.stream(side): x.add_(1)\n x.add_(\n  1)\n"
    head = "import torch\nside, x = torch.cuda.Stream(), torch.zeros(8, device='cuda')\n"
    turns = "".join(f"if turn == {turn}:\n{pair * 100}" for turn in (1, 0))
    source = head + "for turn in 0, 1:\n" + textwrap.indent(turns, " ")
    outcome = virtual(virtual.script(source))
    lines = [race["accesses"][0]["stack"][0]["line"] for race in outcome.races]
    expected = [n for n, text in enumerate(source.splitlines(), 1) if "stream(side)" in text]
    assert lines == expected[100:] + expected[:100]


def test_halt_on_error_keeps_earlier_output(run):
    outcome = run("--halt-on-error", run.script("print('before')\n", RACE, "print('after')"))
    assert (outcome.status, outcome.stdout, outcome.report["halted"]) == (66, "before\n", True)
    assert outcome.report["incomplete"] == ["--halt-on-error stopped the program"]


def test_suppressions(virtual):
    (virtual.folder / "rules").write_text("race:program.py:4\n")
    outcome = virtual("--suppressions", "rules", virtual.script(RACE))
    assert (outcome.status, outcome.report["coverage"]["suppressed"]) == (0, 1)


def test_log_accesses(run):
    program = """
        import torch
        x = torch.ones(4).cuda()
        y = x.view(2, 2).t() * 2
        print(x.data_ptr(), y.data_ptr())
    """
    outcome = run("--log-accesses", run.script(program))
    x, y = (hex(int(address)) for address in outcome.stdout.split())
    assert (
        f"read [{x}] write [{y}] on the default stream: aten::mul.Tensor(Tensor self"
        in outcome.stderr
    )
    assert outcome.stderr.count("streamsan: read") == 2


def test_colour_on_a_terminal():
    screen, terminal = pty.openpty()
    recording = TESTS / "recordings" / "lifetime_prefetcher.bug.rec"
    subprocess.run(
        [*STREAMSAN, "check", recording],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "NO_COLOR": ""},
    )
    assert b"\x1b[1;31mrace\x1b[0m" in os.read(screen, 1 << 16)


def test_a_recording_gives_the_same_findings(run):
    live = run("--record", "run.rec", TESTS / "corpus" / "races" / "lifetime_prefetcher.py", "bug")
    later = streamsan("check", "--json", "later.json", "run.rec", cwd=run.folder)
    assert live.status == later.status == 66
    assert (run.folder / "later.json").read_text() == (run.folder / "report.json").read_text()


@pytest.mark.parametrize("setting", ["expandable_segments:True", "backend:cudaMallocAsync"])
def test_other_allocators(setting, run):
    for program, variant, status in [
        ("races/lifetime_prefetcher.py", "bug", 66),
        ("races/lifetime_prefetcher.py", "fixed", 0),
        ("clean/amp_training.py", "", 0),
    ]:
        outcome = run(TESTS / "corpus" / program, variant, PYTORCH_CUDA_ALLOC_CONF=setting)
        assert outcome.status == status, outcome.stderr
        assert status or not outcome.report["findings"]


def test_doctor():
    outcome = streamsan("doctor")
    assert outcome.status == 0
    assert "streamsan run --virtual: ready" in outcome.stdout


def test_the_example(run):
    example = TESTS.parent / "examples" / "prefetch.py"
    racy, fixed = run(example), run(example, "--fixed")
    assert (racy.status, {race["cause"] for race in racy.races}) == (66, {"memory-reuse"})
    assert (fixed.status, fixed.report["findings"]) == (0, [])
