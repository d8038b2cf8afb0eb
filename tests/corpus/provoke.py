#!/usr/bin/env python3
"""Removes the delays from the corpus's bugs, and sees whether --provoke makes their values wrong.

    provoke.py [--only PREFIX,...] -- streamsan run [--exact]

The first run of each bug makes the report. The fixed form, provoked with that report, must still
compute right values.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def outcome(command: list[str], program: Path) -> tuple[str, str, str]:
    """The values of the bug and of its fix, and what the bug's run said of its races."""
    with tempfile.TemporaryDirectory() as folder:
        copy, first, second = (Path(folder, name) for name in (program.name, "1.json", "2.json"))
        copy.write_text(re.sub(r"torch\.cuda\._sleep\([^()]*\)", "None", program.read_text()))

        def values(variant: str, *options: object) -> str:
            call = [*command, *map(str, options), str(copy), variant]
            run = subprocess.run(call, capture_output=True, text=True, timeout=120)
            found = re.search(r"values: (\w+)", run.stdout)
            return found[1] if found else f"missing ({run.stderr.strip()[-200:]})"

        values("bug", "--json", first)
        bug = values("bug", "--provoke", first, "--json", second)
        provoked = json.loads(second.read_text()).get("provoked", []) if second.exists() else []
        said = "; ".join(each["message"] for each in provoked)
        return bug, values("fixed", "--provoke", first), said


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parent)
    parser.add_argument("--only", type=lambda text: tuple(text.split(",")), default=("",))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    programs = [p for p in sorted(args.corpus.glob("races/*.py")) if p.name.startswith(args.only)]
    with ThreadPoolExecutor(args.jobs) as pool:
        outcomes = list(pool.map(lambda program: outcome(args.command, program), programs))
    for program, (bug, fixed, said) in zip(programs, outcomes, strict=True):
        print(f"{program.stem}: bug {bug}, fixed {fixed}: {said}")
    print(f"{sum(bug == 'wrong' for bug, _, _ in outcomes)} of {len(programs)} made wrong")
    return any(fixed != "right" for _, fixed, _ in outcomes)


if __name__ == "__main__":
    sys.exit(main())
