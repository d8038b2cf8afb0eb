"""trl's activation offloading, with the compute on the `default` or on a `side` stream."""

import sys

import torch
from accelerate import PartialState
from trl.models.activation_offloading import OffloadActivations
from usages import small_llama

PartialState()
model, tokens = small_llama().cuda(), torch.randint(128, (1, 256)).cuda()
stream = {"default": torch.cuda.default_stream, "side": torch.cuda.Stream}[sys.argv[1]]()
offloading = OffloadActivations(use_streams=True)
with torch.cuda.stream(stream):
    for _ in range(2):
        with offloading:
            model(tokens, labels=tokens).loss.backward()
        model.zero_grad()
