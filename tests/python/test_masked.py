"""Races that only a hidden sync keeps away."""

import pytest

from running import streamsan

MASKED = """\
import os, torch
x, side = torch.zeros(1024, device="cuda"), torch.cuda.Stream()
x.sum().item()
with torch.cuda.stream(side):
    x[:1].neg_()
"""
CLAIM = (
    "masked: only the hidden sync at program.py:3 orders "
    "the write at program.py:2 before the write at program.py:5"
)


def test_the_virtual_gpu_tells_unasked_and_passes(virtual):
    outcome = virtual("--record", "run.rec", virtual.script(MASKED))
    assert (outcome.status, outcome.report["findings"]) == (0, [])
    assert [sync["cause"] for sync in outcome.report["masked"]] == ["scalar-read"]
    assert "no races in 4 launches, but hidden syncs mask 2 races" in outcome.stderr
    assert CLAIM in outcome.stderr
    assert streamsan("check", virtual.folder / "run.rec").stderr == outcome.stderr


def test_it_fails_on_request_until_it_is_accepted(run):
    outcome = run("--fail-on", "masked", "--record", "run.rec", run.script(MASKED))
    (sync,) = outcome.report["findings"]
    assert (outcome.status, sync["kind"], outcome.report["masked"]) == (66, "sync", [])
    assert "  sync   program.py:3  x.sum().item()" in outcome.stderr

    def status(*options):
        return streamsan("check", "--fail-on", "masked", *options, "run.rec", cwd=run.folder).status

    for rule, expected in [("sync:*", 66), ("race:program.py:5", 0), ("masked:aten::item", 0)]:
        (run.folder / "own").write_text(rule)
        assert status("--suppressions", "own") == expected, rule
    assert status("--write-suppressions", "known") == status("--suppressions", "known") == 0
    assert {rule[:8] for rule in (run.folder / "known").read_text().splitlines()} == {'masked:"'}


@pytest.mark.parametrize(
    ("options", "status"), [(["--halt-on-error"], 66), ([], -9)], ids=["halt", "kill"]
)
def test_it_is_known_at_once(options, status, virtual):
    program = virtual.script(MASKED, "os.kill(os.getpid(), 9)")
    outcome = virtual("--fail-on", "masked", *options, program)
    assert (outcome.status, len(outcome.report["findings"])) == (status, 1)
    assert "masked: only a hidden sync keeps a race away" in outcome.stderr


def test_no_sync_is_said_to_order_a_capture(run):
    program = """
        import torch
        branch = torch.cuda.Stream()
        x, y, z = (torch.ones(8, device="cuda") for _ in range(3))
        with torch.cuda.stream(branch):
            w = torch.ones(4, device="cuda")
            for _ in range(9): w.add_(1)
            w.sum().item()
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            origin = torch.cuda.current_stream()
            branch.wait_stream(origin)
            torch.mul(x, 2, out=y)
            with torch.cuda.stream(branch):
                torch.add(y, 1, out=z)
            origin.wait_stream(branch)
    """
    outcome = run("--syncs", "report", run.script(program))
    assert len(outcome.races) == 1
    assert [finding for finding in outcome.report["findings"] if finding.get("prevents")] == []


def test_the_pinned_allocators_own_waiting_masks_nothing(run):
    program = """
        import torch
        for _ in range(3):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.ones(4, device="cuda").sum().item()
    """
    assert run("--fail-on", "masked", run.script(program)).status == 0


def test_blocking_copies_take_one_line(virtual):
    uploads = "".join(f"x{i} = torch.ones(4).cuda()\n" for i in range(9))
    uses = "".join(f"    x{i}.neg_()\n" for i in range(9))
    program = f"import torch\n{uploads}with torch.cuda.stream(torch.cuda.Stream()):\n{uses}"
    totals, line = virtual(virtual.script(program)).stderr.splitlines()
    assert totals == "streamsan: no races in 18 launches"
    assert line.startswith("  masked: later work counts on the blocking copies at")
