"""Programs without Python. They are built as usual, with debug information."""

import subprocess
import sys
from pathlib import Path

import pytest

from building import NATIVE, build
from running import TESTS

PROGRAMS = sorted(path.name for path in NATIVE.iterdir() if "// conflict" in path.read_text())


@pytest.mark.parametrize("name", PROGRAMS)
def test_verdicts(name, run):
    if "libtorch" in name and "--virtual" in run.flags:
        pytest.skip("the virtual GPU has PyTorch's ops only under Python")
    source = NATIVE / name
    program = build(name, run.folder, *(["streamsan"] if name.startswith("declared") else []))
    marked = [
        n for n, line in enumerate(source.read_text().splitlines(), 1) if "// conflict" in line
    ]

    fixed = run("--", program, "fixed")
    assert (fixed.status, fixed.report["findings"]) == (0, []), fixed.stderr
    assert fixed.report["coverage"]["launches"] >= 2

    racy = run("--", program, "bug")
    print(racy.stderr)
    (race,) = racy.report["findings"]
    sites = [next(f for f in access["stack"] if not f["internal"]) for access in race["accesses"]]
    assert [(Path(site["file"]).name, site["line"]) for site in sites] == [
        (name, n) for n in marked
    ]
    is_guessed = name == "kernel_after_kernel.cu" and "--virtual" not in run.flags
    assert race["certainty"] == ("possible" if is_guessed else "certain")


def test_language_features(run):
    outcome = run("--", build("language_features.cu", run.folder))
    *features, printed = outcome.stdout.splitlines()
    assert [line for line in features if not line.endswith(" right")] == [], outcome.stderr
    assert (len(features), printed, outcome.status) == (9, "printf 7 2.5", 0)


def test_sync_modes(gpu):
    program = build("libtorch_sync_mode.cpp", gpu.folder, "streamsan_torch", "streamsan")
    done = subprocess.run([program], capture_output=True, text=True, check=True)
    results = dict(line.split(": ", 1) for line in done.stdout.splitlines())
    assert [name for name, result in results.items() if result == "passed"] == [
        "add",
        "explicit",
        "other thread",
    ]
    assert (
        "synchronizing CUDA operation: aten::nonzero at libtorch_sync_mode.cpp"
        in results["nonzero"]
    )
    assert "synchronizing CUDA operation: aten::masked_" in results["backward"]
    assert "warning: called a synchronizing CUDA operation: aten::_to_copy" in done.stderr


def test_stream_ops(gpu):
    saved = gpu.folder / "relay.pt"
    save = f"import torch, test_stream_ops as t; torch.jit.script(t.relay).save({str(saved)!r})"
    subprocess.run([sys.executable, "-c", save], cwd=TESTS / "scenarios", check=True)
    program = build("libtorch_stream_ops.cpp", gpu.folder, "streamsan_ops")
    fixed, racy = gpu("--", program, saved, "fixed"), gpu("--", program, saved, "bug")
    assert (fixed.stdout, fixed.report["findings"]) == ("1 1024\n", [])
    assert [access["op"] for access in racy.races[0]["accesses"]] == ["aten::mul", "aten::sum"]


def test_fusion(gpu):
    script = gpu.script("""
    import torch
    @torch.jit.script
    def activation(x, y):
        return torch.sigmoid(x * y + 1) * torch.tanh(x)
    activation.save("activation.pt")
    """)
    subprocess.run([sys.executable, script], cwd=gpu.folder, check=True)
    program = build("libtorch_fusion.cpp", gpu.folder, "streamsan_fusion", "streamsan")
    outcome = gpu("--", program, "activation.pt")
    assert (outcome.stdout, outcome.report["findings"]) == ("1 1 1\n1\n1 3\n", [])
