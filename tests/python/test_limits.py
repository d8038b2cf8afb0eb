"""Small recordings that describe far more than fits in memory."""

import ctypes
import ctypes.util
import resource
import struct
import subprocess

import pytest

from running import STREAMSAN
from streamsan.cli import progress


def number(value):
    return bytes([value & 0x7F | 0x80]) + number(value >> 7) if value >= 0x80 else bytes([value])


def record(tag, *fields):
    payload = b"".join(number(len(f)) + f if isinstance(f, bytes) else number(f) for f in fields)
    return number(tag) + number(len(payload)) + payload


def block(raw):
    zstd, stored = (
        ctypes.CDLL(ctypes.util.find_library("zstd")),
        ctypes.create_string_buffer(len(raw) + 999),
    )
    size = zstd.ZSTD_compress(
        stored, ctypes.c_size_t(len(stored)), raw, ctypes.c_size_t(len(raw)), 1
    )
    return (
        struct.pack("<3I", size, len(raw), (size * 0x9E3779B1 % 2**32) ^ len(raw) ^ 0x5354524D)
        + stored[:size]
    )


BOMBS = {
    "more than 4096 streams": lambda: block(b"".join(record(3, i) for i in range(1, 99999))),
    "a stack's text passes": lambda: block(
        record(0, b"f" * 10**6, b"step", 1, 0, b"") + record(1, 9999, *[1] * 9999)
    ),
    "not enough memory": lambda: block(record(2, b"n" * 10**7)) * 2000,
}


@pytest.mark.parametrize("message", BOMBS)
def test_they_are_refused_under_a_memory_cap(message, tmp_path):
    (tmp_path / "bomb.rec").write_bytes(b"STRMSAN\n\1\0\0\0" + BOMBS[message]())
    done = subprocess.run(
        [*STREAMSAN, "check", tmp_path / "bomb.rec"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 29, 1 << 29)),
    )
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_progress_appears_only_on_a_long_check(tmp_path, monkeypatch, capsys):
    (tmp_path / "a.rec").write_bytes(bytes(200))
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    with progress.Progress("checking", [tmp_path / "a.rec"]) as show:
        for clock[0], bytes_read in (0.5, 20), (2, 50), (3, 60), (13, 150):
            show(bytes_read)
    assert capsys.readouterr().err == "streamsan: checking: 25%\nstreamsan: checking: 75%\n"
