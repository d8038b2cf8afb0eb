import re
import subprocess

import pytest

from building import NATIVE, cuda_headers
from running import streamsan

STEP = """\
import threading, torch, streamsan
def step(device):
    x = torch.ones(4, 3, device=device, requires_grad=True)
    with torch.profiler.record_function("mine"):
        values, _ = torch.cat([x, x * 2]).max(dim=1)
    torch.nn.functional.linear(x, x).add_(values[:4]).sum().backward()
"""


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    library = tmp_path_factory.mktemp("nvtx") / "logger.so"
    command = ["g++", "-shared", "-fPIC", cuda_headers(), NATIVE / "nvtx_logger.cpp", "-o", library]
    subprocess.run(command, check=True)
    return {"NVTX_INJECTION64_PATH": str(library)}


def calls(output, kind="push"):
    return re.findall(rf"^nvtx (\d+) {kind} (.*)$", output, re.MULTILINE)


def renumbered(output):
    """The ranges, with op ids and sequence numbers counted from the first."""
    texts = [text for _, text in calls(output)]
    first = {
        key: min(map(int, re.findall(f"{key} = (\\d+)", str(texts)))) for key in ("seq", "op_id")
    }

    def shift(match):
        return f"{match[1]}{int(match[2]) - first['seq' if 'seq' in match[1] else 'op_id']}"

    return [re.sub(r"(seq = |op_id = |\((?!0,-1))(\d+)", shift, text) for text in texts]


def test_the_text_is_that_of_emit_nvtx(run, tool):
    program = """
    step("cuda")
    for shapes in (False, True):
        emit_nvtx = torch.autograd.profiler.emit_nvtx(record_shapes=shapes)
        for manager in emit_nvtx, streamsan.annotate(shapes=shapes):
            with manager:
                step("cuda")
            print("===", flush=True)
    """
    theirs, ours, theirs_with_shapes, ours_with_shapes, _ = run(
        run.script(STEP, program), **tool
    ).stdout.split("===")
    assert renumbered(ours) == renumbered(theirs)
    assert len(calls(ours)) == len(calls(ours, "pop")) > 30

    def without_producers(output):
        return [text.partition(", input_op_ids")[0] for text in renumbered(output)]

    def forward(output):
        return renumbered(output.partition("push autograd::engine")[0])

    assert without_producers(ours_with_shapes) == without_producers(theirs_with_shapes)
    # Later, emit_nvtx names stale producers.
    cat = next(text for text in forward(ours_with_shapes) if text.startswith("aten::cat"))
    assert "sizes = [[4, 3], [4, 3], []], input_op_ids = [(0,0), (4,0), (0,-1)]" in cat
    assert cat in forward(theirs_with_shapes)


def test_producers_threads_scopes_and_names(virtual, tool):
    program = """
    from streamsan import _torch
    streamsan.name(torch.cuda.Stream(), "early")
    with streamsan.annotate(shapes=True):
        streamsan.name(torch.cuda.Stream(), "late")
        for _ in range(1000):
            torch.ones(2)
            torch.ones(2).data.neg()  # no op makes this one
        print("kept", _torch.producers_kept())
        torch.ones(6).split(2)[2].exp()
        torch.utils.swap_tensors(torch.ones(2), torch.ones(3))
        thread = threading.Thread(target=torch.zeros(2).cos)
        thread.start(), thread.join()
    torch.ones(2).tan()
    print("===", flush=True)
    with streamsan.annotate(scopes=["user", "backward"]):
        step("cuda")
    """
    outcome = virtual(virtual.script(STEP, program), **tool)
    first, second = outcome.stdout.split("===")
    ranges = {text.partition(",")[0]: (thread, text) for thread, text in calls(first)}
    assert outcome.status == 0
    assert [name for _, name in calls(first, "name")] == ["early", "late"]
    assert {text.endswith("[(0,-1)]") for _, text in calls(first) if "::neg" in text} == {True}
    assert int(re.search(r"kept (\d+)", first)[1]) <= 256
    split = re.search(r"op_id = (\d+)", ranges["aten::split"][1])[1]
    assert ranges["aten::exp"][1].endswith(f"[({split},2)]")
    assert ranges["aten::cos"][0] != ranges["aten::exp"][0]
    assert "aten::tan" not in ranges
    assert "push mine" in second
    assert "push MulBackward0" in second
    assert "aten::" not in second


def test_the_flag_alone_needs_no_cupti(virtual, tool):
    program = """
    step("cpu")
    import os
    print(os.environ["CUDA_INJECTION64_PATH"], streamsan._native.session_is_active())
    """
    script = virtual.script(STEP, program)
    outcome = streamsan("run", "--nvtx-shapes", script, CUDA_INJECTION64_PATH="nsight.so", **tool)
    assert outcome.status == 0
    assert "push aten::cat, seq" in outcome.stdout
    assert "nsight.so False" in outcome.stdout
    assert "checks nothing" in outcome.stderr
