"""Guards leave a correct program as it is, also where that uses the rest of a guarded page."""

import subprocess
import sysconfig

import pytest

HALF_IN_FLIGHT = """
    import torch
    host = torch.zeros(1000, pin_memory=True)
    rest = host.numpy()[500:]
    host[:500].copy_(torch.ones(500, device="cuda"), non_blocking=True)
"""
LATE_MODULE = """
#include <Python.h>
static PyObject* send_bytes(PyObject* module, PyObject* address) {
  return PyLong_FromLong(write(1, PyLong_AsVoidPtr(address), 4));
}
static PyMethodDef methods[] = {{"send", send_bytes, METH_O}, {NULL}};
static PyModuleDef late = {PyModuleDef_HEAD_INIT, "late", NULL, -1, methods};
PyMODINIT_FUNC PyInit_late(void) { return PyModule_Create(&late); }
"""


def test_a_thread_that_blocks_all_signals(run):
    before = "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())"
    outcome = run(run.script(before, HALF_IN_FLIGHT, "rest[:] = 1\nprint(rest.sum())"))
    assert (outcome.status, outcome.stdout) == (0, "500.0\n")


@pytest.mark.parametrize(("offset", "status"), [(0, 0), (-4, 66)])
def test_libc_through_ctypes(offset, status, run):
    before = "import ctypes, os\nread = ctypes.CDLL('libc.so.6').read"
    after = f"""
        address = ctypes.c_void_p(rest.ctypes.data + {offset})
        print(read(os.open("/dev/zero", os.O_RDONLY), address, 4))
    """
    outcome = run(run.script(before, HALF_IN_FLIGHT, after))
    assert (outcome.status, outcome.stdout) == (status, "4\n")


def test_a_library_that_is_imported_under_a_guard(run, tmp_path):
    (tmp_path / "late.c").write_text(LATE_MODULE)
    headers = f"-I{sysconfig.get_path('include')}"
    command = ["gcc", headers, "-shared", "-fPIC", "late.c", "-o", "late.so"]
    subprocess.run(command, cwd=tmp_path, check=True)
    outcome = run(run.script(HALF_IN_FLIGHT, "import late\nprint(late.send(rest.ctypes.data))"))
    assert (outcome.status, outcome.stdout) == (0, "\0\0\0\0" + "4\n")


def test_without_guards_an_exposed_buffer_is_unchecked(run):
    program = run.script("from numpy import from_dlpack", HALF_IN_FLIGHT, "from_dlpack(host).sum()")
    assert run(program).status == 66
    outcome = run("--no-guards", program)
    causes = {gap["cause"] for gap in outcome.report["coverage"]["unchecked"]}
    assert (outcome.status, causes) == (0, {"unguarded-pinned-memory"})
