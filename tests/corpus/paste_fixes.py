#!/usr/bin/env python3
"""Pastes the code that each bug's report prints where it says, and runs the bug again.

    paste_fixes.py [--only PREFIX,...] [--skip PREFIX,...] -- streamsan run [--virtual]

A fix passes if the program then has no finding and computes right values. Each bug must have such
code, and replaying its recording must not have refuted any.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PATCHING = """\
from importlib.machinery import SourceFileLoader as Loader
def get_code(self, name, unchanged=Loader.get_code):
    return compile({text!r}, self.path, "exec") if self.path == {file!r} else unchanged(self, name)
Loader.get_code = get_code
"""


def alternatives(finding: dict) -> list[list[dict]]:
    """Each is the fixes that end the finding together, if all of them can be pasted."""
    fixes = finding["fixes"]
    reverse = [fix for fix in fixes if fix["for_reverse"]]
    tensors = [fix for fix in fixes if fix["for_other_tensor"]]
    found = [
        [fix, *(tensors if fix["action"] == "record_stream" else []), *reverse]
        for fix in fixes
        if fix not in reverse + tensors
    ]
    return [each for each in found if all("insert" in fix for fix in each)]


def pasted(source: str, fixes: list[dict]) -> str:
    lines = source.splitlines()
    for fix in sorted(fixes, key=lambda fix: -fix["insert"]["line"]):
        place, indentation = fix["insert"]["line"] - 1, fix["insert"]["indentation"]
        lines[place:place] = [indentation + line for line in fix["code"].splitlines()]
    return "\n".join(lines) + "\n"


def pasted_into_program(source: str, program: Path, fixes: list[dict]) -> str:
    """A library's file is fixed as it is imported, so the installation stays as it is."""
    (file,) = {fix["insert"]["file"] for fix in fixes}
    if file == str(program):
        return pasted(source, fixes)
    return PATCHING.format(file=file, text=pasted(Path(file).read_text(), fixes)) + source


def failures(command: list[str], program: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        copy, report, recording = (Path(folder, name) for name in (program.name, "r.json", "r.rec"))

        def run(source: str, *options: object) -> tuple[list[dict], subprocess.CompletedProcess]:
            copy.write_text(source)
            call = [*command, *map(str, (*options, "--json", report, copy, "bug"))]
            done = subprocess.run(call, capture_output=True, text=True, timeout=120)
            return json.loads(report.read_text())["findings"], done

        source = program.read_text()
        findings, _ = run(source, "--record", recording)
        fixes = [fix for finding in findings for fix in finding["fixes"]]
        found = [f"refuted: {fix['text']}" for fix in fixes if fix["replay"] == "race-remains"]
        choices = [alternatives(finding) for finding in findings]
        if not choices or not all(choices):
            return [f"no code to paste: {[finding['fix'] for finding in findings]}"]
        trials = choices[0]
        # Where the report asks which value is meant, the corpus means the first.
        if len(choices) > 1 or fixes[0]["action"] == "copy":
            trials = [[fix for each in choices for fix in each[0]]]
        for trial in trials:
            left, done = run(pasted_into_program(source, copy, trial))
            if left or "values: right" not in done.stdout:
                output = f"{done.stdout.strip()} {done.stderr.strip()[-300:]}"
                found.append(f"{[fix['code'] for fix in trial]}: {output}")
        return found


def main() -> int:
    def prefixes(text: str) -> tuple[str, ...]:
        return tuple(text.split(","))

    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(__file__).with_name("races"))
    parser.add_argument("--only", type=prefixes, default=("",))
    parser.add_argument("--skip", type=prefixes, default=())
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    programs = sorted(args.folder.glob("*.py"))
    programs = [p for p in programs if p.name.startswith(args.only)]
    programs = [p for p in programs if not p.name.startswith(args.skip)]
    ended = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = pool.map(lambda program: failures(args.command, program), programs)
        for program, found in zip(programs, outcomes, strict=True):
            ended += not found
            for failure in found:
                print(f"{program.stem}: {failure}", flush=True)
    print(f"{ended} of {len(programs)} bugs are ended by their printed code")
    return ended < len(programs)


if __name__ == "__main__":
    sys.exit(main())
