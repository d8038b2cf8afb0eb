"""In each library with a known race, the finding is headed by the line that someone would edit."""

import pytest

from running import TESTS, Runner

TWO_RANKS = "-- torchrun --standalone --nproc-per-node 2"
# What each library needs beside the tests' own packages.
RELEASES = {
    "axolotl": "axolotl==0.21.0 peft",
    "basicsr": "basicsr==1.4.2",
    "deepspeed": "deepspeed==0.20.3 hjson msgpack py-cpuinfo einops",
    "fairscale": "fairscale==0.4.13",
    "torch_geometric": "torch-geometric==2.8.1 xxhash pyparsing",
    "torchtnt": "torchtnt==0.2.4 pyre-extensions typing-inspect tabulate tensorboard absl-py "
    "protobuf setuptools<80",
    "transformers": "transformers==5.27.1 huggingface-hub>=2.4 httpx2 httpcore2 truststore",
}
# A command, and the file and text of the library's line that heads its finding.
IN_PYTORCH = {
    "corpus/reported/races/checkpoint_async_stager.py bug": (
        "torch/distributed/checkpoint/_state_dict_stager.py",
        "copy_(storage, non_blocking=non_blocking)",
    ),
    "libraries/torch_ddp_mixed_precision.py": (
        "torch/nn/parallel/distributed.py",
        "param._mp_param.copy_(param.data)",
    ),
}
IN_OTHERS = {
    "ranks/training.py power_sgd": (
        "torch/distributed/algorithms/ddp_comm_hooks/powerSGD_hook.py",
        "input_tensor_cp - input_tensor",
    ),
    "libraries/pyg_prefetch.py": ("torch_geometric/loader/prefetch.py", "return batch.to("),
    "libraries/torchtnt_prefetch.py": (
        "torchtnt/utils/data/data_prefetcher.py",
        "next_batch = copy_data_to_device(",
    ),
    "libraries/basicsr_prefetch.py": (
        "basicsr/data/prefetch_dataloader.py",
        "self.batch[k] = self.batch[k].to(",
    ),
    "libraries/axolotl_layer_offload.py": (
        "axolotl/core/trainers/mixins/layer_offloading.py",
        "cpu_buf.copy_(param.data",
    ),
    "libraries/transformers_offloaded.py beams": (
        "transformers/cache_utils.py",
        "self.keys = self.keys.index_select(",
    ),
    "libraries/lightning_ddp.py fabric": (
        "lightning/fabric/strategies/ddp.py",
        "return DistributedDataParallel(",
    ),
    "libraries/lightning_ddp.py trainer": (
        "lightning/pytorch/strategies/ddp.py",
        "return DistributedDataParallel(",
    ),
    f"{TWO_RANKS} libraries/deepspeed_zero.py 3": (
        "deepspeed/runtime/zero/partition_parameters.py",
        "instrument_w_nvtx(torch.cat)(",
    ),
}


@pytest.fixture
def findings_of(tmp_path, path_with):
    def run(command, package):
        variables = {}
        if package in RELEASES:
            tools = ("wheel", "cython") if package == "basicsr" else ()
            variables["PYTHONPATH"] = path_with(*RELEASES[package].split(), built_with=tools)
        words = [TESTS / word if word.endswith(".py") else word for word in command.split()]
        outcome = Runner(tmp_path, ["--virtual-devices", "2"])(*words, **variables)
        assert outcome.status in (0, 66), outcome.stderr
        return outcome.report["findings"]

    return run


def headings(finding):
    frames = [frame for access in finding["accesses"] for frame in access["stack"]]
    return [(frame.get("path"), frame["source"]) for frame in frames if frame.get("site")]


@pytest.mark.parametrize(
    "command", [*IN_PYTORCH, *(pytest.param(each, marks=pytest.mark.sweep) for each in IN_OTHERS)]
)
def test_one_finding_names_the_librarys_line(command, findings_of):
    file, text = (IN_PYTORCH | IN_OTHERS)[command]
    package = file.partition("/")[0]
    (finding,) = findings_of(command, package)
    assert any(path == file and text in source for path, source in headings(finding)), finding
    assert finding["package"]["name"] == package
    assert finding["package"]["version"]


@pytest.mark.sweep
def test_fsdp2_is_headed_by_its_own_lines_and_not_by_backward(findings_of):
    (finding,) = findings_of("corpus/reported/races/fsdp_hybrid_offload.py bug", "torch")
    first, second = headings(finding)
    assert first != second
    assert first[0] == second[0] == "torch/distributed/fsdp/_fully_shard/_fsdp_collectives.py"


@pytest.mark.sweep
def test_fairscales_many_races_are_all_its_own(findings_of):
    findings = findings_of("libraries/fairscale_offload.py offload", "fairscale")
    assert {finding["package"]["name"] for finding in findings} == {"fairscale"}
    upload = "self.model_shard.to(device=self.device, non_blocking=non_blocking)"
    assert ("fairscale/experimental/nn/offload.py", upload) in headings(findings[0])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("command", "package"),
    [
        ("libraries/fairscale_offload.py pipe", "fairscale"),
        ("libraries/torch_dataparallel.py", "torch"),
        ("libraries/transformers_offloaded.py offloaded", "transformers"),
        ("libraries/axolotl_layer_offload.py fixed", "axolotl"),
        (f"{TWO_RANKS} libraries/deepspeed_zero.py 3 fixed", "deepspeed"),
    ],
)
def test_a_correct_use_has_no_finding(command, package, findings_of):
    assert findings_of(command, package) == []
