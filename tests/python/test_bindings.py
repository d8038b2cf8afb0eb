"""What crosses between Python and C++: options, reports, file names and errors."""

import copy
import json
import os
import pickle
import re
import shutil
import subprocess
import sys

import pytest

import streamsan
from running import TESTS
from streamsan import _native, _nvtx
from streamsan.cli import arguments, flags, main

RECORDING = TESTS / "recordings/lifetime_prefetcher.bug.rec"
NOT_UTF8 = os.fsdecode(b"caf\xe9")


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def options_of(*words):
    return arguments.parse(["run", *words, "--", "true"]).options


def test_the_stubs_are_the_generated_ones():
    pytest.importorskip("nanobind")
    done = python(TESTS.parent / "tools/generate_stubs.py", "--check")
    assert done.returncode == 0, done.stderr


def test_nothing_of_nanobind_is_exported():
    modules = list(streamsan._environment.PACKAGE.glob("_*.so"))
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", *modules], text=True)
    assert "PyInit__native" in symbols
    assert "nanobind" not in symbols


def test_a_program_may_import_it_anew_and_leak_its_objects():
    program = """
import ctypes, sys, streamsan
ctypes.pythonapi.Py_IncRef(ctypes.py_object(streamsan._native.Options()))
for name in [name for name in sys.modules if name.startswith("streamsan")]:
    del sys.modules[name]
import streamsan
print(streamsan._native.Options().fail_on)
"""
    done = python("-W", "error", "-c", program)
    assert (done.stdout, done.stderr) == ("['race', 'mismatch', 'bad-access']\n", "")


@pytest.mark.parametrize(
    "spec", [spec for spec in flags.FLAGS if spec.in_config], ids=lambda spec: spec.name
)
def test_a_flag_and_its_key_mean_the_same(spec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_path = spec.type is _native.OptionType.PATH
    value = spec.choices[-1] if spec.choices else str(tmp_path / "file") if is_path else 2
    is_switch = spec.type is _native.OptionType.SWITCH
    by_flag = options_of(spec.flag, *([] if is_switch else [str(value)]))
    line = f"{spec.flag[2:]} = {json.dumps(is_switch or value)}"
    (tmp_path / "pyproject.toml").write_text(f"[tool.streamsan]\n{line}\n")
    by_key = options_of()
    assert by_key.checks  # only on the command line does --nvtx alone turn the checks off
    by_flag.checks = True
    assert by_flag.to_json() == by_key.to_json() != "{}"


def test_the_manual_lists_every_flag():
    listed = set(re.findall(r"`(--[a-z-]+)", (TESTS.parent / "docs/usage.md").read_text()))
    assert {spec.flag for spec in flags.FLAGS} <= listed


def test_the_table_has_the_scopes_of_annotate():
    assert next(s.choices for s in flags.FLAGS if s.name == "nvtx_scopes") == list(_nvtx.SCOPES)


def test_file_names_need_not_be_utf8(tmp_path, capsys):
    folder = tmp_path / NOT_UTF8
    folder.mkdir()
    recording = str(shutil.copy(RECORDING, folder))
    known, report = str(folder / "known"), folder / "report.json"
    assert main(["check", "--write-suppressions", known, recording]) == 0
    assert main(["check", "--suppressions", known, "--json", str(report), recording]) == 0
    assert json.loads(report.read_text())["coverage"]["suppressed"] > 0
    assert _native.Options.from_json(options_of("--record", known).to_json()).record == known
    assert main(["check", str(folder / "missing")]) == 2
    assert "caf\ufffd/missing" in capsys.readouterr().err


def test_ctrl_c_ends_a_replay():
    def interrupt(_bytes_read):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        _native.replay([RECORDING], _native.Options(), interrupt)


@pytest.fixture
def report():
    report = streamsan.Report()
    report._result = _native.replay([RECORDING], _native.Options(), lambda _bytes_read: None)
    return report


def test_a_report_and_its_error_can_be_copied_and_pickled(report):
    error = pickle.loads(pickle.dumps(streamsan.RaceError(report)))
    for other in (error.report, copy.deepcopy(report)):
        assert other.races == report.races != []
        assert str(other) == str(report)


def test_a_report_opens_the_json_of_the_first_release(report):
    fields = report.to_dict()
    del fields["masked"], fields["incomplete"], fields["fail_on"], fields["coverage"]["unchecked"]
    opened = streamsan.Report(json.dumps(fields))
    assert opened.to_dict() == fields
    assert report.races[0]["message"] in str(opened)
