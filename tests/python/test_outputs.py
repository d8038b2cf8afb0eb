"""An output replaces nothing but an earlier output of its kind."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from running import RACE, STREAMSAN, Runner, streamsan

REPORTS = ["json", "sarif", "html", "timeline"]
OPTIONS = [*REPORTS, "record", "write-suppressions"]
PROGRAM = [sys.executable, "-c", "print('ran')"]
FORKS = """\
import os, torch
if os.fork():
    os.wait()
torch.ones(1, device="cuda")
"""
# The header and the end mark of a recording in format 2, which does not name its process.
FORMAT_2 = b"STRMSAN\n\x02\0\0\0" + bytes(8) + b"MRTS"


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A folder with each output of a racy program, named after its option."""
    run = Runner(tmp_path_factory.mktemp("earlier"), [])
    outputs = [word for option in OPTIONS for word in (f"--{option}", option)]
    assert streamsan("run", "--virtual", *outputs, run.script(RACE), cwd=run.folder).status == 0
    return run.folder


def run_in(folder, *options, program=PROGRAM):
    return streamsan("run", "--virtual", *options, "--", *program, cwd=folder)


def assert_refused(outcome, cause):
    assert (outcome.status, outcome.stdout) == (2, "")
    assert cause in outcome.stderr
    assert "Traceback" not in outcome.stderr


@pytest.mark.parametrize("option", OPTIONS)
def test_only_its_own_kind_is_replaced(option, earlier, tmp_path):
    for kind in OPTIONS:
        path = shutil.copy(earlier / kind, tmp_path)
        outcome = run_in(tmp_path, f"--{option}", kind)
        if kind == option:
            assert outcome.status == 0
            assert run_in(tmp_path, f"--{option}", kind).status == 0  # over one without findings
        else:
            assert_refused(outcome, f" {kind}, which is no ")
            assert (tmp_path / path).read_bytes() == (earlier / kind).read_bytes()


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("json", '{"version": 1, "findings": [{"id": 7}]}'),
        ("sarif", '{"$schema": "sarif-2.1.0.json", "runs": [{"tool": {"driver": {"name": "x"}}}]}'),
        ("html", "<!DOCTYPE html>\n<title>notes on streamsan</title>"),
        ("timeline", '{"displayTimeUnit":"ns","traceEvents":[{"ph":"X"}]}'),
    ],
)
def test_another_tools_file_is_kept_behind_a_link(option, text, tmp_path):
    (tmp_path / "theirs").write_text(text)
    (tmp_path / "link").symlink_to("theirs")
    assert_refused(run_in(tmp_path, f"--{option}", "link"), "will not overwrite link")
    assert (tmp_path / "theirs").read_text() == text


def test_a_hard_link_to_an_input_is_that_input(earlier, tmp_path):
    shutil.copy(earlier / "record", tmp_path)
    os.link(tmp_path / "record", tmp_path / "link")
    outcome = run_in(tmp_path, "--record", "link", program=["cat", "record"])
    assert_refused(outcome, "also uses otherwise")


def test_a_refusal_leaves_no_file_behind_a_dangling_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    assert_refused(run_in(tmp_path, "--json", "link", "--html", "."), "Is a directory")
    assert os.listdir(tmp_path) == ["link"]


@pytest.mark.parametrize("option", [*REPORTS, "write-suppressions"])
def test_a_file_that_the_program_makes_is_kept(option, tmp_path):
    outcome = run_in(tmp_path, f"--{option}", "out", program=["sh", "-c", "echo weights > out"])
    assert_refused(outcome, "out, which is no ")
    assert (tmp_path / "out").read_text() == "weights\n"


def test_empty_files_and_devices_are_allowed(tmp_path):
    (tmp_path / "empty").touch()
    discarded = [word for option in OPTIONS[1:] for word in (f"--{option}", os.devnull)]
    assert run_in(tmp_path, "--json", "empty", *discarded).status == 0
    assert json.loads((tmp_path / "empty").read_text())["findings"] == []


