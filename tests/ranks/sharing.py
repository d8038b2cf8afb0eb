"""Two processes use one tensor through CUDA IPC. The argument names how they take turns."""

import sys

import torch


def receive(pipe):
    assert pipe.poll(60)
    return pipe.recv()


def consumer(pipe, way):
    bucket, filled = receive(pipe)
    while receive(pipe):
        if way == "event":
            filled.wait()
        elif way == "event_sync":
            filled.synchronize()
        copy = bucket[:512].clone()
        pipe.send(None if way == "reader_not_awaited" else copy.sum().item())


def producer(pipe, way):
    bucket, filled = torch.zeros(1024, device="cuda"), torch.cuda.Event(interprocess=True)
    filled.record()
    pipe.send((bucket, filled))
    for step in range(3):
        (bucket[512:] if way == "other_half" else bucket).fill_(step)
        if way.startswith("event"):
            filled.record()
        elif way in ("sync", "reader_not_awaited"):
            torch.cuda.current_stream().synchronize()
        pipe.send(True)
        total = receive(pipe)
        assert way not in ("sync", "event", "event_sync") or total == 512 * step
    pipe.send(False)
    return bucket, filled


if __name__ == "__main__":
    context = torch.multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=consumer, args=(theirs, sys.argv[1]))
    child.start()
    shared = producer(ours, sys.argv[1])
    child.join()
    sys.exit(child.exitcode)
