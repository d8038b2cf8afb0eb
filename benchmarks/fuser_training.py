"""Training and decoding with eager PyTorch, Inductor and the fuser. Needs a GPU.

For each workload, each contender runs in a process of its own, with empty caches. They take their
first steps together, and the others in turns. Losses are compared with the first contender's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

WORKLOADS = ["gpt2", "llama", "bert", "vit", "qwen", "resnet", "decode"]
COMPARED = WORKLOADS[:5]
# A back end and its mode.
CONTENDERS = {
    "eager": ("eager", "default"),
    "inductor": ("inductor", "default"),
    "streamsan": ("streamsan", "default"),
    "inductor+graphs": ("inductor", "reduce-overhead"),
    "streamsan+graphs": ("streamsan", "reduce-overhead"),
    "released": ("streamsan", "default"),
}
TURNS, STEPS_IN_TURN = 5, 10


def step_of(workload: str, contender: str, seed: int = 0) -> Callable[[], float]:
    import fuser_models
    import torch

    backend, mode = CONTENDERS[contender]
    return fuser_models.make_step(
        workload,
        lambda model: (
            model if backend == "eager" else torch.compile(model, backend=backend, mode=mode)
        ),
        seed,
    )


def serve(workload: str, contender: str) -> None:
    """Prints a line of JSON for each line that it reads: the number of steps to take."""
    import torch

    step = step_of(workload, contender)
    torch.cuda.synchronize()
    for line in sys.stdin:
        torch.cuda.reset_peak_memory_stats()
        losses, seconds = [], []
        for _ in range(int(line)):
            start = time.perf_counter()
            losses.append(step())
            seconds.append(time.perf_counter() - start)
        peak = torch.cuda.max_memory_allocated()
        torch.cuda.empty_cache()  # the others need the room
        print(json.dumps({"losses": losses, "seconds": seconds, "peak": peak}), flush=True)


class Worker:
    def __init__(self, workload: str, contender: str, caches: str, released: str | None) -> None:
        folders = ["STREAMSAN_FUSER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]
        variables = os.environ | {name: f"{caches}/{contender}/{name}" for name in folders}
        if contender == "released":
            variables["PYTHONPATH"] = str(released)
        self.process = subprocess.Popen(
            [sys.executable, __file__, "--serve", workload, contender],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            text=True,
        )
        self.turns: list[dict[str, Any]] = []

    def ask(self, steps: int) -> None:
        print(steps, file=self.process.stdin, flush=True)

    def wait(self) -> None:
        assert self.process.stdout is not None
        self.turns.append(json.loads(self.process.stdout.readline()))

    def all(self, key: str) -> list[float]:
        return [value for turn in self.turns for value in turn[key]]


def mean_distance(losses: list[float], reference: list[float]) -> float:
    return statistics.mean(abs(a - b) for a, b in zip(losses, reference, strict=True))


def measure(
    workload: str, contenders: list[str], released: str | None
) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as caches:
        workers = {name: Worker(workload, name, caches, released) for name in contenders}
        for worker in workers.values():
            worker.ask(1)
        for worker in workers.values():
            worker.wait()
        for _ in range(TURNS):
            for worker in workers.values():
                worker.ask(STEPS_IN_TURN)
                worker.wait()
        for worker in workers.values():
            worker.process.communicate()
    reference = workers[contenders[0]].all("losses")
    return {
        name: {
            "first": worker.all("seconds")[0],
            "step": statistics.median(worker.all("seconds")),
            "peak": max(turn["peak"] for turn in worker.turns[1:]),
            "loss": worker.all("losses")[-1],
            "drift": mean_distance(worker.all("losses"), reference),
        }
        for name, worker in workers.items()
    }


def print_ratios(results: dict[str, dict[str, dict[str, float]]]) -> None:
    compared = [workload for workload in results if workload in COMPARED]
    for key, suffix in ("step", ""), ("step", "+graphs"), ("first", ""), ("peak", ""):
        ours, theirs = "streamsan" + suffix, "inductor" + suffix
        if compared and {ours, theirs} <= results[compared[0]].keys():
            ratios = [results[each][ours][key] / results[each][theirs][key] for each in compared]
            each_ratio = (
                f"{name} {ratio:.2f}" for name, ratio in zip(compared, ratios, strict=True)
            )
            mean = statistics.geometric_mean(ratios)
            print(
                f"{key}{suffix} over Inductor:", *each_ratio, f"geometric mean {mean:.2f}", sep="  "
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument(
        "--contenders", nargs="+", choices=list(CONTENDERS)[:-1], default=list(CONTENDERS)[:-1]
    )
    parser.add_argument("--released", metavar="FOLDER", help="of another build, to measure too")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(*options.serve)
    os.environ["STREAMSAN_FUSER_DISABLE_FALLBACK"] = "1"
    contenders = options.contenders + ["released"] * bool(options.released)
    results = {}
    for workload in options.workloads:
        results[workload] = measure(workload, contenders, options.released)
        for name, result in results[workload].items():
            print(
                f"{workload:<7} {name:<17} first step {result['first']:5.1f} s  "
                f"step {1e3 * result['step']:6.2f} ms  peak {result['peak'] / 2**30:5.2f} GiB  "
                f"last loss {result['loss']:.4f}, mean distance {result['drift']:.5f}",
                flush=True,
            )
    print_ratios(results)


if __name__ == "__main__":
    main()
