"""The host's accesses to pinned memory that no op describes, with no option given."""

import contextlib
import ctypes
import faulthandler
import io
import os
import pickle
import socket
import threading

import numpy as np
import pytest
import safetensors.torch
import torch
from watching import rand, runtime, sources, unchecked, verdicts, watched

PAGE = 1024  # float32 values
HOST_RACE = "race missing-host-sync"


def download(size=PAGE):
    return torch.ones(size, device="cuda").to("cpu", non_blocking=True)


def certain(report):
    return [verdict for verdict in verdicts(report) if verdict.startswith("race")]


READERS = {
    "save": lambda host, path: torch.save({"w": host}, path),
    "save_to_memory": lambda host, path: torch.save(host, io.BytesIO()),
    "legacy_save": lambda host, path: torch.save(host, path, _use_new_zipfile_serialization=False),
    "pickle": lambda host, path: pickle.dumps(host),
    "safetensors": lambda host, path: safetensors.torch.save_file({"w": host}, path),
    "dlpack": lambda host, path: np.from_dlpack(host).sum(),
    "asarray": lambda host, path: np.asarray(host).sum(),
    "tofile": lambda host, path: host.numpy().tofile(path),
    "apply": lambda host, path: host.apply_(abs),
    "resize": lambda host, path: host.resize_(1 << 20),
    "write": lambda host, path: path.write_bytes(host.numpy()),
}


@pytest.mark.parametrize("size", [3, 64 * PAGE + 5])
@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
def test_a_download_is_read(read, waits, size, tmp_path):
    with watched() as report:
        host = download(size)
        if waits:
            torch.cuda.synchronize()
        read(host, tmp_path / "saved")
    assert certain(report) == ([] if waits else [HOST_RACE])
    assert unchecked(report) == []


@pytest.mark.parametrize("waits", [False, True])
def test_an_old_view_overwrites_a_slice_that_is_being_uploaded(waits):
    with watched() as report:
        staging = torch.zeros(100, pin_memory=True)
        view = staging.numpy()
        for step in range(3):
            view[:7] = step
            staging[:7].to("cuda", non_blocking=True)
            assert view[0] == step
            if waits:
                torch.cuda.synchronize()
    assert verdicts(report) == ([] if waits else [HOST_RACE])


@pytest.mark.parametrize("is_older", [False, True])
def test_a_small_buffer_of_the_drivers_own_is_guarded(is_older):
    addresses, x = [ctypes.c_void_p() for _ in range(3)], rand(100)
    with contextlib.nullcontext() if is_older else watched():
        for address in addresses:
            assert runtime("cudaHostAlloc", ctypes.byref(address), 400, 0) == 0
        arrays = [(ctypes.c_float * 100).from_address(each.value) for each in addresses]
        with watched() as report:
            host = torch.frombuffer(arrays[1], dtype=torch.float32)
            assert runtime("cudaMemcpyAsync", host.data_ptr(), x.data_ptr(), 400, 2, None) == 0
            arrays[1][50] = 1
    assert verdicts(report) == [HOST_RACE]


OPS_WITH_HOST_ARGUMENTS = {
    "tensor_split": lambda host: rand(9).tensor_split(host),
    "pack": lambda host: torch.nn.utils.rnn.pack_padded_sequence(rand(3, 4, 2), host),
}


@pytest.mark.parametrize("op", OPS_WITH_HOST_ARGUMENTS.values(), ids=OPS_WITH_HOST_ARGUMENTS)
def test_an_op_on_the_device_reads_an_argument_on_the_host(op):
    with watched() as report:
        host = torch.full([4], 3, pin_memory=True)
        op(host.copy_(torch.full([4], 3, device="cuda"), non_blocking=True))
    assert verdicts(report) == [HOST_RACE]


