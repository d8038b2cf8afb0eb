import copy

import pytest
import torch
from watching import rand, source, sources, unchecked, verdicts, watched


def test_a_replay_names_the_captured_line(side):
    x, graph = rand(), torch.cuda.CUDAGraph()
    with watched() as report:
        with torch.cuda.graph(graph):
            doubled = x * 2
        graph.replay()
        with torch.cuda.stream(side):
            doubled.sum()
    (race,) = report.findings
    assert sources(race) == ["graph.replay()", "doubled.sum()"]
    assert source(race["accesses"][0]["origin_stack"]) == "doubled = x * 2"


def test_what_is_first_seen_inside_a_capture_does_not_ruin_it():
    x, host, branch = rand(), torch.ones(1024).pin_memory(), torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    with watched() as report:
        with torch.cuda.graph(graph):
            branch.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(branch):
                x.copy_(host, non_blocking=True).add_(1)
            torch.cuda.current_stream().wait_stream(branch)
        graph.replay()
    assert (x.sum().item(), report.findings) == (2048, [])


def test_a_replay_that_uses_freed_memory():
    graph = torch.cuda.CUDAGraph()
    with watched() as report:
        neighbour, x = rand(), rand()
        with torch.cuda.graph(graph):
            x.add_(1)
        del x
        newcomer = torch.zeros_like(neighbour)
        graph.replay()
        assert newcomer[0].item() == 1
    assert verdicts(report) == ["race graph-uses-freed-memory"]


def test_graphs_that_share_a_pool_race_on_two_streams(side):
    x, graphs = rand(), [torch.cuda.CUDAGraph() for _ in range(2)]
    pool = torch.cuda.graph_pool_handle()
    with watched() as in_turn:
        for graph in graphs:
            with torch.cuda.graph(graph, pool=pool):
                (x * 2).sum()
        for graph in graphs:
            graph.replay()
        torch.cuda.synchronize()
        with watched() as at_once:
            graphs[0].replay()
            with torch.cuda.stream(side):
                graphs[1].replay()
    assert verdicts(in_turn) == verdicts(at_once) == ["race missing-wait"]


def test_a_capture_changes_nothing_until_it_is_replayed():
    count, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    with watched() as report:
        with torch.cuda.graph(graph):
            count += 1
            noise = torch.rand_like(count)
        assert count[0].item() == 0
        draws = set()
        for _ in range(3):
            graph.replay()
            draws.add(noise[0].item())
        assert (count[0].item(), len(draws)) == (3, 3)
    assert verdicts(report) == []


@pytest.mark.gpu
@pytest.mark.parametrize("waits", [False, True])
def test_pytorchs_own_race_over_a_graphs_seed_is_real_and_counted(waits, side):
    """The capture's late write resets the offset under a replay, which then repeats a draw."""
    torch.manual_seed(0)
    torch.cuda._sleep(1)
    torch.zeros(1, dtype=torch.long, device="cuda").fill_(1)
    first_draw, graph = rand(4), torch.cuda.CUDAGraph()
    with watched() as report:
        with torch.cuda.stream(side):
            torch.cuda._sleep(400_000_000)
            graph.capture_begin()
            torch.cuda._sleep(800_000_000)
            draw = rand(4)
            graph.capture_end()
        if waits:
            side.synchronize()
        graph.replay()
        assert torch.equal(draw, first_draw) != waits
    assert (report.findings, report.coverage["known_pytorch_races"]) == ([], int(not waits))


def test_graphed_callables_train_like_eager():
    model = torch.nn.Sequential(
        torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2)
    ).cuda()
    eager, x = copy.deepcopy(model), rand(4, 8)
    with watched() as report:
        graphed = torch.cuda.make_graphed_callables(model, (rand(4, 8),))
        for each in (graphed, eager):
            each(x).square().sum().backward()
        torch.testing.assert_close(model[0].weight.grad, eager[0].weight.grad)
    assert report.races == []


@pytest.mark.parametrize("waits", [False, True])
def test_an_external_event_is_recorded_by_each_replay(waits, side):
    x, graph, done = rand(), torch.cuda.CUDAGraph(), torch.cuda.Event(external=True)
    with watched() as report:
        with torch.cuda.graph(graph):
            x.add_(1)
            done.record()
        for _ in range(2):
            graph.replay()
            with torch.cuda.stream(side):
                if waits:
                    done.wait()
                x.sum()
            side.synchronize()
    assert verdicts(report) == ([] if waits else ["race missing-wait"])


@pytest.mark.parametrize("records_in_time", [False, True])
def test_an_external_event_is_awaited_by_each_replay(records_in_time, side):
    x, graph, ready = rand(), torch.cuda.CUDAGraph(), torch.cuda.Event(external=True)
    with watched() as report:
        ready.record(side)
        with torch.cuda.graph(graph):
            ready.wait()
            x.sum()
        with torch.cuda.stream(side):
            x.add_(1)
            if records_in_time:
                ready.record()
        graph.replay()
    assert verdicts(report) == ([] if records_in_time else ["race missing-wait"])


def test_a_replay_that_uses_a_freed_block_of_the_users_own_pool():
    pool, graph = torch.cuda.MemPool(), torch.cuda.CUDAGraph()
    with watched() as report:
        with torch.cuda.use_mem_pool(pool):
            neighbour, x = rand(), rand()
        with torch.cuda.graph(graph):
            x.add_(1)
        del x
        with torch.cuda.use_mem_pool(pool):
            newcomer = torch.zeros_like(neighbour)
        graph.replay()
        assert newcomer[0].item() == 1
    assert verdicts(report) == ["race graph-uses-freed-memory"]
    del neighbour, newcomer


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_replay_that_uploads_a_freed_pinned_buffer(is_kept):
    x, graph = rand(), torch.cuda.CUDAGraph()
    with watched() as report:
        buffers = [torch.zeros(1024, pin_memory=True)]
        with torch.cuda.graph(graph):
            x.copy_(buffers[0], non_blocking=True)
        if not is_kept:
            buffers.clear()
        torch.cuda.synchronize()
        buffers += [torch.ones(1024, pin_memory=True) for _ in range(100)]
        graph.replay()
        assert x[0].item() == (0 if is_kept else 1)
    assert verdicts(report) == ([] if is_kept else ["race graph-uses-freed-memory"])


@pytest.mark.parametrize("at_once", [False, True])
def test_replays_that_may_share_a_cublas_workspace_are_counted(at_once, side):
    x, graphs = rand(64, 64), [torch.cuda.CUDAGraph() for _ in range(2)]
    x @ x
    with watched() as report:
        for graph in graphs:
            with torch.cuda.graph(graph):
                x @ x
        torch.cuda.synchronize()
        graphs[0].replay()
        with torch.cuda.stream(side if at_once else None):
            graphs[1].replay()
    assert unchecked(report) == (["shared-workspace"] if at_once else [])


def test_the_first_replay_reads_an_input_whose_block_the_capture_reuses(side):
    graph, pool = torch.cuda.CUDAGraph(), torch.cuda.MemPool()
    with torch.cuda.stream(side), torch.cuda.use_mem_pool(pool):
        inputs = [torch.ones(1024, device="cuda")]
    with torch.cuda.graph(graph, pool.id, side):
        result = (inputs.pop() + 1) * 3
    graph.replay()
    assert result.unique().tolist() == [6]
