"""The HTML page of large runs: its size, the memory and time to write it, and Chromium's times."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Each program takes the number of ops. One step in a thousand of this one races.
TWO_STREAMS = """
x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
for step in range(ops // 2):
    x.add_(1)
    if step % 1000:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.neg_()
    torch.cuda.current_stream().wait_stream(side)
"""
SYNCS = """
x = torch.zeros(1, device="cuda")
for step in range(ops // 3):
    x.add_(1).item()
"""
# PyTorch's own streams come from a pool of 32.
STREAMS = """
import ctypes
x = torch.zeros(8, device="cuda")
torch.cuda.synchronize()
for _ in range(2000):
    handle = ctypes.c_void_p()
    ctypes.CDLL(None).cudaStreamCreateWithFlags(ctypes.byref(handle), 1)
    stream = torch.cuda.ExternalStream(handle.value)
    with torch.cuda.stream(stream):
        for _ in range(ops // 2000):
            x.add_(1)
    stream.synchronize()
"""
FINDINGS = """
x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
STEP = "y = x + 1\\nwith torch.cuda.stream(side): y.neg_()\\ntorch.cuda.synchronize()"
for place in range(5000):
    exec(compile(STEP, f"place_{place}.py", "exec"))
    for _ in range(ops // 5000 - 2):
        x.add_(1)
"""
# The program, and how many processes share the ops.
CASES = {
    "two-streams": (TWO_STREAMS, 1),
    "syncs": (SYNCS, 1),
    "streams": (STREAMS, 1),
    "findings": (FINDINGS, 1),
    "processes": (TWO_STREAMS, 64),
}

# The command line, which then reports its own peak, without that of the program that it ran.
MEASURED = """
import atexit, resource, runpy
atexit.register(lambda: print("peak:", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
runpy.run_module("streamsan", run_name="__main__")
"""
PROBE = """<script>
const opened = performance.now(), times = [];
for (let zoom = 0; zoom < 20; zoom++) {
  const start = performance.now();
  timeline.draw();
  timeline.canvas.getContext("2d").getImageData(0, 0, 1, 1);  // waits for the pixels
  times.push(performance.now() - start);
  timeline.zoom(0.5);
}
document.title = `opens in ${opened.toFixed(0)} ms, ` +
  `slowest frame ${Math.max(...times).toFixed(0)} ms`;
</script>"""


def write_page(command: str, arguments: list[str], page: Path, variables: dict[str, str]) -> str:
    streamsan = [sys.executable, "-c", MEASURED, command, "--fail-on", "none", "--html", str(page)]
    start = time.monotonic()
    done = subprocess.run(
        [*streamsan, *arguments], capture_output=True, text=True, env=os.environ | variables
    )
    if done.returncode != 0:
        sys.exit(done.stderr[-2000:])
    peak = 1024 * int(re.findall(r"peak: (\d+)", done.stdout)[-1])
    return (
        f"page {page.stat().st_size / 1e6:.1f} MB, peak memory {peak / 1e6:.0f} MB, "
        f"{time.monotonic() - start:.1f} s"
    )


def open_page(page: Path) -> str:
    with page.open("a") as file:
        file.write(PROBE)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu"]
    browser += ["--disable-background-networking", "--window-size=1280,900", "--dump-dom"]
    dom = subprocess.run([*browser, page], capture_output=True, text=True, check=True).stdout
    return str(re.findall("<title>(.*?)</title>", dom)[0])


def measure(case: str, ops: int, folder: Path, builds: dict[str, dict[str, str]]) -> None:
    body, processes = CASES[case]
    program, page = folder / f"{case}.py", folder / f"{case}.html"
    program.write_text(f"import torch\nops = {ops // processes}\n{body}")
    recording = str(folder / f"{case}.rec")
    figures = write_page("run", ["--virtual", "--record", recording, str(program)], page, {})
    if processes == 1:
        print(f"{case}, run: {figures}", flush=True)
    # Copies of one recording stand for many processes, which would not fit in memory at once.
    copies = [f"{recording}-{i}" for i in range(1, processes)]
    for copy in copies:
        Path(copy).write_bytes(Path(recording).read_bytes())
    for build, variables in builds.items():
        figures = write_page("check", [recording, *copies], page, variables)
        print(f"{case}, check by {build}: {figures}; {open_page(page)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, default=1_000_000)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--released", metavar="FOLDER", help="of another build, to measure too")
    parser.add_argument("--keep", metavar="FOLDER", type=Path, help="for the pages and recordings")
    options = parser.parse_args()
    builds = {"released": {"PYTHONPATH": options.released}} if options.released else {}
    builds["this"] = {}
    with tempfile.TemporaryDirectory() as folder:
        for case in options.cases:
            measure(case, options.ops, options.keep or Path(folder), builds)


if __name__ == "__main__":
    main()
