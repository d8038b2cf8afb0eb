"""A sync or wait counts for another thread only after a hand-off."""

import asyncio
import concurrent.futures
import copy
import gc
import inspect
import logging
import pickle
import queue
import threading
import time

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from watching import rand, sources, unchecked, verdicts, watched

LUCKY = ["hazard ordered-by-another-thread"]


def poll(is_ready):
    """Waits in a way that is no hand-off in itself."""
    deadline = time.monotonic() + 60
    while not is_ready():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def produce(x, stream):
    with torch.cuda.stream(stream):
        x.add_(1)
    stream.synchronize()


def by_lock():
    lock = threading.Lock()
    lock.acquire()
    return lock.release, lock.acquire


def by_polled_lock():
    lock = threading.Lock()
    lock.acquire()
    return lock.release, lock.locked


def run_helper():
    helper = threading.Thread()
    helper.start()
    helper.join()
    time.sleep(0.02)  # so that the next thread gets its id


def by_turns(lock):
    def take_turn():
        with lock:
            pass

    return take_turn, take_turn


def by_condition():
    condition, items = threading.Condition(), []

    def notify():
        with condition:
            items.append(1)
            condition.notify()

    def wait():
        with condition:
            condition.wait_for(lambda: items)

    return notify, wait


def by_methods(make, send, receive):
    def pair():
        channel = make()
        return (lambda: send(channel)), (lambda: receive(channel))

    return pair


def by_logging():
    logger = logging.Logger("threads")
    logger.addHandler(logging.FileHandler("/dev/null"))
    return (lambda: logger.error("sent")), (lambda: logger.handlers[0].close())


def put(channel):
    channel.put(1)


def set_result(future):
    future.set_result(1)


def wait(channel):
    channel.wait()


def get(channel):
    channel.get()


Event, Semaphore = threading.Event, threading.Semaphore
HAND_OFFS = {
    "lock": by_lock,
    "with_lock": lambda: by_turns(threading.Lock()),
    "rlock": lambda: by_turns(threading.RLock()),
    "condition": by_condition,
    "event": by_methods(Event, lambda event: event.set(), wait),
    "polled_event": by_methods(Event, lambda event: event.set(), lambda event: event.is_set()),
    "semaphore": by_methods(lambda: Semaphore(0), Semaphore.release, Semaphore.acquire),
    "queue": by_methods(queue.Queue, put, get),
    "simple_queue": by_methods(queue.SimpleQueue, put, get),
    "polled_simple_queue": by_methods(queue.SimpleQueue, put, queue.SimpleQueue.empty),
    "polled_lock": by_polled_lock,
    "future": by_methods(concurrent.futures.Future, set_result, lambda future: future.result()),
    "torch_future": by_methods(torch.futures.Future, set_result, wait),
}
NO_HAND_OFFS = {
    "nothing": lambda: (int, int),
    "logging": by_logging,
    "joining_helpers_of_their_own": lambda: (run_helper, run_helper),
    "parsing_dates": lambda: (lambda: time.strptime("1", "%d"),) * 2,
    "listing_threads": lambda: (threading.enumerate, threading.enumerate),
    "waiting_for_one_event": by_methods(Event, lambda e: e.wait(0), lambda e: e.wait(0)),
}


def check_hand_off(send, receive, side, sends_too_early=False):
    x, done = rand(), []

    def producer():
        if sends_too_early:
            send()
        produce(x, side)
        if not sends_too_early:
            send()
        done.append(True)

    with watched() as report:
        thread = threading.Thread(target=producer)
        thread.start()
        poll(lambda: done)
        receive()
        x.mul_(2)
        thread.join()
    assert unchecked(report) == []
    return report


@pytest.mark.parametrize("sends_too_early", [False, True])
@pytest.mark.parametrize("name", HAND_OFFS)
def test_a_hand_off_passes_on_the_syncs_before_it(name, sends_too_early, side):
    report = check_hand_off(*HAND_OFFS[name](), side, sends_too_early)
    assert verdicts(report) == (LUCKY if sends_too_early else [])


@pytest.mark.parametrize("name", NO_HAND_OFFS)
def test_bookkeeping_hands_nothing_off(name, side):
    report = check_hand_off(*NO_HAND_OFFS[name](), side)
    assert verdicts(report) == LUCKY
    assert sources(report.findings[0]) == ["x.add_(1)", "x.mul_(2)"]
    assert "the sync at test_threads.py:" in report.findings[0]["note"]


