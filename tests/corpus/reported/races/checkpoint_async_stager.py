"""PyTorch's DefaultStager downloads on its stream without waiting for the optimizer's step.
Fix: synchronize before async_save. Both forms wait for the staging before the next step.
Met while following pytorch/tutorials#3688 and #3711, whose recipe this is in outline.
"""

import sys
import tempfile
import warnings

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

warnings.filterwarnings("ignore", message=".*torch.distributed is disabled.*")


def run(fixed: bool) -> bool:
    model = torch.nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    stager = DefaultStager(StagingOptions(use_shared_memory=False))
    model(torch.rand(8, 256, device="cuda")).sum().backward()
    torch.cuda.synchronize()

    torch.cuda._sleep(1_000_000_000)
    optimizer.step()  # conflict
    if fixed:
        torch.cuda.synchronize()
    with tempfile.TemporaryDirectory() as folder:
        state, options = model.state_dict(), {"async_stager": stager, "no_dist": True}
        saving = dcp.async_save(state, checkpoint_id=folder, **options)  # conflict
        saving.staging_completion.result()
        saving.upload_completion.result()
        loaded = {k: torch.zeros(v.shape) for k, v in model.state_dict().items()}
        dcp.load(loaded, checkpoint_id=folder, no_dist=True)
    stager.close()
    return all(torch.equal(loaded[k], v.cpu()) for k, v in model.state_dict().items())


if __name__ == "__main__":
    variant = {"bug": False, "fixed": True}[sys.argv[1]]
    run(True)
    torch.cuda.synchronize()
    print("values:", "right" if run(variant) else "wrong")
