"""The CUDA driver, for what PyTorch has no function for."""

import pytest
import torch

cu = pytest.importorskip("cuda.bindings.driver")


def ok(result):
    status, *values = result
    assert status == cu.CUresult.CUDA_SUCCESS
    return values[0] if len(values) == 1 else values


def handle(stream=None):
    return cu.CUstream((stream or torch.cuda.current_stream()).cuda_stream)


def context():
    return ok(cu.cuCtxGetCurrent())
