import concurrent.futures
import itertools

import pytest
import torch
from tracing import group_of

from streamsan import fusion

lengths = itertools.count(1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMSAN_FUSER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compile_for():
    """Compiles a new kernel. GPUs newer than NVRTC share its file, but not its copy in memory."""
    length = next(lengths)

    def chain(ops, x):
        for _ in range(length):
            x = ops.erf(ops.neg(x))
        return x

    def compile_for(architecture):
        before = fusion.counters()
        group_of(chain, 1).explain(torch.ones(8), architecture=900 + architecture, compile=True)
        return tuple(fusion.counters()[key] - before[key] for key in ("compilations", "disk_hits"))

    return compile_for


def test_memory_and_then_disk(folder, compile_for):
    assert [compile_for(0), compile_for(0), compile_for(1)] == [(1, 0), (0, 0), (0, 1)]
    assert len(list(folder.iterdir())) == 1


def test_damage_is_only_a_miss(folder, compile_for):
    compile_for(0)
    (file,) = folder.iterdir()
    intact = file.read_bytes()
    for index, damaged in enumerate([b"", intact[:-9], intact[:-9] + b"x" * 9, intact[1:]], 1):
        file.write_bytes(damaged)
        assert compile_for(index) == (1, 0)
        assert file.read_bytes() == intact


def test_a_folder_that_cannot_be_written_is_only_a_miss(folder, compile_for):
    folder.write_text("a file is in the way")
    assert [compile_for(0), compile_for(1)] == [(1, 0), (1, 0)]


def test_threads_compile_a_key_once_and_may_write_one_file_together(folder, compile_for):
    before = fusion.counters()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(compile_for, [0, 1] * 4))
    assert sum(fusion.counters()[key] - before[key] for key in ("compilations", "disk_hits")) == 2
    assert compile_for(2) == (0, 1)
    assert len(list(folder.iterdir())) == 1
