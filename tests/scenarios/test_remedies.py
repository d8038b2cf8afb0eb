"""The corpus's bugs, with each suggestion carried out at the line that it names."""

import ast
import inspect
import sys
from pathlib import Path

import pytest
import torch
from watching import rand, sources, watched

import streamsan

# TorchScript cannot call the remedy, and the others need more than PyTorch or --guard-host.
LEFT_OUT = ("script_", "cupy_", "nccl_", "host_numpy_old", "compile_")
BUGS = [
    path
    for path in sorted(Path(__file__).parents[1].glob("corpus/races/*.py"))
    if not path.name.startswith(LEFT_OUT)
]


@pytest.fixture
def streams(monkeypatch):
    """The streams that a program makes, by the names that they are given here."""
    made, original = {}, torch.cuda.Stream.__new__

    def make(kind, *arguments, **named):
        stream = original(kind, *arguments, **named)
        if "stream_id" not in named:
            place = inspect.getframeinfo(sys._getframe(1)).positions
            name = f"made at {place.lineno}.{place.col_offset}"
            made[name] = streamsan.name(stream, name)
        return stream

    monkeypatch.setattr(torch.cuda.Stream, "__new__", make)
    monkeypatch.setattr(torch.cuda.graph, "default_capture_stream", None)
    made["default"] = torch.cuda.default_stream()
    return made


def carry_out(remedy, frame, streams):
    target = streams[remedy["stream"]]
    if remedy["action"] == "record_stream":
        for value in list(frame.f_locals.values()):
            if isinstance(value, torch.Tensor) and value.is_cuda:
                value.record_stream(target)
    elif remedy["waiter"] == "host":
        target.synchronize()
    else:
        streams[remedy["waiter"]].wait_stream(target)


class Insertion(ast.NodeTransformer):
    """Puts `apply_remedy()` before the statement on a line, and moves no line."""

    def __init__(self, line):
        self.line = line

    def visit(self, node):
        if isinstance(node, ast.stmt) and node.lineno == self.line:
            call = ast.Expr(ast.Call(ast.Name("apply_remedy", ast.Load()), [], []))
            return [ast.fix_missing_locations(ast.copy_location(call, node)), node]
        return self.generic_visit(node)


def races_in(path, streams, remedy=None):
    tree = ast.parse(path.read_text())
    if remedy:
        tree = Insertion(remedy["before"]["line"]).visit(tree)
    program = {"__name__": path.stem, "apply_remedy": lambda: None}
    with watched() as report:
        exec(compile(tree, str(path), "exec"), program)
        program["run"](True)
        torch.cuda.synchronize()
        program["apply_remedy"] = lambda: carry_out(remedy, sys._getframe(1), streams)
        program["run"](False)
    return [finding for finding in report.findings if finding["kind"] == "race"]


@pytest.mark.parametrize("path", BUGS, ids=lambda path: path.stem)
def test_one_bug_is_one_finding_and_each_suggestion_ends_it(path, streams):
    (race,) = races_in(path, streams)
    assert race["remedies"]
    for remedy in race["remedies"]:
        assert races_in(path, streams, remedy) == [], remedy


def test_races_that_one_wait_ends_are_grouped_and_others_are_not(side):
    with watched() as report:
        x, y = rand(), rand()
        with torch.cuda.stream(side):
            x.add_(1)
            y.add_(2)
        z = rand()
        with torch.cuda.stream(side):
            z.add_(3)
    first, second = report.findings
    assert [sources(race)[1] for race in (first, *first["related"], second)] == [
        "x.add_(1)",
        "y.add_(2)",
        "z.add_(3)",
    ]
    assert "the same wait ends: write at" in str(report)


def test_no_wait_is_suggested_where_it_would_come_too_early(side):
    def double_on_the_side(x):
        with torch.cuda.stream(side):
            return x * 2

    x = rand()
    with watched() as report:
        double_on_the_side(x).sum()
    (race,) = report.races
    assert race["remedies"] == []
    assert "a wait before that line comes too early" in race["fix"]
