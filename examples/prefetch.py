"""Trains an autoencoder while a second stream uploads the next batch.

The loop waits for each upload, and still races: a batch is freed while the GPU has yet to train on
it, and a later upload is given the same memory. `--fixed` adds the one line that prevents it.
"""

import sys
from collections.abc import Iterable, Iterator

import torch
from torch import nn

import streamsan


def prefetch(host_batches: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
    loader = streamsan.name(torch.cuda.Stream(), "loader")
    ready = None
    for host_batch in host_batches:
        with torch.cuda.stream(loader):
            batch = host_batch.to("cuda", non_blocking=True)
        if ready is not None:
            yield ready
        torch.cuda.current_stream().wait_stream(loader)
        if "--fixed" in sys.argv:
            batch.record_stream(torch.cuda.current_stream())
        ready = batch
    yield batch


def main() -> None:
    images = torch.utils.data.DataLoader(torch.rand(256, 784), batch_size=32, pin_memory=True)
    model = nn.Sequential(nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 784)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in prefetch(images):
        loss = nn.functional.mse_loss(model(batch), batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
