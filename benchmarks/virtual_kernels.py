"""Triton kernels on the virtual GPU, beside Triton's own interpreter on CPU tensors.

python benchmarks/virtual_kernels.py
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import timeit


def measure(device: str) -> dict[str, float]:
    import torch
    import triton_kernels as kernels

    cases = {name: getattr(kernels, name) for name in ("add", "softmax", "layer_norm")}
    for name in ("matmul", "attention"):
        for dtype in (torch.float16, torch.float32):
            cases[f"{name}, {dtype}"] = functools.partial(getattr(kernels, name), dtype=dtype)
    seconds = {}
    for name, case in cases.items():
        call, expected = case(device)
        torch.testing.assert_close(call(), expected, atol=1e-2, rtol=1e-2)
        rounds = 15 if device == "cuda" else 3
        seconds[name] = statistics.median(timeit.repeat(call, number=1, repeat=rounds))
    return seconds


def main() -> None:
    def child(*arguments: str, **variables: str) -> dict[str, float]:
        command = [sys.executable, *arguments]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    ours = child("-m", "streamsan", "run", "--virtual", __file__, "cuda")
    theirs = child(__file__, "cpu", TRITON_INTERPRET="1")
    for name in ours:
        times = f"ours {ours[name] * 1e3:7.1f} ms  interpreter {theirs[name] * 1e3:7.1f} ms"
        print(f"{name:26} {times}  {theirs[name] / ours[name]:5.1f} times as fast")


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]))) if sys.argv[1:] else main()
