"""lightning 2.6.6: DDP on two devices, which it builds on a side stream. `fabric` or `trainer`."""

import sys

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Linear(32, 4)

    def training_step(self, batch, _index):
        return self.net(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


if sys.argv[1] == "fabric":
    fabric = lightning.Fabric(accelerator="cuda", devices=2, strategy="ddp")
    fabric.launch()
    model = torch.nn.Linear(32, 4)
    model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), lr=0.1))
    for _ in range(3):
        fabric.backward(model(torch.randn(8, 32, device=fabric.device)).square().mean())
        optimizer.step()
        optimizer.zero_grad()
else:
    trainer = lightning.Trainer(
        accelerator="cuda", devices=2, strategy="ddp", max_epochs=1, barebones=True
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.randn(48, 32), 8, pin_memory=True))
