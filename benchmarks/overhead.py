"""Step times plain, under streamsan and under PyTorch's own sanitizer. Needs a GPU.

The processes stay alive and take turns, so that all of them see the same state of the machine.
A ratio is the median over pairs of turns, with its quartiles.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

WORKLOADS = ["gpt2_train", "resnet50_train", "gpt2_decode", "tiny_adds"]
FURTHER_WORKLOADS = ["graph_replay", "gpt2_compiled_train"]


class Worker:
    def __init__(self, *prefix: str, **variables: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, *prefix, str(Path(__file__).with_name("workloads.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            text=True,
        )

    def begin(self, workload: str) -> "Worker":
        print(workload, file=self.process.stdin, flush=True)
        return self

    def milliseconds(self) -> float:
        assert self.process.stdout is not None
        return float(self.process.stdout.readline())


def measure(
    workload: str, plain: list[Worker], checked: list[Worker], peers: list[Worker], rounds: int
) -> str:
    def turn(worker: Worker) -> float:
        return worker.begin(workload).milliseconds()

    for worker in [worker.begin(workload) for worker in plain + checked + peers]:
        worker.milliseconds()  # building and warming up, all at once
    pairs = [(turn(a), turn(b)) for _ in range(rounds) for a, b in zip(plain, checked, strict=True)]
    base = statistics.median(without for without, _ in pairs)
    low, middle, high = statistics.quantiles(under / without for without, under in pairs)
    line = f"{workload:<20} {base:6.2f} ms  streamsan {middle:.3f}x ({low:.2f} to {high:.2f})"
    line += "".join(f"  TORCH_CUDA_SANITIZER {turn(peer) / base:.1f}x" for peer in peers)
    for worker in plain + checked + peers:
        worker.begin("")  # frees the workload
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS + FURTHER_WORKLOADS)
    parser.add_argument("--processes", type=int, default=2, help="of each kind")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch's sanitizer")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder, f"{index}.json") for index in range(options.processes)]
        plain = [Worker() for _ in reports]
        checked = [Worker("-m", "streamsan", "run", "--json", str(path)) for path in reports]
        peers = [] if options.no_peer else [Worker(TORCH_CUDA_SANITIZER="1")]
        for workload in options.workloads:
            peers_for_it = peers if workload in WORKLOADS else []
            print(measure(workload, plain, checked, peers_for_it, options.rounds), flush=True)
        for worker in plain + checked + peers:
            worker.process.communicate()
        findings = sum(len(json.loads(path.read_text())["findings"]) for path in reports)
        print(f"findings: {findings}")


if __name__ == "__main__":
    main()
