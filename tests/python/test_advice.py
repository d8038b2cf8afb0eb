"""streamsan advise. A comment on a program's line says what is expected for it."""

import json
import re
import textwrap
from pathlib import Path

import pytest

from browser import evaluate
from running import TESTS, streamsan

# Each case has its own function, tensors and streams, and one run takes them all.
CASES = """\
import datetime, logging, time
import torch

def covering_waits(x, side):
    side.wait_stream(torch.cuda.current_stream())  # kept
    with torch.cuda.stream(side):
        x.add_(1)
    side.synchronize()  # remove
    torch.cuda.current_stream().wait_stream(side)  # kept
    torch.cuda.current_stream().wait_stream(side)  # remove
    x.mul_(0.5)

def only_a_stream_needs_it(x, side):
    x.add_(1)
    torch.cuda.current_stream().synchronize()  # replace
    with torch.cuda.stream(other):
        x.mul_(0.5)
        done = other.record_event()
    done.synchronize()  # replace

def the_host_reads(x, side):
    pinned.copy_(x, non_blocking=True)
    x.mul(2).sin()
    torch.cuda._sleep(1_000_000)
    torch.cuda.synchronize()  # replace
    seen.append(pinned.sum().item())

def the_host_reads_through_numpy(x, side):
    exported.copy_(x, non_blocking=True)
    torch.cuda.current_stream().synchronize()  # unproven
    seen.append(float(view[0]))

def lifetimes(x, side):
    with torch.cuda.stream(side):
        y = torch.ones(4096, device="cuda")
    torch.cuda.current_stream().wait_stream(side)  # kept
    y.record_stream(torch.cuda.current_stream())  # kept
    y.record_stream(side)  # remove
    x.add_(y[:1024])
    del y
    with torch.cuda.stream(side):
        torch.ones(4096, device="cuda")

def timers(x, side):
    x.add_(1)
    torch.cuda.synchronize()  # kept
    time.perf_counter()
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    begin.record()
    x.add_(1)
    end.record()
    end.synchronize()  # kept
    begin.elapsed_time(end)
    x.add_(1)
    torch.cuda.synchronize()  # remove
    logging.warning("a logger reads the clock too")

def hidden(x, side):
    global total
    x.add_(torch.ones(1024).cuda())  # replace
    x.add_(torch.ones(1 << 22).to("cuda")[:1024])  # replace
    total += x.sum().item()  # replace
    torch.distributions.Normal(x, x.abs() + 1)  # replace
    pinned.copy_(x)  # kept
    seen.append(pinned.sum().item())

def queries_and_dates(x, side):
    x.add_(1)
    done = torch.cuda.current_stream().record_event()
    torch.cuda.synchronize()  # kept
    assert done.query()
    x.add_(1)
    torch.cuda.synchronize()  # kept
    datetime.datetime.now()

def sync():
    torch.cuda.synchronize()

def helpers_and_side_effects(x, side):
    events = [torch.cuda.current_stream().record_event() for _ in range(2)]
    while events:
        events.pop().synchronize()  # remove
    sync()  # remove
    pinned.copy_(x, non_blocking=True)
    sync()  # kept
    seen.append(pinned.sum().item())

seen, total = [], 0
other = torch.cuda.Stream()
pinned, exported = torch.zeros(1024).pin_memory(), torch.zeros(1024).pin_memory()
view = exported.numpy()
for case in (covering_waits, only_a_stream_needs_it, the_host_reads, the_host_reads_through_numpy,
             lifetimes, timers, hidden, queries_and_dates, helpers_and_side_effects):
    x, side = torch.ones(1024, device="cuda"), torch.cuda.Stream()
    for _ in range(4):
        case(x, side)
    torch.cuda.synchronize(), time.time()
    seen += [float(x.sum())]
print([float(value) for value in seen], float(total))
"""
LOOP = """\
import torch
def act(x):
    return x * (1 + torch.tanh(x))
model = torch.nn.Sequential(*[torch.nn.Linear(8, 8) for _ in range(5)]).cuda()
torch.cuda.synchronize()
for step in range(12):
    act(model(torch.ones(8, device="cuda"))).sum().backward()
    torch.cuda.synchronize()  # </script><b>
    if step % 4 == 0:
        model[0].bias.grad.neg()
"""


def advise(runner, *arguments):
    path = runner.folder / "advice.json"
    outcome = streamsan("advise", *runner.flags, "--json", path, *arguments, cwd=runner.folder)
    outcome.report = json.loads(path.read_text()) if path.exists() else None
    return outcome


