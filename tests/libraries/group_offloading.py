"""diffusers' group offloading on a stream, with `record_stream` or to `disk`."""

import sys
import tempfile

import torch
from diffusers import UNet2DModel

torch.manual_seed(0)
model = UNet2DModel(
    sample_size=8,
    block_out_channels=(8, 8),
    down_block_types=("DownBlock2D",) * 2,
    up_block_types=("UpBlock2D",) * 2,
    layers_per_block=1,
    norm_num_groups=4,
).eval()
images, time = torch.rand(1, 3, 8, 8), torch.tensor([1])
with tempfile.TemporaryDirectory() as folder, torch.no_grad():
    expected = model(images, time).sample
    options = {"disk": {"offload_to_disk_path": folder}, "record_stream": {"record_stream": True}}
    model.enable_group_offload(
        torch.device("cuda"), offload_type="leaf_level", use_stream=True, **options[sys.argv[1]]
    )
    for _ in range(3):
        output = model(images.cuda(), time.cuda()).sample
torch.testing.assert_close(output.cpu(), expected)
