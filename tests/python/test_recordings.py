"""Recordings made on an H100, in format versions 1 and 2. They must open in every later release."""

import json
import subprocess
import sys

import pytest

from running import TESTS, streamsan

RECORDINGS = TESTS / "recordings"
EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())
FORMAT_2 = json.loads((RECORDINGS / "format2" / "expected.json").read_text())
SAMPLE = RECORDINGS / "lifetime_prefetcher.bug.rec"


def summary(finding):
    sites = [
        next(f for f in access["stack"] if not f["internal"]) for access in finding["accesses"]
    ]
    return " ".join(
        [finding["certainty"], finding["kind"], finding["cause"], *(str(s["line"]) for s in sites)]
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_findings(name, tmp_path):
    streamsan("check", "--json", tmp_path / "report.json", RECORDINGS / f"{name}.rec")
    report = json.loads((tmp_path / "report.json").read_text())
    assert [summary(finding) for finding in report["findings"]] == EXPECTED[name]
    assert report["coverage"]["launches"] > 0
    assert report["notes"] == []


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_keeps_its_syncs_and_times(name, tmp_path):
    recording = RECORDINGS / "format2" / f"{name}.rec"
    assert recording.read_bytes()[8] == 2
    outputs = "--json", tmp_path / "report.json", "--timeline", tmp_path / "trace.json"
    streamsan("check", "--syncs", "report", *outputs, recording)
    report = json.loads((tmp_path / "report.json").read_text())
    assert sorted(map(summary, report["findings"])) == FORMAT_2[name]
    assert all(each["blocked_ns"] > 0 for each in report["findings"] if each["kind"] == "sync")
    assert (report["notes"], report["incomplete"]) == ([], [])
    assert "aten::" in (tmp_path / "trace.json").read_text()


def test_checking_loads_neither_pytorch_nor_cuda():
    program = f"""
from streamsan.cli import main
status, loaded = main(["check", {str(SAMPLE)!r}]), open("/proc/self/maps").read()
print(status, [name for name in ("libtorch", "libc10", "libcu") if name in loaded])
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
        == "66 []\n"
    )


DAMAGES = {
    "is not a streamsan recording: it is empty": lambda data: b"",
    "is not a streamsan recording": lambda data: b"import torch\n" * 9,
    "has format version 99": lambda data: data[:8] + bytes([99]) + data[9:],
    "is damaged in block 1": lambda data: data[:99] + b"damage" + data[105:],
}


@pytest.mark.parametrize("message", DAMAGES)
def test_a_bad_recording_gets_a_clear_error(message, tmp_path):
    (tmp_path / "bad.rec").write_bytes(DAMAGES[message](SAMPLE.read_bytes()))
    outcome = streamsan("check", "bad.rec", cwd=tmp_path)
    assert outcome.status == 2
    assert outcome.stderr.startswith(f"streamsan: error: bad.rec {message}")
