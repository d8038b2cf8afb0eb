"""Prints which of the driver's memory calls wait for a busy stream. Needs a GPU and CuPy."""

import time
from collections.abc import Callable

import torch
from cupy.cuda import runtime


def blocks(call: Callable[[], object]) -> bool:
    torch.cuda.synchronize()
    torch.cuda._sleep(60_000_000)
    start = time.perf_counter()
    call()
    return time.perf_counter() - start > 0.02


def upload_blocks(size: int) -> bool:
    host, device = torch.ones(size, dtype=torch.uint8), torch.empty(size, dtype=torch.uint8).cuda()
    return all(blocks(lambda: device.copy_(host, non_blocking=True)) for _ in range(2))


def largest_staged_upload() -> int:
    low, high = 1, 1 << 25
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if upload_blocks(middle) else (middle, high)
    return low


def main() -> None:
    print("largest pageable upload that does not block:", largest_staged_upload())
    host = torch.ones(1 << 20)
    device, pinned = runtime.malloc(1 << 20), runtime.hostAlloc(1 << 20, 0)
    calls = {
        "cudaMalloc": lambda: runtime.malloc(1 << 26),
        "cudaHostAlloc": lambda: runtime.hostAlloc(1 << 20, 0),
        "cudaHostRegister": lambda: runtime.hostRegister(host.data_ptr(), host.nbytes, 0),
        "cudaHostUnregister": lambda: runtime.hostUnregister(host.data_ptr()),
        "cudaMemset": lambda: runtime.memset(device, 0, 16),
        "cudaMemcpy, 16 pageable bytes up": lambda: runtime.memcpy(device, host.data_ptr(), 16, 1),
        "cudaFree": lambda: runtime.free(device),
        "cudaFreeHost": lambda: runtime.freeHost(pinned),
    }
    for name, call in calls.items():
        print(f"{name}: {'blocks' if blocks(call) else 'does not block'}")


if __name__ == "__main__":
    main()
