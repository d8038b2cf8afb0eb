"""Checksums of what eager CUDA gives for the seeded pointwise graphs, for machines without a GPU.

After changing the graphs, run `python tests/fusion/digests.py` on a GPU.
"""

import zlib
from pathlib import Path

import torch
from cases import pointwise_case
from test_planning import POINTWISE_SEEDS
from tracing import eager

H100 = Path(__file__).with_name("h100_digests.txt")


def digest_of(results):
    """All NaNs count as one."""
    text = [(result.dtype, result.tolist()) for result in results]
    return f"{zlib.crc32(repr(text).encode()):08x}"


def eager_digest(seed):
    function, inputs = pointwise_case(seed, "cuda")
    return digest_of(eager(function, *inputs))


if __name__ == "__main__":
    assert torch.cuda.is_available()
    H100.write_text("".join(f"{eager_digest(seed)}\n" for seed in POINTWISE_SEEDS))
