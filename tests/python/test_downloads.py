"""The build's downloads, from a local copy."""

import hashlib
import shutil
import subprocess

import pytest

from running import TESTS

ROOT = TESTS.parent
CALLS = {
    "gztar": ("library.tar.gz", "download(library library.tar.gz file:///nowhere/1.tar.gz {})"),
    "zip": ("library-1-py3-none-any.whl", "download_wheel(library library-1-py3-none-any.whl {})"),
}


def configure(source, folder, *options):
    command = ["cmake", "-S", source, "-B", folder / "build", f"-DSTREAMSAN_DOWNLOADS={folder}"]
    return subprocess.run([*command, *options], capture_output=True, text=True)


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize("kind", CALLS)
def test_a_copy_is_used_only_if_its_hash_is_right(kind, is_changed, tmp_path):
    name, call = CALLS[kind]
    (tmp_path / "content").mkdir()
    (tmp_path / "content/library.h").write_text("the header")
    archive = tmp_path / name
    shutil.move(shutil.make_archive(tmp_path / "made", kind, tmp_path / "content"), archive)
    digest = hashlib.sha256(archive.read_bytes() + b"x" * is_changed).hexdigest()
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.24)
        project(user NONE)
        include({ROOT}/cmake/downloads.cmake)
        {call.format(digest)}
        file(READ ${{library_SOURCE_DIR}}/library.h text)
        message(${{text}})
    """)
    done = configure(tmp_path, tmp_path)
    assert (done.returncode == 0) == ("the header" in done.stderr) == (not is_changed)
    assert not is_changed or digest in done.stdout + done.stderr


def test_the_build_refuses_a_wrong_copy_of_a_library_that_it_lacks(tmp_path):
    shutil.make_archive(tmp_path / "fmt-9.1.0", "gztar", ROOT / "cmake")
    options = ["-DSTREAMSAN_PYTHON=OFF", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"]
    done = configure(ROOT, tmp_path, *options)
    assert done.returncode != 0
    assert "does not match expected value" in done.stdout + done.stderr
