import collections
import html
import json
import re
import shutil
import subprocess
from decimal import Decimal

import pytest

from running import TESTS, streamsan

MARKUP = '</script><img src=x onerror="document.title=1">\\'
PROGRAM = f"""\
import torch, streamsan
side = streamsan.name(torch.cuda.Stream(), {MARKUP!r})
x = torch.rand(1 << 20, device="cuda")
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    torch.cuda._sleep(50_000_000)
    y = torch.tanh(x * 2 + 1)
with torch.profiler.record_function({MARKUP!r}):
    total = y.sum()
total.item()
torch.cuda.synchronize()
"""


def events_of(path):
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return [event | {"track": tracks.get(event.get("tid"))} for event in events]


def arrows_of(events):
    """Binds each flow to slices as Perfetto does, and fails where it could not."""
    slices = [event for event in events if event["ph"] == "X"]
    open_ends = collections.defaultdict(list)
    for each in sorted(slices, key=lambda e: (e["ts"], -e["dur"])):
        ends = open_ends[each["tid"]] = [end for end in open_ends[each["tid"]] if end > each["ts"]]
        assert each["dur"] >= 0
        assert not ends or each["ts"] + each["dur"] <= ends[-1], "slices must nest"
        ends.append(each["ts"] + each["dur"])
    flows = collections.defaultdict(list)
    for flow in (event for event in events if event["ph"] in "sf"):
        around = [
            s for s in slices if s["tid"] == flow["tid"] and 0 <= flow["ts"] - s["ts"] <= s["dur"]
        ]
        flows[flow["cat"], flow["id"]].append(max(around, key=lambda s: (s["ts"], -s["dur"])))
    return [(kind, start, end) for (kind, _), (start, end) in flows.items()]


def dom_of(page, script=""):
    """The page after Chromium has run it, and then `script`."""
    if shutil.which("chromium") is None:
        pytest.skip("needs Chromium")
    probe = page.with_name("probe.html")
    errors = "<script>onerror = (message) => document.title = 'error: ' + message</script>"
    probe.write_text(
        page.read_text().replace("</title>", "</title>" + errors, 1) + f"<script>{script}</script>"
    )
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1280,900"]
    command += [f"--user-data-dir={page.parent}/profile", "--disable-background-networking"]
    dom = subprocess.run(
        [*command, "--dump-dom", probe], capture_output=True, text=True, timeout=300
    ).stdout
    assert "<title>streamsan report</title>" in dom, dom[:600]
    return re.sub(r"<script.*?</script>", "", dom, flags=re.DOTALL)


def test_the_trace(run):
    outcome = run("--timeline", "trace.json", run.script(PROGRAM))
    events = events_of(run.folder / "trace.json")
    arrows = arrows_of(events)
    work = {e["name"]: e for e in events if e.get("cat") == "gpu"}
    ops = {e["name"]: e for e in events if e.get("cat") == "op"}
    assert outcome.status == 66
    assert ("logical time" in events[0]["args"]["name"]) == bool(run.flags)
    assert [work[f"aten::{op}"]["track"] for op in ("tanh", "sum")] == [
        f"GPU: {MARKUP}",
        "GPU: default",
    ]
    assert work["aten::tanh"]["args"]["line"] == "program.py:7  y = torch.tanh(x * 2 + 1)"
    assert (
        ops["aten::tanh"]["args"]["inputs"]
        == f"aten::add #{ops['aten::add']['args']['op_id']} output 0"
    )
    assert 0 <= ops["aten::sum"]["ts"] - ops[MARKUP]["ts"] <= ops[MARKUP]["dur"]

    def named(kind):
        return [(start["name"], end["name"]) for each, start, end in arrows if each == kind]

    assert named("wait") == [("aten::uniform_", "at::cuda::spin_kernel")]
    assert len(named("launch")) == outcome.report["coverage"]["launches"]
    assert {"aten::tanh", "aten::sum"} in map(set, named("race"))
    assert {e["name"] for e in events if e.get("cat") == "sync"} == {
        "hidden sync: aten::item",
        "explicit sync: cudaDeviceSynchronize",
    }
    if not run.flags:
        assert work["at::cuda::spin_kernel"]["dur"] > 10_000 > work["aten::tanh"]["dur"] > 0
        assert "elementwise" in work["aten::tanh"]["args"]["kernel"]


def test_the_page(virtual):
    virtual("--html", "page.html", virtual.script(PROGRAM))
    script = "timeline.draw(); document.getElementById('next-race').click(); timeline.draw()"
    dom = dom_of(virtual.folder / "page.html", script)
    text = html.unescape(re.sub(r'<("[^"]*"|[^>"])*>', "", dom))
    assert "<img" not in re.sub(r'aria-label="[^"]*"', "", dom)
    assert not re.search(r"(src|href)=.?(http|//)", dom)
    for part in (
        f'aten::tanh on stream "{MARKUP}"',
        "6    torch.cuda._sleep",
        "missing wait",
        "make the default stream wait",
        "aten::item: a tensor's value is read on the host",
        "Logical time",
        "16.8 MB2program.py:7 y = torch.tanh(x * 2 + 1)mul → add → tanh",
    ):
        assert part in text
    assert re.search(r'id="selection"[^>]*>aten::sum\nprogram.py:9.*\nrace: a stream reads', dom)


def test_an_old_recording_gets_logical_time(tmp_path):
    recording = TESTS / "recordings/lifetime_prefetcher.bug.rec"
    streamsan("check", "--timeline", "trace.json", "--html", "page.html", recording, cwd=tmp_path)
    assert "race" in {kind for kind, _, _ in arrows_of(events_of(tmp_path / "trace.json"))}
    assert "holds no syncs" in dom_of(tmp_path / "page.html")