def test_a_recording_can_go_through_a_fifo(virtual):
    fifo = virtual.folder / "fifo"
    os.mkfifo(fifo)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(fifo.read_bytes)
        assert virtual("--record", fifo, virtual.script(RACE)).status == 66
    (virtual.folder / "copy").write_bytes(received.result())
    assert streamsan("check", virtual.folder / "copy").status == 66


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("option", [*REPORTS, "write-suppressions"])
def test_a_standard_stream_is_appended_to(option, mode, earlier, tmp_path):
    with (tmp_path / "log").open(mode) as log:
        print("before", file=log, flush=True)
        command = [*STREAMSAN, "check", f"--{option}", "/dev/stdout", earlier / "record"]
        subprocess.run(command, stdout=log, stderr=log, cwd=earlier, timeout=600)
    text = (tmp_path / "log").read_text()
    assert text.startswith("before\n" + (earlier / option).read_text()[:30])
    assert text.count("streamsan: ") > 0


def test_a_new_recording_removes_only_earlier_children(virtual):
    folder = virtual.folder
    assert virtual("--record", "job.rec", virtual.script(FORKS)).status == 0
    (child,) = folder.glob("job.rec.*")
    for copy in "job.rec.1", "job.rec.4000000", f"job.rec.0{child.suffix[1:]}", f"{child}.old":
        shutil.copy(child, folder / copy)
    (folder / "job.rec.2").write_bytes(FORMAT_2)
    (folder / "job.rec.20260101").write_bytes(FORMAT_2)
    (folder / "job.rec.4000001").write_text("notes")
    (folder / "job.rec.4000002").symlink_to("job.rec.2")
    kept = set(folder.iterdir()) - {child}
    (folder / "job.rec.4000003").write_bytes(FORMAT_2)
    (folder / "job.rec.4000004").write_bytes(child.read_bytes()[:12])  # killed after its header

    reads_child = run_in(folder, "--record", "job.rec", program=["cat", child.name])
    assert_refused(reads_child, f"takes the name {child.name}")
    assert child.exists()
    assert run_in(folder, "--record", "job.rec").status == 0
    assert set(folder.iterdir()) == kept


def test_a_child_recording_overwrites_no_other_file(virtual):
    takes_name = "import os\nopen(f'job.rec.{os.getpid()}', 'w').write('notes')\n"
    outcome = virtual("--record", "job.rec", virtual.script(takes_name, FORKS))
    assert_refused(outcome, "which is no recording")
    assert [path.read_text() for path in virtual.folder.glob("job.rec.*")] == ["notes"]


def test_check_records_as_the_command_line_does(tmp_path):
    program = """
        import os, pytest, streamsan
        from streamsan import _environment
        from streamsan.virtual import _runtime
        # check() starts a session of its own only on a GPU, so the virtual one poses as that.
        _environment.require_gpu = _environment.observe_driver = lambda: None
        _runtime.load()
        import torch
        from streamsan.virtual import _redirection
        _redirection.start(uncompiled=False)
        for options in {"record": "notes"}, {"record": "rules", "suppressions": "rules"}:
            with pytest.raises(streamsan.StreamsanError, match="will not"):
                streamsan.check(**options).__enter__()
        with streamsan.check(record="job.rec"):
            os.chdir("elsewhere")
            torch.ones(1, device="cuda")
    """
    (tmp_path / "notes").write_text("precious")
    (tmp_path / "rules").touch()
    (tmp_path / "elsewhere").mkdir()
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], cwd=tmp_path, check=True)
    assert (tmp_path / "notes").read_text() == "precious"
    assert (tmp_path / "rules").read_text() == ""
    assert os.listdir(tmp_path / "elsewhere") == []
    assert streamsan("check", "--min-launches", 1, tmp_path / "job.rec").status == 0


def test_an_empty_file_name_is_refused_as_that():
    outcome = streamsan("check", "--json", "", "any.rec")
    assert outcome.status == 2
    assert "--json: expected a file's name, not an empty one" in outcome.stderr
