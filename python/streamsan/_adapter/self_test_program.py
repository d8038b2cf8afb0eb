"""What the self-test checks: each function has one race, which only a working adapter can see."""

import torch


def missing_wait(side: torch.cuda.Stream) -> None:
    values = torch.zeros(64, device="cuda")  # allocates
    with torch.cuda.stream(side):
        values.sum()  # reads
    torch.cuda.synchronize()


def memory_reuse(side: torch.cuda.Stream) -> None:
    values = torch.zeros(1 << 12, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        values.mul_(2)  # writes before the free
    del values  # frees
    torch.ones(1 << 12, device="cuda")
    torch.cuda.synchronize()


def pinned_buffer() -> None:
    buffer = torch.zeros(64, pin_memory=True)
    buffer.to("cuda", non_blocking=True)  # uploads
    buffer.add_(1)
    torch.cuda.synchronize()


if __name__ == "__main__":
    stream = torch.cuda.Stream()
    missing_wait(stream)
    memory_reuse(stream)
    pinned_buffer()
