"""Runs bugs whose verdict could depend on how threads are scheduled, many times each.

Each run must report a race or hazard, on a line marked "# conflict" if the program has one.
"""

import argparse
import collections
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROGRAMS = [path for path in sorted(Path(__file__).parent.glob("*.py")) if path.stem != "repeat"]


def is_marked(finding):
    pairs = [finding, *finding.get("related", [])]
    frames = [frame for pair in pairs for access in pair["accesses"] for frame in access["stack"]]
    return any("# conflict" in frame.get("source", "") for frame in frames)


def verdict(program, flags):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "streamsan", "run", *flags, "--json", report, *program]
        subprocess.run(command, capture_output=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
    if "# conflict" in Path(program[0]).read_text():
        findings = filter(is_marked, findings)
    return "+".join(sorted({finding["kind"] for finding in findings} - {"sync"})) or "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 10))
    parser.add_argument("--virtual", action="store_true")
    parser.add_argument("programs", nargs="*", type=shlex.split, help="each with its arguments")
    options = parser.parse_args()
    flags = ["--virtual"] if options.virtual else []
    missed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for program in options.programs or [[path] for path in PROGRAMS]:
            runs = [pool.submit(verdict, program, flags) for _ in range(options.runs)]
            counts = collections.Counter(run.result() for run in runs)
            missed += counts["missed"]
            print(Path(program[0]).name, dict(counts), flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
