"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from building import cuda_headers
from running import TESTS, streamsan
from streamsan import _environment
from streamsan.cli import arguments

ROOT = TESTS.parent
PATHS = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path: path.read_text() for path in PATHS}
FOR_USERS = {path: text for path, text in PAGES.items() if path.name != "development.md"}
RECORDING = TESTS / "recordings/lifetime_prefetcher.bug.rec"


def blocks(language, *texts):
    pattern = rf"^```{language}\n(.*?)^```$"
    return re.findall(pattern, "".join(texts or FOR_USERS.values()), re.DOTALL | re.MULTILINE)


def commands(program, *texts):
    lines = "".join(blocks("sh", *texts)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(program)]


def test_python(run):
    examples = [block for block in blocks("python") if "import pytest" not in block]
    for index, example in enumerate(examples):
        (run.folder / f"example{index}.py").write_text(example)
    outcome = run(run.script(*(f"import example{index}\n" for index in range(len(examples)))))
    assert (outcome.status, outcome.report["findings"]) == (0, []), outcome.stderr
    assert "called a synchronizing CUDA operation: aten::item" in outcome.stdout


def test_pytest(tmp_path):
    (example,) = [block for block in blocks("python") if "import pytest" in block]
    (tmp_path / "test_example.py").write_text(example)
    (recipe,) = re.findall(r"run: pytest (.*)", *blocks("yaml"))
    for options in [*commands("pytest"), shlex.split(recipe)]:
        command = [sys.executable, "-m", "pytest", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout
    assert (tmp_path / "streamsan.sarif").exists()


@pytest.mark.parametrize(
    "page",
    [path for path, text in FOR_USERS.items() if commands("streamsan", text)],
    ids=lambda path: path.name,
)
def test_commands(page, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.streamsan]\nvirtual = true\n")
    (tmp_path / "train.py").write_text("import torch\ntorch.ones(1, device='cuda').item()\n")
    shutil.copy(RECORDING, tmp_path / "job-*.rec*")
    for words in commands("streamsan", PAGES[page]):
        if "torchrun" in words:
            assert arguments.parse(words).command[0] == "torchrun"
        else:
            outcome = streamsan(*words, cwd=tmp_path)
            expected = 66 if words[0] == "check" else 0
            assert outcome.status == expected, outcome.stderr


@pytest.mark.parametrize(
    ("page", "start", "options"),
    [("README.md", "race:", []), ("docs/syncs.md", "streamsan:", ["--syncs", "report"])],
)
def test_reports(page, start, options, virtual):
    report = re.findall(rf"```\n({start}.*?)```", PAGES[ROOT / page], re.DOTALL)[0]
    assert report in virtual(*options, ROOT / "examples/prefetch.py").stderr


def test_files_that_users_write(tmp_path):
    (tmp_path / "pyproject.toml").write_text(*blocks("toml", PAGES[ROOT / "docs/ci.md"]))
    (tmp_path / "streamsan.supp").write_text(*blocks("text"))
    outcome = streamsan("check", RECORDING, cwd=tmp_path)
    assert "unused suppression: hazard:vendored/*" in outcome.stderr
    assert "--min-launches is 100" in outcome.stderr


def test_accepting_a_package_keeps_other_races(tmp_path):
    guide = PAGES[ROOT / "docs/guides/race-in-a-library.md"]
    (tmp_path / "pyproject.toml").write_text(*blocks("toml", guide))
    outcome = streamsan("check", RECORDING, cwd=tmp_path)
    assert outcome.status == 66, outcome.stderr


def test_the_programs_that_reproduce_bugs_exist():
    programs = re.findall(r"tests/\S+\.py", PAGES[ROOT / "docs/bugs-found.md"])
    assert programs
    assert [program for program in programs if not (ROOT / program).exists()] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / file for file in re.findall(r"\| \[.*?\]\((docs/.*?)\)", PAGES[PATHS[0]])}
    assert set(PATHS[1:]) - listed == set()


def test_cpp():
    stand_ins = f"-I{ROOT}/cmake/host_only"
    command = ["g++", "-std=c++20", "-fsyntax-only", f"-I{_environment.PACKAGE}/include"]
    source = "".join(blocks("cpp"))
    subprocess.run(
        [*command, cuda_headers(), stand_ins, "-xc++", "-"], input=source, text=True, check=True
    )


def test_every_option_is_described():
    flags = set(re.findall(r"--[a-z-]+", streamsan("run", "--help").stdout)) - {"--help"}
    assert {flag for flag in flags if f"`{flag}" not in PAGES[ROOT / "docs/usage.md"]} == set()


def test_links():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page, file)
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in ["", *anchors], (page, file, anchor)
