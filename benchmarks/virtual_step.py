"""A training step on the virtual GPU beside the same step on the CPU, in alternating processes.

The CPU's step is never compiled.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

ROUNDS = 3


def step_times(device: str) -> dict[str, float]:
    import torch
    import torchvision
    from transformers import GPT2Config, GPT2LMHeadModel

    def seconds(model: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> float:
        optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
        times = []
        for _ in range(7):
            start = time.perf_counter()
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()
            times.append(time.perf_counter() - start)
        return statistics.median(times[2:])

    gpt2 = GPT2LMHeadModel(GPT2Config(vocab_size=4096, n_embd=256, n_layer=4, n_head=4)).to(device)
    tokens = torch.randint(4096, (8, 128), device=device)
    resnet = torchvision.models.resnet18().to(device)
    images = torch.randn(16, 3, 64, 64, device=device)
    compiled = torch.compile(gpt2) if device == "cuda" else gpt2
    return {
        "gpt2 (4 layers)": seconds(gpt2, lambda: gpt2(tokens, labels=tokens).loss),
        "gpt2, compiled": seconds(gpt2, lambda: compiled(tokens, labels=tokens).loss),
        "resnet18": seconds(resnet, lambda: resnet(images).square().mean()),
    }


def in_process(device: str, *prefix: str) -> dict[str, float]:
    command = [sys.executable, *prefix, __file__, device]
    return dict(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


def main() -> None:
    virtual = ("-m", "streamsan", "run", "--virtual")
    rounds = [(in_process("cpu"), in_process("cuda", *virtual)) for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        cpu, ours = (statistics.median(pair[side][name] for pair in rounds) for side in (0, 1))
        print(f"{name:<16} CPU {cpu * 1e3:6.1f} ms  virtual GPU {ours / cpu:.2f}x")


if __name__ == "__main__":
    print(json.dumps(step_times(sys.argv[1]))) if sys.argv[1:] else main()
