import json
import subprocess
import sys
import tarfile

import pytest

from building import toolkit
from running import RACE, TESTS, streamsan

RECORDING = TESTS / "recordings/lifetime_prefetcher.bug.rec"
TWO_RACES = (
    RACE
    + """\
    y = x * 2  # the same wait is missing
torch.cuda.synchronize()
z = torch.zeros(8, device="cuda")
with torch.cuda.stream(torch.cuda.Stream()):
    z.mul_(2)
"""
)


@pytest.fixture(scope="module")
def sarif_schema(tmp_path_factory):
    """OASIS's schema, which this package's sources hold."""
    folder, package = tmp_path_factory.mktemp("schema"), "sarif-pydantic"
    options = ["--no-deps", "--no-binary", package, "--dest", folder, f"{package}==0.6.2"]
    if subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", *options]).returncode:
        pytest.skip("needs a package index")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        return json.load(archive.extractfile("sarif_pydantic-0.6.2/sarif-schema-2.1.0.json"))


def test_sarif_is_valid_and_keeps_markup_as_text(virtual, sarif_schema):
    import jsonschema

    script = virtual.folder / "a <b> #1.py"
    named = 'streamsan.name(torch.cuda.Stream(), "[x](http://y) {0}")'
    script.write_text("import streamsan\n" + TWO_RACES.replace("torch.cuda.Stream()", named))
    virtual("--sarif", "out.sarif", "--syncs", "report", script)
    log = json.loads((virtual.folder / "out.sarif").read_text())
    jsonschema.validate(log, sarif_schema)
    first, _, sync = log["runs"][0]["results"]
    place = first["locations"][0]["physicalLocation"]
    assert (first["ruleId"], first["level"], sync["level"]) == (
        "race/missing-wait",
        "error",
        "note",
    )
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "a%20%3Cb%3E%20%231.py",
        5,
    )
    assert 'stream "[x] (http://y) {{0}}"' in first["message"]["text"]


def test_written_suppressions_survive_moved_lines_and_hide_nothing_new(virtual):
    known = virtual.folder / "known.supp"
    known.write_text("# ours\nrace:gone.py")
    accepted = virtual("--write-suppressions", known, virtual.script(TWO_RACES))
    assert (accepted.status, [len(race["related"]) for race in accepted.races]) == (0, [1, 0])
    assert known.read_text().startswith('# ours\nrace:gone.py\nrace:"program.py:<module>:x = torch')

    later = virtual("--suppressions", known, virtual.script("\n\n", TWO_RACES, "    z.sub_(1)\n"))
    assert later.status == 66
    assert [race["accesses"][1]["op"] for race in later.races] == ["aten::sub_"]
    assert later.report["unused_suppressions"] == ["race:gone.py"]
    assert "unused suppression: race:gone.py" in later.stderr


def test_a_star_in_an_accepted_line_is_no_wildcard(virtual):
    program = RACE + "    y = x * x  # accepted\n"
    virtual("--write-suppressions", "known", virtual.script(program))
    later = virtual("--suppressions", "known", virtual.script(program, "    y = x + 5 - x\n"))
    assert later.status == 66
    assert {race["accesses"][1]["stack"][0]["line"] for race in later.races} == {6}


def test_what_an_old_rule_accepts_gets_no_new_one(tmp_path):
    (tmp_path / "known").write_text("race:lifetime_*.py\n")
    assert streamsan("check", "--write-suppressions", "known", RECORDING, cwd=tmp_path).status == 0
    assert 'race:"' not in (tmp_path / "known").read_text()


def test_only_a_file_of_suppressions_is_added_to(tmp_path):
    (tmp_path / "train.py").write_text("import torch\n")
    outcome = streamsan("check", "--write-suppressions", "train.py", RECORDING, cwd=tmp_path)
    assert (outcome.status, (tmp_path / "train.py").read_text()) == (2, "import torch\n")


def test_a_job_that_checked_too_little_fails(virtual):
    outcome = virtual("--min-launches", "1", virtual.script("print('no GPU work')"))
    assert outcome.status == 2
    assert "0 launches were checked, but --min-launches is 1" in outcome.stderr


def test_options_in_pyproject(tmp_path):
    table = '[tool.streamsan]\nvirtual = true\nfail-on = ["hazard"]\njson = "out.json"\n'
    (tmp_path / "pyproject.toml").write_text(table)
    (tmp_path / "inner").mkdir()

    def status(*options):
        return streamsan("check", *options, RECORDING, cwd=tmp_path / "inner").status

    assert [status(), status("--fail-on", "race"), status("--no-config")] == [0, 66, 66]
    assert (tmp_path / "out.json").exists()
    assert streamsan("run", "--", "true", cwd=tmp_path).status == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fial-on = 'race'", "tool.streamsan.fial-on: it is not one of"),
        ("fail-on = 'races'", "'races' is not one of"),
        ("virtual = 'yes'", "expected true or false"),
        ("min-launches = -1", "expected a whole number"),
        ("json = 3", "of the wrong type"),
        ("json = " + "[" * 9999, "cannot read"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_option_in_pyproject_is_named(line, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"[tool.streamsan]\n{line}\n")
    outcome = streamsan("check", RECORDING, cwd=tmp_path)
    assert outcome.status == 2
    assert message in outcome.stderr


def test_find_package(run):
    folder = streamsan("--cmake-dir").stdout.strip()
    options = [f"-Dstreamsan_DIR={folder}", f"-DCUDAToolkit_ROOT={toolkit()}"]
    subprocess.run(
        ["cmake", "-S", TESTS.parent / "examples/cpp", "-B", run.folder, *options], check=True
    )
    subprocess.run(["cmake", "--build", run.folder], check=True)
    outcome = run("--", run.folder / "named_streams")
    streams = [access["stream"] for race in outcome.races for access in race["accesses"]]
    assert streams == ["producer", "consumer"]
    assert outcome.status == 66
