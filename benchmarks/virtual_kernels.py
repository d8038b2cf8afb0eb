"""Triton kernels on the virtual GPU, beside Triton's own interpreter on CPU tensors.

python benchmarks/virtual_kernels.py
"""

import functools
import json
import os
import resource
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


def peak_megabytes() -> float:
    """Of a kernel that makes 2^28 accesses to the same 4 MiB, over one that makes 2^21."""
    import torch
    import triton_kernels as kernels

    x, peaks = torch.zeros(1 << 20, device="cuda"), []
    for rounds in (2, 256):
        kernels.rereading_kernel[(1024,)](x, rounds, 1024)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return peaks[1] - peaks[0]


def main() -> None:
    def child(*arguments: str, **variables: str) -> dict[str, float]:
        command = [sys.executable, *arguments]
        return json.loads(subprocess.check_output(command, env=os.environ | variables))

    ours = child("-m", "streamsan", "run", "--virtual", __file__, "cuda")
    theirs = child(__file__, "cpu", TRITON_INTERPRET="1")
    for name in ours:
        times = f"ours {ours[name] * 1e3:7.1f} ms  interpreter {theirs[name] * 1e3:7.1f} ms"
        print(f"{name:26} {times}  {theirs[name] / ours[name]:5.1f} times as fast")
    more = child("-m", "streamsan", "run", "--virtual", __file__, "memory")
    print(f"128 times the accesses to the same bytes take {more:.1f} MB more")


if __name__ == "__main__":
    if not sys.argv[1:]:
        main()
    else:
        print(json.dumps(peak_megabytes() if sys.argv[1] == "memory" else measure(sys.argv[1])))
