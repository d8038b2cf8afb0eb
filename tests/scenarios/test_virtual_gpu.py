import pytest
import torch
from watching import rand, sources, verdicts, watched

import streamsan.virtual

MIXED = {
    "add": lambda x, host: x + host,
    "cat": lambda x, host: torch.cat([x, host]),
    "dot": torch.dot,
    "out": lambda x, host: torch.neg(x, out=host),
    "index_select": lambda x, host: x.index_select(0, host.long()),
    "index of a host tensor": lambda x, host: host[x.long()],
    "foreach": lambda x, host: torch._foreach_add([x], [host]),
}


@pytest.mark.parametrize("call", MIXED.values(), ids=MIXED)
def test_mixing_devices_fails(call):
    with pytest.raises(RuntimeError, match=r"same device|device type"):
        call(rand(4), torch.rand(4))


def test_host_scalars_and_indices_are_allowed():
    x = torch.arange(4, device="cuda")
    assert (x * torch.tensor(2))[torch.tensor([3, 1])].tolist() == [6, 2]


def test_half_precision_ops_that_the_cpu_lacks():
    values, out = rand(1, 1, 4, 4, 4), torch.empty(0, device="cuda", dtype=torch.half)
    expected = torch.nn.functional.avg_pool3d(values, 2).half()
    torch.testing.assert_close(torch.nn.functional.avg_pool3d(values.half(), 2), expected)
    torch.ops.aten.avg_pool3d.out(values.half(), [2] * 3, out=out)
    torch.testing.assert_close(out, expected)


def test_an_encoder_infers_with_a_padding_mask():
    layer = torch.nn.TransformerEncoderLayer(8, 2, batch_first=True)
    encoder, tokens = torch.nn.TransformerEncoder(layer, 2).eval(), torch.rand(2, 4, 8)
    padding = torch.tensor([[False, False, True, True], [False, False, False, True]])
    with torch.no_grad():
        expected = encoder(tokens, src_key_padding_mask=padding)
        output = encoder.cuda()(tokens.cuda(), src_key_padding_mask=padding.cuda()).cpu()
    torch.testing.assert_close(output[~padding], expected[~padding], atol=1e-4, rtol=1e-4)


def test_out_is_resized():
    out = torch.empty(0, device="cuda")
    assert torch.ones(2, 3, device="cuda", out=out).tolist() == [[1] * 3] * 2


@pytest.mark.virtual
def test_one_query_is_not_enough_but_polling_is(side):
    x = rand()
    with watched() as report:
        with torch.cuda.stream(side):
            x.zero_()
        done = side.record_event()
        assert not done.query()
        x.sum()
        while not done.query():
            pass
        x.mean()
    assert [sources(race) for race in report.findings] == [["x.zero_()", "x.sum()"]]


@pytest.mark.virtual
def test_recorded_blocks_are_reused_without_any_sync(side):
    before = torch.cuda.memory_reserved()
    for _ in range(200):
        x = torch.empty(1 << 20, device="cuda")
        with torch.cuda.stream(side):
            x[:1].zero_()
        x.record_stream(side)
    assert torch.cuda.memory_reserved() - before < 100 << 20


@pytest.mark.virtual
def test_a_stand_in_runs_in_place_of_a_custom_ops_kernel(side):
    @torch.library.custom_op("tests::triple_", mutates_args=["x"], device_types="cuda")
    def triple_(x: torch.Tensor) -> torch.Tensor:
        raise AssertionError("needs a GPU")

    @streamsan.virtual.stand_in("tests::triple_")
    def triple_on_cpu(x):
        assert x.is_cpu
        return x.mul_(3).sum()

    x = torch.ones(4, device="cuda")
    with watched() as report:
        with torch.cuda.stream(side):
            total = triple_(x)
        assert x.tolist() == [3] * 4
    assert (total.is_cuda, total.item()) == (True, 12)
    assert verdicts(report) == ["race missing-wait"]


@pytest.mark.virtual
def test_an_extension_with_a_cpu_kernel_needs_no_stand_in():
    import torchvision

    boxes = torch.tensor([[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]], device="cuda")
    assert torchvision.ops.nms(boxes, torch.arange(3.0, device="cuda"), 0.5).tolist() == [2, 1]


