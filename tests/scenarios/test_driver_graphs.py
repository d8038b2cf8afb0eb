"""Graphs that are built or changed through the driver."""

import ctypes

import pytest
import torch
from driver import context, cu, handle, ok
from watching import rand, runtime, sources, unchecked, verdicts, watched

RACE = ["race missing-wait"]
RELAXED = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED


def capture(work, into=None):
    stream = torch.cuda.Stream()
    if into is None:
        ok(cu.cuStreamBeginCapture(handle(stream), RELAXED))
    else:
        ok(cu.cuStreamBeginCaptureToGraph(handle(stream), into, None, None, 0, RELAXED))
    with torch.cuda.stream(stream):
        work()
    return ok(cu.cuStreamEndCapture(handle(stream)))


def instantiate(graph):
    return ok(cu.cuGraphInstantiate(graph, 0))


def nodes_of(graph):
    return ok(cu.cuGraphGetNodes(graph, ok(cu.cuGraphGetNodes(graph))[1]))[0]


def copy_of(source, target):
    copy = cu.CUDA_MEMCPY3D()
    copy.srcMemoryType = copy.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
    copy.srcDevice, copy.dstDevice = source.data_ptr(), target.data_ptr()
    copy.WidthInBytes, copy.Height, copy.Depth = source.nbytes, 1, 1
    return copy


def written_by(executable, *tensors):
    """Whether a read of each tensor races with a replay."""
    answers = []
    for tensor in tensors:
        with watched() as report:
            ok(cu.cuGraphLaunch(executable, handle(torch.cuda.Stream())))
            tensor.sum()
        assert unchecked(report) == []
        answers.append(bool(report.races))
    return answers


@pytest.fixture(autouse=True)
def observed():
    rand().sum()
    with watched():
        yield


def test_the_bodies_of_a_conditional_node_run_one_at_a_time():
    x, y, z = rand(), rand(), rand()
    with watched() as report:
        graph = capture(y.zero_)
        parameters = cu.CUgraphNodeParams()
        parameters.type = cu.CUgraphNodeType.CU_GRAPH_NODE_TYPE_CONDITIONAL
        branch = parameters.conditional
        branch.handle = ok(cu.cuGraphConditionalHandleCreate(graph, context(), 1, 1))
        branch.type = cu.CUgraphConditionalNodeType.CU_GRAPH_COND_TYPE_IF
        branch.size, branch.ctx = 2, context()
        ok(cu.cuGraphAddNode(graph, None, None, 0, parameters))
        for body in branch.phGraph_out:
            capture(lambda: x.fill_(1), body)
        executable = instantiate(graph)
    assert verdicts(report) == []
    assert written_by(executable, x, y, z) == [True, True, False]


def test_two_captures_into_one_graph_are_not_ordered():
    x = rand()
    with watched() as report:
        instantiate(capture(lambda: x.mul_(2), into=capture(lambda: x.add_(1))))
    assert verdicts(report) == RACE


@pytest.mark.parametrize("has_edge", [False, True])
def test_a_graph_that_is_built_node_by_node(has_edge):
    x, y, z = rand(), rand(), rand()
    with watched() as report:
        graph = ok(cu.cuGraphCreate(0))
        first = ok(cu.cuGraphAddMemcpyNode(graph, None, 0, copy_of(x, y), context()))
        second = ok(cu.cuGraphAddMemcpyNode(graph, None, 0, copy_of(y, z), context()))
        if has_edge:
            ok(cu.cuGraphAddDependencies(graph, [first], [second], None, 1))
        executable = instantiate(graph)
    assert verdicts(report) == ([] if has_edge else RACE)
    assert written_by(executable, x, y, z) == [False, True, True]


def test_a_child_graph_and_a_clone_keep_their_ops():
    x, y = rand(), rand()
    child = capture(lambda: torch.mul(x, 2, out=y))
    graph = ok(cu.cuGraphCreate(0))
    ok(cu.cuGraphAddChildGraphNode(graph, None, 0, child))
    ok(cu.cuGraphDestroy(child))
    clone = ok(cu.cuGraphClone(graph))
    ok(cu.cuGraphDestroy(graph))
    assert written_by(instantiate(clone), x, y) == [False, True]