@pytest.mark.parametrize("polls", [False, True])
def test_start_and_join(polls, side):
    x = rand()
    with watched() as report:
        for _ in range(20):
            produce(x, torch.cuda.default_stream())
            thread = threading.Thread(target=produce, args=(x, side))
            thread.start()
            poll(lambda: not thread.is_alive()) if polls else thread.join()  # noqa: B023
    assert verdicts(report) == []


def test_a_thread_that_has_ended_gets_no_attribute():
    with watched():
        thread = threading.Thread()
        before = set(vars(thread))
        thread.start()
        thread.join()
    assert set(vars(thread)) <= before


@pytest.mark.parametrize("puts_too_early", [False, True])
@pytest.mark.parametrize("make", [queue.Queue, queue.SimpleQueue])
def test_a_loader_that_runs_ahead(make, puts_too_early, side):
    batches, channel, done = [rand() for _ in range(5)], make(), []

    def load():
        for batch in batches:
            if puts_too_early:
                channel.put(batch)
            produce(batch, side)
            if not puts_too_early:
                channel.put(batch)
        channel.put(None)
        done.append(True)

    with watched() as report:
        thread = threading.Thread(target=load)
        thread.start()
        poll(lambda: done)
        while (batch := channel.get()) is not None:
            batch.sum()
        thread.join()
    assert verdicts(report) == (LUCKY if puts_too_early else [])


@pytest.mark.parametrize("make", [queue.Queue, queue.SimpleQueue, queue.LifoQueue])
@pytest.mark.parametrize("items", [[None] * 3, list(range(1000))], ids=["same", "many"])
def test_repeated_items_and_long_queues_hand_off_too(make, items, side):
    channel = make()

    def send():
        for item in items:
            channel.put(item)

    def receive():
        taker = threading.Thread(target=lambda: [channel.get() for _ in items[1:]])
        taker.start()
        poll(lambda: taker not in threading.enumerate())
        channel.get()

    assert verdicts(check_hand_off(send, receive, side)) == []


def test_a_barrier(side):
    x, barrier = rand(), threading.Barrier(2)

    def take_turns(stream, turn):
        for step in range(10):
            if step % 2 == turn:
                produce(x, stream)
            barrier.wait()

    with watched() as report, concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(take_turns, side, 0)
        take_turns(torch.cuda.default_stream(), 1)
    assert verdicts(report) == []


def test_a_pool_that_is_older_than_the_check(side):
    x = rand()
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(time.sleep, [0.01] * 3))
        with watched() as report:
            for _ in range(10):
                produce(x, torch.cuda.default_stream())
                pool.submit(produce, x, side).result()
    assert verdicts(report) == []


def test_asyncio(side):
    x, default = rand(), torch.cuda.default_stream()

    async def on_loop():
        produce(x, default)

    def call_back(loop, finished):
        produce(x, side)
        asyncio.run_coroutine_threadsafe(on_loop(), loop).result()
        produce(x, side)
        loop.call_soon_threadsafe(finished.set)

    async def serve():
        loop, finished = asyncio.get_running_loop(), asyncio.Event()
        await asyncio.to_thread(produce, x, side)
        await on_loop()
        await loop.run_in_executor(None, produce, x, side)
        await on_loop()
        threading.Thread(target=call_back, args=(loop, finished)).start()
        await finished.wait()
        await on_loop()

    with watched() as report:
        asyncio.run(serve())
    assert verdicts(report) == []


@pytest.mark.parametrize("own_sync", [False, True])
def test_a_logger_hides_no_missing_wait(own_sync, side):
    x, metric, stop, logged = rand(), rand(1), threading.Event(), []

    def logger():
        while not stop.wait(0.001):
            logged.append(metric.item())

    with watched() as report:
        thread = threading.Thread(target=logger)
        thread.start()
        x.add_(1)
        logged.clear()
        poll(lambda: len(logged) > 1)
        if own_sync:
            metric.item()
        with torch.cuda.stream(side):
            x.sum()
        stop.set()
        thread.join()
    assert verdicts(report) == ([] if own_sync else LUCKY)