def line_of(entry):
    return next(frame["line"] for frame in entry["stack"] if frame.get("site"))


def verdicts(report):
    advised = {
        line_of(item): item["action"] for item in report["advice"] if item["action"] != "fuse"
    }
    return advised | {line_of(each): name for name in ("kept", "unproven") for each in report[name]}


def marks_in(text):
    matches = (re.search(r"# (remove|replace|kept|unproven)$", line) for line in text.splitlines())
    return {number: match[1] for number, match in enumerate(matches, 1) if match}


def apply_edits(items):
    edits = [edit for item in items for edit in item["edits"]]
    for edit in sorted(edits, key=lambda e: (e["line"], e["replaced_lines"]), reverse=True):
        lines = Path(edit["file"]).read_text().splitlines(keepends=True)
        lines[edit["line"] - 1 : edit["line"] - 1 + edit["replaced_lines"]] = [edit["text"]]
        Path(edit["file"]).write_text("".join(lines))


def test_each_line_gets_its_advice_and_the_edits_keep_the_values(run):
    program = run.script(CASES)
    before = advise(run, program)
    assert before.status == 0, before.stderr
    found, expected = verdicts(before.report), marks_in(CASES)
    # These two waits cover each other, and real times decide which is the costlier.
    found[9], found[10] = sorted([found[9], found[10]])
    assert {line: found.get(line) for line in expected} == expected

    apply_edits(item for item in before.report["advice"] if item["action"] != "fuse")
    for code in (
        "other.wait_stream(torch.cuda.current_stream())",
        "torch.cuda.default_stream().wait_event(done)",
        "record_event()\n    x.mul(2)",
        "ones(1024).cuda(non_blocking=True)",
        '.pin_memory().to("cuda", non_blocking=True)',
        "total += x.sum().detach().double()",
        "events.pop()\n",
    ):
        assert code in program.read_text()
    after = run("--fail-on", "race,possible,hazard", program)
    assert (after.status, after.stdout) == (0, before.stdout), after.stderr


def test_steps_set_up_and_the_page(run):
    outcome = advise(run, "--html", "page.html", "--record", "run.rec", run.script(LOOP))
    report = outcome.report
    rows = [(each["action"], line_of(each), each["count_per_step"]) for each in report["advice"]]
    assert report["steps"] == 12
    assert ("remove", 8, 1) in rows and rows[-1] == ("remove", 5, None)
    gains = [report["predicted_gain_ns"], *(item["predicted_gain_ns"] for item in report["advice"])]
    if run.flags:
        assert set(gains) == {None} and rows[:2] == [("remove", 8, 1), ("fuse", 3, 2)]
    else:
        assert min(gains) >= 0 and report["critical_path"] and report["idle_gaps"]
    assert "remove this device sync (once a step)" in outcome.stderr

    later = streamsan("advise", "run.rec", "--json", "advice.json", cwd=run.folder)
    assert (later.status, json.loads((run.folder / "advice.json").read_text())) == (0, report)

    script = """return [document.querySelector("#advice tbody").textContent,
        document.querySelectorAll("#bars i.work").length,
        document.body.scrollWidth <= innerWidth]"""
    for row, bars, fits in evaluate(
        run.folder / "page.html", script, (1280, 400), "streamsan advice"
    ):
        assert "# </script><b>" in row and bars > 10 and fits


def test_a_download_keeps_the_sync_that_it_would_need(virtual):
    program = """\
    import torch
    x, results = torch.ones(8, device="cuda"), []
    for i in range(5):
        results.append((x * i).cpu())  # replace
    torch.cuda.synchronize()  # kept
    print(torch.cat(results).sum())
    """
    before = advise(virtual, script := virtual.script(program))
    assert verdicts(before.report) == marks_in(program)
    apply_edits(before.report["advice"])
    after = virtual(script)
    assert "non_blocking" in script.read_text() and (after.status, after.stdout) == (
        0,
        before.stdout,
    )


