"""Without a GPU, these see which groups are made. With one, they also run them."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from streamsan import fusion
from streamsan.fusion._fx import fuse_graph

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
GROUP = "streamsan::FusionGroup"


def block(x, y, w, scale: float):
    hidden = F.layer_norm(x + y, [w.size(0)], w, w)
    scores = torch.softmax((hidden @ hidden.t()) * scale + 1, -1)
    return hidden, (scores.float().pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt().to(x.dtype)


def mutating(x):
    before = x * 2 + 1
    x.add_(1)
    return before * x - 1


def groups_in(graph):
    return [
        [inner.kind() for inner in node.g("Subgraph").nodes() if inner.kind() != "prim::Constant"]
        for node in graph.findAllNodes(GROUP)
    ]


def fused_script(function):
    graph = torch.jit.script(function).inlined_graph
    torch._C._jit_pass_constant_propagation(graph)
    fusion.fuse_script_graph(graph)
    return graph


def inputs_on(device, rows=6):
    return *torch.randn(2, rows, 64, device=device), torch.randn(64, device=device), 0.01


@pytest.mark.filterwarnings("ignore:streamsan")
def test_the_script_pass():
    graph, inputs = fused_script(block), inputs_on("cpu")
    assert [len(group) for group in groups_in(graph)] == [3, 9]
    fused = torch._C._create_function_from_graph("fused", graph)
    torch.testing.assert_close(fused(*inputs), block(*inputs))
    assert groups_in(fused_script(mutating)) == [
        ["aten::mul", "aten::add"],
        ["aten::mul", "aten::sub"],
    ]


@pytest.mark.filterwarnings("ignore:streamsan.*unfused")
def test_misused_nodes():
    graph = fused_script(mutating)
    node = graph.findNode(GROUP)
    with pytest.warns(UserWarning, match="registered already"):
        fusion.register_group_node(node)
    assert fusion.run_group_node(node, [torch.ones(1)])[0].tolist() == [3]
    for function in fusion.register_group_node, lambda node: fusion.run_group_node(node, []):
        with pytest.raises(RuntimeError, match="expected a streamsan::FusionGroup node"):
            function(graph.findNode("aten::add_"))
    with pytest.raises(RuntimeError, match="no fusion group 999999"):
        fusion.run_group_node(node.i_("group", 999999), [])
    with pytest.raises(RuntimeError, match="not registered"):
        fusion.run_group_node(node.removeAttribute("group"), [])


def test_cpu_functions_are_left_alone():
    with fusion.script_fusion():
        scripted = torch.jit.script(fresh_copy(mutating))
        for _ in range(3):
            scripted(torch.ones(4))
    assert GROUP not in str(torch.jit.last_executed_optimized_graph())


def fresh_copy(function):
    """TorchScript keeps one executor for each function object."""
    return type(function)(function.__code__, function.__globals__)


def test_the_fx_pass():
    with FakeTensorMode():
        inputs = [torch.empty(sizes, device="meta") for sizes in ([6, 64], [6, 64], [64])]
    module = make_fx(lambda *tensors: block(*tensors, 0.5), tracing_mode="fake")(*inputs)
    for node in module.graph.nodes:
        for value in torch.utils._pytree.tree_leaves(node.meta.get("val")):
            if isinstance(value, torch.Tensor):
                value.fake_device = torch.device("cuda", 0)
    fuse_graph(module.graph)
    module.recompile()
    called = [node.target.__name__ for node in module.graph.nodes if node.op == "call_function"]
    assert [name for name in called if name != "getitem"] == [
        "fusion_group",
        "t.default",
        "mm.default",
        "fusion_group",
    ]
    inputs = inputs_on("cpu")[:3]
    with pytest.warns(UserWarning, match="runs unfused"):
        torch.testing.assert_close(module(*inputs), block(*inputs, 0.5))


def test_the_back_end_is_found_by_its_name():
    x = torch.randn(8, requires_grad=True)
    torch.compile(lambda x: (x.sin() * 2).sum(), backend="streamsan")(x).backward()
    torch.testing.assert_close(x.grad, 2 * x.detach().cos())


def launches_of(call):
    before = fusion.counters()["launches"]
    return call(), fusion.counters()["launches"] - before


@pytest.mark.kernels
@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize("front_end", ["script", "compile"])
def test_any_size_runs_fused(front_end):
    with fusion.script_fusion():
        function = (
            torch.jit.script(fresh_copy(block))
            if front_end == "script"
            else torch.compile(block, backend="streamsan", dynamic=True)
        )
        for _ in range(3):
            function(*inputs_on("cuda"))
    for rows in (6, 40, 1000):
        inputs = inputs_on("cuda", rows)
        results, launches = launches_of(lambda inputs=inputs: function(*inputs))
        torch.testing.assert_close(results, block(*inputs))
        assert launches == 2


def embed(table, tokens, classes, rate: float):
    hidden = torch.dropout(F.embedding(tokens, table), rate, True)
    left, right = hidden.transpose(0, 1).chunk(2, -1)
    rotated = torch.cat([-right, left], -1).reshape(-1, 64)
    if rate > 0.5:
        rotated = rotated.t().t() * 2
    return F.cross_entropy(rotated, classes), F.pad(rotated.sum(0), [1, 2])


@pytest.mark.kernels
@pytest.mark.usefixtures("no_fallback")
def test_script_fuses_views_gathers_and_losses():
    inputs = torch.randn(50, 64), torch.randint(50, (5, 20)), torch.randint(64, (100,))
    inputs = *(each.cuda() for each in inputs), 0.0
    with fusion.script_fusion():
        scripted = torch.jit.script(fresh_copy(embed))
        for _ in range(3):
            results = scripted(*inputs)
    torch.testing.assert_close(results, embed(*inputs))
    fused = {
        kind for group in groups_in(torch.jit.last_executed_optimized_graph()) for kind in group
    }
    assert fused >= {
        "aten::embedding",
        "aten::dropout",
        "aten::transpose",
        "aten::cat",
        "aten::sum",
    }


def activation(x, y):
    return torch.sigmoid(x * y + 1) * torch.tanh(x)


@pytest.mark.kernels
def test_script_training():
    x, y = (torch.randn(100, device="cuda", requires_grad=True) for _ in range(2))
    with fusion.script_fusion():
        scripted = torch.jit.script(activation)
        for _ in range(5):
            gradients, launches = launches_of(
                lambda: torch.autograd.grad(scripted(x, y).sum(), [x, y])
            )
    torch.testing.assert_close(gradients, torch.autograd.grad(activation(x, y).sum(), [x, y]))
    assert launches > 0


@pytest.mark.kernels
@pytest.mark.usefixtures("no_fallback")
@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("family", [pytest.param("GPT2", marks=pytest.mark.sweep), "Llama"])
def test_models_train_with_matching_losses(family, dynamic):
    import transformers

    sizes = {
        "hidden_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "vocab_size": 512,
    }
    extras = {
        "GPT2": {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0},
        "Llama": {"intermediate_size": 256},
    }
    config = getattr(transformers, f"{family}Config")(**sizes, **extras[family], use_cache=False)
    model = transformers.AutoModelForCausalLM.from_config(config).cuda()
    batches = [torch.randint(512, (4, 32 + 8 * step * dynamic), device="cuda") for step in range(5)]

    def losses(model, call):
        optimizer, seen = torch.optim.SGD(model.parameters(), 0.1), []
        for tokens in batches:
            loss = call(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            seen.append(loss.item())
        return seen

    twin = copy.deepcopy(model)
    got, launches = launches_of(
        lambda: losses(twin, torch.compile(twin, backend="streamsan", dynamic=dynamic))
    )
    assert got == pytest.approx(losses(model, model), rel=1e-5)
    assert launches >= 5 * 8
