"""Work that streamsan saw but could not check is named, and can fail a run."""

import json

from running import streamsan

PROGRAM = """\
import os, streamsan, torch
torch.ones(4, device="cuda")
for _ in range(3):
    torch.compile(torch.neg)
"""


def test_it_is_listed_with_its_line_in_every_format(virtual):
    outputs = ["--uncompiled", "--record", "run.rec", "--sarif", "out.sarif", "--html", "out.html"]
    outcome = virtual(*outputs, virtual.script(PROGRAM))
    (entry,) = outcome.report["coverage"]["unchecked"]
    site = next(frame for frame in entry["stack"] if not frame["internal"])
    assert (outcome.status, entry["cause"], entry["count"]) == (0, "uncompiled-region", 3)
    assert (site["line"], outcome.report["coverage"]["uncompiled_regions"]) == (4, 3)
    assert outcome.stderr.endswith(
        "streamsan: no races in 1 launch, but work in 1 place was not checked\n"
        "  unchecked: a torch.compile region that ran uncompiled (3 times)\n"
        "    at program.py:4  torch.compile(torch.neg)\n"
    )
    (sarif,) = json.loads((virtual.folder / "out.sarif").read_text())["runs"]
    (notice,) = sarif["invocations"][0]["toolExecutionNotifications"]
    assert notice["locations"][0]["physicalLocation"]["region"]["startLine"] == 4
    assert entry["what"] in (virtual.folder / "out.html").read_text()

    def status(*options):
        return streamsan("check", *options, "run.rec", cwd=virtual.folder).status

    assert status("--write-suppressions", "known") == 0
    assert (virtual.folder / "known").read_text() == ""
    (virtual.folder / "pyproject.toml").write_text('[tool.streamsan]\nfail-on = ["unchecked"]\n')
    assert status() == 66
    assert status("--write-suppressions", "known") == status("--suppressions", "known") == 0


def test_it_halts_a_run(virtual):
    options = ["--uncompiled", "--fail-on", "unchecked", "--halt-on-error"]
    outcome = virtual(*options, virtual.script(PROGRAM, "print('after')"))
    assert (outcome.status, outcome.stdout) == (66, "")
    assert "at program.py:4" in outcome.stderr


def test_a_block_has_only_its_own_and_it_survives_a_kill(virtual):
    ending = """
        with streamsan.check() as report:
            torch.compile(torch.abs)
        print([entry["count"] for entry in report.unchecked], flush=True)
        os.kill(os.getpid(), 9)
    """
    outcome = virtual("--uncompiled", virtual.script(PROGRAM, ending))
    assert (outcome.stdout, len(outcome.report["coverage"]["unchecked"])) == ("[1]\n", 2)
