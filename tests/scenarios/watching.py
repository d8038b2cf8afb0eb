import contextlib
import ctypes

import torch

import streamsan
from streamsan._report import category_of


@contextlib.contextmanager
def watched():
    """Check a block that starts on an idle device."""
    torch.cuda.synchronize()
    with streamsan.check(raise_on_race=False) as report:
        yield report
    assert report.coverage["dropped_events"] == 0


def verdicts(report):
    return [f"{category_of(finding)} {finding['cause']}" for finding in report.findings]


def unchecked(report):
    return sorted({gap["cause"] for gap in report.coverage["unchecked"]})


def runtime(function, *arguments):
    """Call the CUDA runtime that PyTorch has loaded. Numbers are passed as whole words."""
    words = [ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments]
    return getattr(ctypes.CDLL(None), function)(*words)


def source(stack):
    """The text of the innermost line that is the test's own."""
    return next(frame["source"] for frame in stack if not frame["internal"])


def sources(finding):
    return [source(access["stack"]) for access in finding["accesses"]]


def rand(*sizes, **options):
    return torch.rand(*(sizes or [1024]), device="cuda", **options)
