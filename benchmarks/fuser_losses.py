"""How far the losses of Inductor and the fuser stray from eager's, over several seeds. Needs a GPU.

Training magnifies any rounding, so one seed says little. Eager itself differs from run to run,
and its second run shows by how much.
"""

import argparse
import functools
import os
import statistics

import fuser_models
import torch
from fuser_training import COMPARED, mean_distance

STEPS = 51
CONTENDERS: dict[str, fuser_models.Compile] = {
    "eager": lambda model: model,
    "inductor": functools.partial(torch.compile, backend="inductor"),
    "streamsan": functools.partial(torch.compile, backend="streamsan"),
}


def losses(workload: str, contender: str, seed: int) -> list[float]:
    step = fuser_models.make_step(workload, CONTENDERS[contender], seed=seed)
    return [step() for _ in range(STEPS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*COMPARED, "resnet"])
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    os.environ["STREAMSAN_FUSER_DISABLE_FALLBACK"] = "1"
    references = [losses(options.workload, "eager", seed) for seed in range(options.seeds)]
    for contender in CONTENDERS:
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
