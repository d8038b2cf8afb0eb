"""Two serving threads share a graph behind a lock, which covers the launches but not the work.

After sgl-project/sglang-omni#1369. As in a server, each thread then downloads its own result.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch

streams, lock = [torch.cuda.Stream(), torch.cuda.Stream()], threading.Lock()
static_in, graph = torch.zeros(1 << 14, device="cuda"), torch.cuda.CUDAGraph()
static_in * 2
with torch.cuda.graph(graph):
    static_out = static_in * 2


def serve(index, request):
    time.sleep(0.05 * (index + 1))
    with torch.cuda.stream(streams[index]):
        with lock:
            static_in.copy_(request, non_blocking=True)
            graph.replay()  # conflict
            reply = static_out.clone()
        return reply.cpu()


requests = torch.rand(2, 1 << 14, device="cuda")
torch.cuda.synchronize()
with ThreadPoolExecutor(2) as pool:
    list(pool.map(serve, range(2), requests))