@pytest.mark.parametrize("fixed", [False, True])
def test_a_lock_around_a_graph_covers_its_launches_but_not_its_work(fixed):
    static_in, graph = rand(), torch.cuda.CUDAGraph()
    lock, released, served = threading.Lock(), torch.cuda.Event(), []

    def serve(turn, request):
        poll(lambda: len(served) == turn)
        with torch.cuda.stream(torch.cuda.Stream()):
            with lock:
                if fixed:
                    released.wait()
                static_in.copy_(request)
                graph.replay()
                reply = static_out.clone()
                released.record()
            served.append(reply.cpu())

    requests = rand(2, 1024)
    with watched() as report:
        with torch.cuda.graph(graph):
            static_out = static_in * 2
        torch.cuda.synchronize()
        released.record()
        threads = [threading.Thread(target=serve, args=each) for each in enumerate(requests)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert set(verdicts(report)) == (set() if fixed else set(LUCKY))
    pairs = [sources(finding) for finding in report.findings]
    assert fixed or ["reply = static_out.clone()", "graph.replay()"] in pairs


@pytest.mark.parametrize("own_sync", [False, True])
def test_backward_knows_what_its_caller_knows(own_sync, side):
    weight, scale, done = rand(requires_grad=True), rand(), []
    loss = weight.cpu().cuda().sum()
    weight.register_hook(lambda gradient: gradient * scale)
    thread = threading.Thread(target=lambda: done.append(produce(scale, side)))
    with watched() as report:
        thread.start()
        poll(lambda: done)
        if own_sync:
            side.synchronize()
        loss.backward()
        thread.join()
    assert verdicts(report) == ([] if own_sync else LUCKY)


@pytest.mark.filterwarnings("ignore:The AccumulateGrad")
def test_backward_hands_its_waits_to_a_caller_on_any_thread(side):
    weight = rand(requires_grad=True)

    def step():
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            hidden = (weight.cpu() * 2).cuda() * weight
        torch.cuda.current_stream().wait_stream(side)
        hidden.sum().backward()
        weight.grad.zero_()
        torch.cuda.synchronize()

    with watched() as report, concurrent.futures.ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            step()
            pool.submit(step).result()
    assert verdicts(report) == []


@pytest.mark.skipif(not hasattr(torch.jit, "fork"), reason="this PyTorch has no torch.jit.fork")
def test_torchscripts_fork(side):
    script = torch.jit.CompilationUnit(
        "def total(x):\n  return float(x.add_(1).sum())\n"
        "def fork(x):\n  return torch.jit.wait(torch.jit.fork(total, x))\n"
    )
    x = rand()
    with watched() as report, concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(script.fork, x).result()
        produce(x, side)
    assert verdicts(report) == []


@pytest.fixture
def gloo(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.skipif(torch.__version__ < "2.11", reason="gloo is followed from 2.11 on")
def test_gloo_needs_its_wait_even_if_it_is_done(waits, gloo):
    x = rand()
    with watched() as report:
        work = dist.all_reduce(x, async_op=True)
        time.sleep(0.2)
        if waits:
            work.wait()
        x.sum()
        work.wait()
    if waits:
        assert verdicts(report) == []
    else:  # a race if gloo's thread is slower yet
        assert verdicts(report) in (LUCKY, ["race missing-wait"])


@pytest.mark.filterwarnings("ignore")
def test_training_with_a_loader_ddp_and_checkpoints(gloo, tmp_path):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8).cuda())
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    loader = torch.utils.data.DataLoader(torch.rand(24, 8), 4, num_workers=1, pin_memory=True)
    with watched() as report:
        saves = []
        for step, batch in enumerate(loader):
            model(batch.cuda(non_blocking=True)).sum().backward()
            optimizer.step()
            if step % 3 == 0:
                concurrent.futures.wait(saves)
                saves = [dcp.async_save(model.state_dict(), checkpoint_id=tmp_path / str(step))]
        saves[0].result()
    assert verdicts(report) == []
    assert "thread-order" not in unchecked(report)


def test_the_hooks_change_nothing():
    lock, rlock = threading.Lock(), threading.RLock()
    with watched():
        assert inspect.isbuiltin(lock.acquire)
        assert lock.acquire()
        assert not lock.acquire(timeout=0.001)
        with pytest.raises(ValueError, match="timeout"):
            lock.acquire(False, 1)
        with pytest.raises(RuntimeError, match="un-acquired"):
            rlock.release()
        with pytest.raises(queue.Empty):
            queue.SimpleQueue().get(timeout=0.001)
        with pytest.raises(KeyError), rlock:
            raise KeyError
        with pytest.raises(TypeError, match="pickle"):
            copy.copy(lock)
        assert pickle.loads(pickle.dumps(threading.Thread.join)) is threading.Thread.join
        assert gc.isenabled()


def test_trio_hands_a_threads_result_back(side):
    trio = pytest.importorskip("trio")
    x = rand()

    async def serve():
        await trio.to_thread.run_sync(produce, x, side)
        x.mul_(2)

    with watched() as report:
        trio.run(serve)
    assert verdicts(report) == []


def test_an_event_needs_none_of_its_usual_insides():
    event = threading.Event()
    event._cond = None
    assert not event.is_set()
    event._flag = True
    assert event.is_set()
