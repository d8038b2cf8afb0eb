"""Those that launch kernels need a GPU, or streamsan run --virtual."""

import os
import tempfile

import pytest
import torch

import streamsan.virtual

os.environ["STREAMSAN_FUSER_CACHE_DIR"] = (_cache := tempfile.TemporaryDirectory()).name


def pytest_runtest_setup(item):
    if item.get_closest_marker("kernels") and not torch.cuda.is_available():
        pytest.skip("needs a GPU, or streamsan run --virtual")
    if item.get_closest_marker("gpu") and streamsan.virtual.is_active():
        pytest.skip("needs a GPU")


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.setenv("STREAMSAN_FUSER_DISABLE_FALLBACK", "1")
