"""The time that checking takes as a program's streams grow in number. Needs no GPU."""

import argparse
import os
import subprocess
import sys

PROGRAM = """
import ctypes, sys, time, torch
x, runtime = torch.zeros(8, device="cuda"), ctypes.CDLL(None)
torch.cuda.synchronize()
count, pattern, began = int(sys.argv[1]), sys.argv[2], time.process_time()
for _ in range(count):
    handle = ctypes.c_void_p()
    runtime.cudaStreamCreateWithFlags(ctypes.byref(handle), int(pattern != "blocking"))
    with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
        x.sum() if pattern == "reading" else x.add_(1)
    if pattern == "blocking":
        x.add_(1)
    if pattern == "synced":
        torch.cuda.synchronize()
print(f"{time.process_time() - began:.2f}")
"""


def seconds(count: int, pattern: str, variables: dict[str, str]) -> str:
    check = [sys.executable, "-m", "streamsan", "run", "--virtual"]
    command = [*check, "--", sys.executable, "-c", PROGRAM, str(count), pattern]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    return done.stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[500, 1000, 2000, 4000])
    parser.add_argument("--released", metavar="FOLDER", help="of another build, to measure too")
    options = parser.parse_args()
    builds = {"this": {}} | (
        {"released": {"PYTHONPATH": options.released}} if options.released else {}
    )
    for pattern in ("synced", "blocking", "reading", "racing"):
        for build, variables in builds.items():
            times = [f"{count}: {seconds(count, pattern, variables)} s" for count in options.counts]
            print(f"{pattern:<9} {build:<9}", *times, sep="  ", flush=True)


if __name__ == "__main__":
    main()
