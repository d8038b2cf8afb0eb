"""Step times plain, under streamsan and under PyTorch's own sanitizer. Needs a GPU.

The processes stay alive and take turns, so that all of them see the same state of the machine.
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


def measure(workload: str, groups: list[list[Worker]], rounds: int) -> list[float]:
    """The median step time of each group."""
    for worker in [worker.begin(workload) for group in groups for worker in group]:
        worker.milliseconds()  # building and warming up, all at once
    times: list[list[float]] = [[] for _ in groups]
    for _ in range(rounds):
        for workers in zip(*groups, strict=True):
            for worker, taken in zip(workers, times, strict=True):
                taken.append(worker.begin(workload).milliseconds())
    return [statistics.median(taken) for taken in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS + FURTHER_WORKLOADS)
    parser.add_argument("--processes", type=int, default=2, help="of each kind")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch's sanitizer")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        reports = [Path(folder, f"{index}.json") for index in range(options.processes)]
        plain = [Worker() for _ in reports]
        checked = [Worker("-m", "streamsan", "run", "--json", str(path)) for path in reports]
        peers = [] if options.no_peer else [Worker(TORCH_CUDA_SANITIZER="1")]
        for workload in options.workloads:
            base, ours = measure(workload, [plain, checked], options.rounds)
            line = f"{workload:<20} {base:7.2f} ms  streamsan {ours / base:.3f}x"
            for peer in peers if workload in WORKLOADS else []:
                line += f"  TORCH_CUDA_SANITIZER {peer.begin(workload).milliseconds() / base:.1f}x"
            print(line, flush=True)
        for worker in plain + checked + peers:
            worker.process.communicate()
        findings = sum(len(json.loads(path.read_text())["findings"]) for path in reports)
        print(f"findings: {findings}")


if __name__ == "__main__":
    main()
