"""Only an unrelated thread's sync orders the two streams."""

import threading
import time

import torch

side, stop = torch.cuda.Stream(), threading.Event()
x, metric = torch.zeros(8, device="cuda"), torch.zeros((), device="cuda")


def log():
    while not stop.wait(0.001):
        metric.item()


logger = threading.Thread(target=log)
logger.start()
for _ in range(10):
    x.add_(1)
    time.sleep(0.05)
    with torch.cuda.stream(side):
        x.sum()  # conflict
    side.synchronize()
stop.set()
logger.join()
