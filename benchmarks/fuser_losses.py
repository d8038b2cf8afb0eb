"""How far the losses of Inductor and the fuser stray from eager's, over several seeds. Needs a GPU.

Training magnifies any rounding, so one seed says little. Eager itself differs from run to run,
and its second run shows by how much.
"""

import argparse
import os
import statistics

import torch
from fuser_training import COMPARED, STEPS_IN_TURN, TURNS, mean_distance, step_of


def losses(workload: str, contender: str, seed: int) -> list[float]:
    step = step_of(workload, contender, seed)
    return [step() for _ in range(1 + TURNS * STEPS_IN_TURN)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*COMPARED, "resnet"])
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    os.environ["STREAMSAN_FUSER_DISABLE_FALLBACK"] = "1"
    references = [losses(options.workload, "eager", seed) for seed in range(options.seeds)]
    for contender in "eager", "inductor", "streamsan":
        torch.compiler.reset()
        distances = [
            mean_distance(losses(options.workload, contender, seed), reference)
            for seed, reference in enumerate(references)
        ]
        print(
            f"{options.workload:<7} {contender:<10} mean {statistics.mean(distances):.5f}  each",
            *(f"{distance:.5f}" for distance in distances),
            flush=True,
        )


if __name__ == "__main__":
    main()