@pytest.mark.virtual
def test_an_op_without_a_cpu_kernel_is_named():
    with pytest.raises(NotImplementedError, match="cannot run aten::_cslt_compress"):
        torch._cslt_compress(rand(64, 64))


@pytest.mark.virtual
def test_nvml_sees_the_devices():
    import pynvml

    pynvml.nvmlInit()
    assert (
        pynvml.nvmlDeviceGetCount() == torch.cuda._device_count_nvml() == torch.cuda.device_count()
    )
    assert (
        pynvml.nvmlDeviceGetName(pynvml.nvmlDeviceGetHandleByIndex(0))
        == torch.cuda.get_device_name()
    )


@pytest.mark.parametrize("kind", ["plain", "dropout", "bias", "shared keys", "narrow values"])
def test_fused_attention_and_its_gradients(kind):
    """Its output is linear in the values, which gives the weights that dropout has kept."""
    dtype, heads = (torch.half, 2) if kind == "shared keys" else (torch.float, 4)
    shapes = (2, 4, 16, 16), (2, heads, 16, 16), (2, heads, 16, 8 if "narrow" in kind else 16)
    inputs = [torch.randn(shape, device="cuda", dtype=dtype) for shape in shapes]
    inputs += [torch.randn(2, 1, 16, 16, device="cuda")] if kind == "bias" else []
    query, key, value, *bias = (each.requires_grad_() for each in inputs)

    def attend(value):
        torch.manual_seed(1)
        options = {"dropout_p": 0.5 * (kind == "dropout"), "enable_gqa": heads == 2}
        return torch.nn.functional.scaled_dot_product_attention(query, key, value, *bias, **options)

    kept = attend(torch.eye(16).to(value).repeat(2, heads, 1, 1)).detach() != 0
    keys, values = (each.repeat_interleave(4 // heads, 1) for each in (key, value))
    weights = (query @ keys.mT / 4 + sum(bias)).softmax(-1) * kept * (1 + (kind == "dropout"))
    ours, expected = (
        [output, *torch.autograd.grad(output.square().sum(), inputs)]
        for output in (attend(value), weights @ values)
    )
    assert "ScaledDotProduct" in ours[0].grad_fn.name()
    tolerance = 0.05 if dtype == torch.half else 1e-3
    torch.testing.assert_close(ours, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.roll(1, 2),
        lambda x: torch.channel_shuffle(x, 2),
        lambda x: torch.nn.functional.pad(x, [1] * 4, "reflect"),
        lambda x: torch.nn.functional.pad(x, [1] * 4, "replicate"),
        lambda x: torch.rms_norm(x.flatten(2), [15]),
    ],
    ids=["roll", "shuffle", "reflect", "replicate", "rms_norm"],
)
def test_ops_that_drop_channels_last_on_cuda(function):
    x = torch.rand(2, 4, 3, 5).to(memory_format=torch.channels_last)
    given = x.cuda().requires_grad_()
    result = function(given)
    (gradient,) = torch.autograd.grad(result, given, torch.ones_like(function(x)).cuda())
    assert result.is_contiguous() and gradient.is_contiguous()
    torch.testing.assert_close(result.cpu(), function(x))


def test_a_zero_tensor_has_no_memory_to_read():
    x = torch.ones(3, 4).cuda().t().requires_grad_()
    x.sgn().sum().backward()
    zeros, ones = torch._efficientzerotensor(4, device="cuda"), torch.ones(4).cuda()
    results = x.grad, zeros.dot(ones), torch.vdot(ones, zeros), zeros.clone(), ones.copy_(zeros)
    assert not any(each.clone().any() for each in results)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_fake_tensors_predict_a_convolutions_strides(dimensions):
    convolve = getattr(torch, f"conv{dimensions}d")
    x, weight = (torch.rand(4, *[size] * dimensions, 3).cuda().movedim(-1, 1) for size in (6, 2))
    with torch._subclasses.FakeTensorMode() as mode:
        predicted = convolve(mode.from_tensor(x), mode.from_tensor(weight)).stride()
    assert convolve(x, weight).stride() == predicted
