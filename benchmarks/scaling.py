"""The CPU time of `streamsan run --virtual` as findings, rules and streams grow.

Each figure is for the launcher and the program together, less that of a program with no work.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

START = """\
import ctypes, torch
side, x = torch.cuda.Stream(), torch.zeros(8, device="cuda")
def new_stream(non_blocking):
    handle = ctypes.c_void_p()
    ctypes.CDLL(None).cudaStreamCreateWithFlags(ctypes.byref(handle), non_blocking)
    return torch.cuda.ExternalStream(handle.value)
"""
RACE = "torch.cuda.synchronize()\nwith torch.cuda.stream(side): x.add_({0})\nx.sub_({0})\n"
MASKED = "x.add_({0})\nx[0].item()\nwith torch.cuda.stream(side): x.sub_({0})\nside.synchronize()\n"
ON_STREAMS = "for _ in range({0}):\n    with torch.cuda.stream(new_stream({1})): {2}\n"


def cpu_seconds(folder: Path, build: dict[str, str], program: str, *options: str) -> float:
    (folder / "program.py").write_text(START + program)
    command = [sys.executable, "-P", "-m", "streamsan", "run", "--virtual", *options, "program.py"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=os.environ | build
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode not in (0, 66):
        sys.exit(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cases(size: int) -> dict[str, list[str]]:
    races, masked = ("".join(map(text.format, range(size))) for text in (RACE, MASKED))
    files = ["--json", "out.json", "--sarif", "out.sarif", "--html", "out.html"]
    return {
        "races": [races],
        "outputs": [races, *files, "--write-suppressions", f"{size}.supp"],
        "baseline": [races, "--suppressions", f"{size}.supp"],  # the one that "outputs" wrote
        "syncs": [masked, "--syncs", "report"],
        "synced-streams": [ON_STREAMS.format(size, 1, "torch.cuda.synchronize(); x.add_(1)")],
        "blocking-streams": [ON_STREAMS.format(size, 0, "x.add_(1)") + "    x.add_(1)\n"],
        "reading-streams": [ON_STREAMS.format(size, 0, "x.sum()")],
        "racing-streams": [ON_STREAMS.format(size, 0, "x.add_(1)")],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2000, 8000])
    parser.add_argument("--cases", nargs="+", choices=list(cases(0)), default=list(cases(0)))
    parser.add_argument("--released", metavar="FOLDER", help="of another build, to measure too")
    options = parser.parse_args()
    builds: dict[str, dict[str, str]] = {"this": {}}
    if options.released:
        builds["released"] = {"PYTHONPATH": options.released}
    for label, build in builds.items():
        with tempfile.TemporaryDirectory() as folder:
            idle = min(cpu_seconds(Path(folder), build, "") for _ in range(2))
            for size in options.sizes:
                for name in options.cases:
                    seconds = cpu_seconds(Path(folder), build, *cases(size)[name]) - idle
                    print(f"{label:<9} {name:<17} {size:>6} {seconds:8.2f} s", flush=True)


if __name__ == "__main__":
    main()
