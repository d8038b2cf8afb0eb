"""PyTorch 2.11: nn.DataParallel on two devices."""

import torch

model = torch.nn.DataParallel(torch.nn.Linear(32, 4).cuda())
for _ in range(3):
    model(torch.randn(8, 32)).sum().backward()