def test_code_names_only_streams_that_it_is_sure_of(virtual):
    program = """\
    import torch
    x = torch.ones(8, device="cuda"); a = torch.cuda.Stream()
    b = torch.cuda.Stream()
    c = torch.cuda.Stream()
    b, c = c, b
    class Loader:
        def __init__(self):
            self.stream = torch.cuda.Stream()
        def ready(self):
            torch.cuda.synchronize()
    first, second = Loader(), Loader()
    ys = [torch.ones(8, device="cuda") for _ in range(3)]
    torch.cuda.synchronize(), __import__("time").time()
    with torch.cuda.stream(a):
        ys[0].add_(1)
    torch.cuda.synchronize()
    ys[0].add_(1)
    with torch.cuda.stream(b):
        ys[1].add_(1)
    torch.cuda.synchronize()
    ys[1].add_(1)
    with torch.cuda.stream(second.stream):
        ys[2].add_(1)
    first.ready()
    ys[2].add_(1)
    """
    advice = advise(virtual, virtual.script(program)).report["advice"]
    assert {line_of(item): item["code"] for item in advice} == {
        10: "",
        16: "torch.cuda.default_stream().wait_stream(a)",
        20: "torch.cuda.default_stream().wait_stream(b)",
    }


def test_a_chain_ends_with_the_turn_of_its_loop(virtual):
    program = """\
    import torch
    total, x = torch.zeros(8, device="cuda"), torch.ones(8, device="cuda")
    for i in range(10):
        total = total * i + x
    """
    (chain,) = advise(virtual, virtual.script(program)).report["advice"]
    assert (chain["count"], chain["message"][:17]) == (10, "fuse mul and add,")


def test_a_chain_says_what_fusing_saves(virtual):
    program = """\
    import torch
    x = torch.rand(1 << 20, device="cuda")
    for _ in range(3):
        y = torch.tanh(x * 2 + 1)
        y.cumsum(0)
    """
    (chain,) = advise(virtual, virtual.script(program)).report["advice"]
    assert (line_of(chain), chain["message"]) == (
        4,
        "fuse mul, add and tanh, which over the run saves 6 launches and 50.3 MB of memory traffic",
    )


def test_unchecked_work_leaves_no_proof(virtual):
    program = """\
    import torch
    x, side = torch.ones(8, device="cuda"), torch.cuda.Stream()
    shared = x.untyped_storage()._share_cuda_()
    for _ in range(3):
        x.add_(1)
        torch.cuda.synchronize()  # unproven
    """
    outcome = advise(virtual, virtual.script(program))
    assert verdicts(outcome.report).items() >= marks_in(program).items()
    assert "no proof for the device-sync at program.py:6" in outcome.stderr


def test_advice_holds_on_every_rank(virtual):
    program = f"""\
    import sys, torch
    sys.path.append({str(TESTS / "ranks")!r})
    import job
    rank = job.join()
    x, side = torch.ones(8, device="cuda"), torch.cuda.Stream()
    for _ in range(3):
        work = torch.distributed.all_reduce(x, async_op=True)
        work.wait()
        side.wait_stream(torch.cuda.current_stream())  # kept
        with torch.cuda.stream(side):
            x.add_(1) if rank == 1 else None
        torch.cuda.current_stream().wait_stream(side)  # kept
        torch.cuda.synchronize()  # remove
    torch.distributed.destroy_process_group()
    """
    launcher = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    script = virtual.script(program)
    outcome = advise(virtual, "--virtual-devices", 2, *launcher, "--nproc-per-node=2", script)
    expected = marks_in(textwrap.dedent(program)) | {8: "kept"}
    assert verdicts(outcome.report) == expected, outcome.stderr


def test_a_failed_program_keeps_its_status(virtual):
    outcome = advise(virtual, virtual.script(LOOP, "raise SystemExit(3)"))
    assert outcome.status == 3 and "only for a part of the run" in outcome.stderr


@pytest.mark.parametrize("folder", [".", "format2"])
def test_released_recordings(folder):
    outcome = streamsan("advise", *sorted((TESTS / "recordings" / folder).glob("*.rec"))[:1])
    assert outcome.status == 0 and ("holds no syncs" in outcome.stderr) == (folder == ".")


def test_bad_input_is_refused(tmp_path):
    (tmp_path / "empty.rec").touch()
    (tmp_path / "notes.json").write_text("{}")
    recording = TESTS / "recordings/lifetime_prefetcher.fixed.rec"
    for arguments, message in [
        (["empty.rec"], "is not a streamsan recording"),
        (["missing.py"], "there is no script"),
        (["missing.rec"], "cannot read missing.rec"),
        (["--json", "notes.json", recording], "will not overwrite"),
        (["--record", "new.rec", recording], "needs a program"),
    ]:
        outcome = streamsan("advise", *arguments, cwd=tmp_path)
        assert outcome.status == 2 and message in outcome.stderr, outcome.stderr
