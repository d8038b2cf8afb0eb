"""Run these with plain pytest. Those that launch kernels skip without a GPU."""

import os
import tempfile

import pytest
import torch

os.environ["STREAMSAN_FUSER_CACHE_DIR"] = (_cache := tempfile.TemporaryDirectory()).name


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setenv("STREAMSAN_FUSER_DISABLE_FALLBACK", "1")