def test_a_graph_that_is_a_child_twice_races_with_itself():
    x = rand()
    with watched() as report:
        child, graph = capture(lambda: x.add_(1)), ok(cu.cuGraphCreate(0))
        for _ in range(2):
            ok(cu.cuGraphAddChildGraphNode(graph, None, 0, child))
        instantiate(graph)
    assert verdicts(report) == RACE
    assert "edge" in report.findings[0]["fix"]


def test_a_node_is_changed_in_the_graph_or_in_one_executable():
    x, first, second, third = rand(), rand(), rand(), rand()
    graph = capture(lambda: first.copy_(x))
    (node,), kept, changed = nodes_of(graph), instantiate(graph), instantiate(graph)
    ok(cu.cuGraphExecMemcpyNodeSetParams(changed, node, copy_of(x, second), context()))
    ok(cu.cuGraphMemcpyNodeSetParams(node, copy_of(x, third)))
    assert written_by(kept, first, second, third) == [True, False, False]
    assert written_by(changed, first, second, third) == [False, True, False]
    assert written_by(instantiate(graph), first, second, third) == [False, False, True]


def test_a_node_is_disabled_and_enabled():
    x, y = rand(), rand()
    graph = capture(lambda: (x.add_(1), y.add_(1)))
    executable, node = instantiate(graph), nodes_of(graph)[0]
    ok(cu.cuGraphNodeSetEnabled(executable, node, 0))
    assert written_by(executable, x, y) == [False, True]
    ok(cu.cuGraphNodeSetEnabled(executable, node, 1))
    assert written_by(executable, x, y) == [True, True]


def test_an_executable_is_updated_from_another_capture():
    x, y = rand(), rand()
    executable = instantiate(capture(lambda: x.add_(1)))
    ok(cu.cuGraphExecUpdate(executable, capture(lambda: y.add_(1))))
    assert written_by(executable, x, y) == [False, True]


@pytest.mark.gpu
def test_a_change_that_is_not_followed_is_counted():
    x, y = rand(), rand()
    graph = ok(cu.cuGraphCreate(0))
    node = ok(cu.cuGraphAddChildGraphNode(graph, None, 0, capture(lambda: x.add_(1))))
    executable = instantiate(graph)
    with watched() as report:
        ok(cu.cuGraphExecChildGraphNodeSetParams(executable, node, capture(lambda: y.add_(1))))
        ok(cu.cuGraphLaunch(executable, handle(torch.cuda.Stream())))
        x.sum()
    assert (verdicts(report), unchecked(report)) == ([], ["changed-graph", "unknown-launch"])


@pytest.mark.parametrize("is_same", [False, True])
def test_only_the_launches_of_one_executable_run_in_turn(is_same):
    x = rand()
    graph = capture(lambda: x.add_(1))
    first = instantiate(graph)
    with watched() as report:
        for executable in (first, first if is_same else instantiate(graph)):
            ok(cu.cuGraphLaunch(executable, handle(torch.cuda.Stream())))
    assert verdicts(report) == ([] if is_same else RACE)


def test_dependencies_that_are_set_by_hand_order_a_capture():
    x = rand()

    def work():
        x.add_(1)
        set_dependencies = 1
        assert runtime("cudaStreamUpdateCaptureDependencies", *no_nodes, set_dependencies) == 0
        x.mul_(2)

    with watched() as report:
        stream = torch.cuda.Stream()
        no_nodes = stream.cuda_stream, None, None, 0
        ok(cu.cuStreamBeginCapture(handle(stream), RELAXED))
        with torch.cuda.stream(stream):
            work()
        instantiate(ok(cu.cuStreamEndCapture(handle(stream))))
    assert [sources(race) for race in report.races] == [["x.add_(1)", "x.mul_(2)"]]


def test_a_host_node_may_read_what_the_graph_downloaded():
    x, sums = torch.ones(1024, device="cuda"), []
    host = torch.zeros(1024, pin_memory=True)
    consume = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: sums.append(host.sum().item()))

    def work():
        host.copy_(x, non_blocking=True)
        assert runtime("cudaLaunchHostFunc", int(handle()), consume, None) == 0

    with watched() as report:
        ok(cu.cuGraphLaunch(instantiate(capture(work)), handle()))
        torch.cuda.synchronize()
    assert (verdicts(report), sums) == ([], [1024])