def test_memory_that_the_program_allocates_itself_is_guarded():
    address, x = ctypes.c_void_p(), rand(100)
    with watched() as report:
        assert runtime("cudaHostAlloc", ctypes.byref(address), 400, 0) == 0
        assert runtime("cudaMemcpyAsync", address, x.data_ptr(), 400, 2, None) == 0
        ctypes.string_at(address, 400)
    assert verdicts(report) == [HOST_RACE]


def test_a_neighbour_on_the_same_page_is_no_race_and_is_counted():
    with watched() as report:
        staging = torch.zeros(100, pin_memory=True)
        view = staging.numpy()
        staging[:50].to("cuda", non_blocking=True)
        view[50:] = 1
    assert (verdicts(report), unchecked(report)) == ([], ["unguarded-pinned-memory"])
    assert report.coverage["pinned_buffers_exported"] == 1


def test_system_calls_work_on_guarded_pages(tmp_path):
    (tmp_path / "input").write_bytes(np.ones(50, np.float32))
    with watched() as report, open(tmp_path / "input", "rb", buffering=0) as file:
        host = torch.zeros(100, pin_memory=True)
        view = host.numpy()
        host[:50].copy_(rand(50), non_blocking=True)
        assert file.readinto(view[50:]) == 200
        host[:50].copy_(rand(50), non_blocking=True)
        with open(tmp_path / "output", "wb") as output:
            assert os.writev(output.fileno(), [view[50:75], view[75:]]) == 200
    assert (tmp_path / "output").read_bytes() == (tmp_path / "input").read_bytes()
    assert verdicts(report) == []


def test_a_system_call_that_is_under_way_keeps_its_page_open():
    sender, receiver = socket.socketpair()
    with watched() as report, sender, receiver:
        host = torch.zeros(100, pin_memory=True)
        view = host.numpy()
        reader = threading.Thread(target=receiver.recv_into, args=[view[50:]])
        reader.start()
        reader.join(0.2)
        host[:50].copy_(rand(50), non_blocking=True)
        sender.sendall(np.ones(50, np.float32))
        reader.join()
        assert view[50:].sum() == 50
    assert verdicts(report) == []


def test_a_fault_handler_can_be_installed_under_a_guard():
    was_enabled = faulthandler.is_enabled()
    faulthandler.disable()
    with watched() as report:
        view = np.from_dlpack(download())
        faulthandler.enable(2)
        view.sum()
    if not was_enabled:
        faulthandler.disable()
    assert verdicts(report) == [HOST_RACE]


def test_a_replays_upload_is_guarded():
    x, graph = rand(), torch.cuda.CUDAGraph()
    with watched() as report:
        staging = torch.zeros(1024, pin_memory=True)
        view = staging.numpy()
        with torch.cuda.graph(graph):
            x.copy_(staging, non_blocking=True)
        view[:] = 1
        graph.replay()
        view[:] = 2
    assert [sources(race) for race in report.races] == [["graph.replay()", "view[:] = 2"]]


def test_memory_that_the_program_pinned_itself_is_guarded():
    array = np.zeros(8 * PAGE, np.float32)
    with watched() as report:
        assert runtime("cudaHostRegister", array.ctypes.data, array.nbytes, 0) == 0
        torch.from_numpy(array).to("cuda", non_blocking=True)
        array[:] = 1
        torch.cuda.synchronize()
        assert runtime("cudaHostUnregister", array.ctypes.data) == 0
    assert verdicts(report) == [HOST_RACE]


@pytest.mark.parametrize("is_told", [False, True])
def test_the_allocator_holds_a_block_back_only_for_the_copies_it_is_told_of(is_told):
    size = 100 * PAGE
    target = rand(size // 2)
    with watched() as report:
        staging = torch.ones(size, pin_memory=True)
        half = staging[size // 2 :] if is_told else torch.from_numpy(staging.numpy()[size // 2 :])
        target.copy_(half, non_blocking=True)
        del half, staging
        newcomers = [torch.empty(size, pin_memory=True) for _ in range(20)]
        for newcomer in newcomers:
            newcomer.fill_(7)
    assert verdicts(report) == ([] if is_told else ["race memory-reuse"])
