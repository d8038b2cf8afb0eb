"""Seeded graphs, shapes, strides and special values. Each case is a function and its inputs."""

import math
import random

import torch
from tracing import eager, group_of

from streamsan import fusion

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.int32, torch.int64, torch.bool]
NUMBERS = [2, -3, 1, 0, 0.1, -0.0, 1.5, 1 / 3, 1e-3, True, math.inf]


def values(sizes, dtype, generator, special=True):
    x = torch.randn(sizes, generator=generator, dtype=torch.float64) * 3
    if dtype == torch.bool:
        return x > 0
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        odd = [
            0.0,
            -0.0,
            math.inf,
            -math.inf,
            math.nan,
            info.max,
            info.tiny / 4,
            -1.0,
            0.5,
            2.5,
            3,
            -3,
        ]
    else:
        odd = [0, -1, 1, torch.iinfo(dtype).min, torch.iinfo(dtype).max]
    odd = torch.tensor(odd, dtype=dtype)[torch.randint(len(odd), sizes, generator=generator)]
    return torch.where(torch.rand(sizes, generator=generator) < 0.2 * special, odd, x.to(dtype))


def strided(x, choose, device):
    """The same values: contiguous, permuted, with gaps, misaligned or partly expanded."""
    how = choose.choice(["plain", "plain", "permuted", "gaps", "misaligned", "expanded"])
    x = x.to(device)
    if how == "permuted":
        order = choose.sample(range(x.dim()), x.dim())
        return x.permute(order).contiguous().permute([order.index(d) for d in range(x.dim())])
    if how == "gaps" and x.dim():
        return (
            x.repeat_interleave(2, -1)[..., ::2]
            if choose.random() < 0.5
            else torch.cat([x, x], -1)[..., : x.shape[-1]]
        )
    if how == "misaligned":
        return torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape)
    if how == "expanded" and x.numel() > 1:
        return x.narrow(choose.randrange(x.dim()), 0, 1).expand(x.shape)
    return x


def pointwise_step(choose):
    """An op's name, and its arguments: an Ellipsis stands for any earlier value."""

    def either():
        return ... if choose.random() < 0.7 else choose.choice(NUMBERS)

    number = choose.choice(NUMBERS)
    unary = "neg abs sign relu floor ceil trunc round reciprocal sqrt logical_not bitwise_not"
    return choose.choice(
        [
            (choose.choice(["add", "sub", "mul", "div"]), ..., either()),
            (choose.choice(["add", "sub", "mul", "div"]), ..., either()),
            (choose.choice(["add", "sub", "rsub"]), ..., either(), choose.choice([2, -0.3])),
            ("div", ..., either(), choose.choice(["floor", "trunc"])),
            (choose.choice(["remainder", "fmod", "bitwise_and", "bitwise_xor"]), ..., either()),
            (choose.choice(["eq", "ne", "lt", "le", "gt", "ge"]), ..., either()),
            (choose.choice(["maximum", "minimum", "logical_and", "logical_xor"]), ..., ...),
            (choose.choice(unary.split()), ...),
            ("where", ..., either(), either()),
            ("masked_fill", ..., ..., number),
            choose.choice(
                [("clamp", ..., -1, number), ("clamp_min", ..., either()), ("clamp", ..., ..., ...)]
            ),
            ("pow", ..., choose.choice([0, 1, 2, 3, -1, -2, 0.5])),
            ("_to_copy", ..., choose.choice(DTYPES)),
        ]
    )


def run_steps(steps, outputs):
    def function(ops, *inputs):
        known = list(inputs)

        def given(argument):
            if isinstance(argument, list):
                return [*map(given, argument)]
            return known[argument[0]] if isinstance(argument, tuple) else argument

        for op, *arguments in steps:
            known.append(getattr(ops, op)(*map(given, arguments)))
        return [known[index] for index in outputs]

    function.steps = steps
    return function


def pointwise_case(seed, device):
    """A graph of the ops that are exact."""
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    shape = [choose.choice([1, 2, 3, 8, 17, 64]) for _ in range(choose.randint(1, 4))]
    shape[0] *= choose.random() > 0.03
    usual = choose.choice(DTYPES[:5])
    inputs = []
    for index in range(choose.randint(2, 4)):
        sizes = [
            n if choose.random() < 0.8 else 1 for n in shape[choose.choice([0, 0, 1, len(shape)]) :]
        ]
        dtype = usual if choose.random() < 0.6 else choose.choice(DTYPES)
        x = values(sizes if index else shape, dtype, generator)
        inputs.append(
            x
            if x.dim() == 0 and (device == "cpu" or choose.random() < 0.5)
            else strided(x, choose, device)
        )
    return grow(choose, inputs), inputs


def grow(choose, inputs):
    steps, known, length = [], list(inputs), choose.randint(2, 7)
    while len(steps) < length:
        recent = [max(choose.randrange(len(known)), choose.randrange(len(known))) for _ in range(4)]
        step = tuple((recent.pop(),) if each is ... else each for each in pointwise_step(choose))
        function = run_steps([*steps, step], [len(known)])
        try:
            group_of(function, len(inputs)).explain(*inputs)
        except fusion.Unfusible:
            continue
        op, *arguments = (known[a[0]] if isinstance(a, tuple) else a for a in step)
        if divides_integers_by_zero(op, arguments):
            continue
        # What the fuser accepts, eager must accept too.
        known += eager(run_steps([step], [len(known)]), *known)
        steps.append(step)
    return run_steps(steps, sorted({len(known) - 1, choose.randrange(len(inputs), len(known))}))


def divides_integers_by_zero(op, arguments):
    """That is left open, and so is the lowest integer over -1, except in a floor division."""
    if (
        op not in ("div", "remainder", "fmod")
        or torch.result_type(*arguments[:2]).is_floating_point
    ):
        return False
    divisor = torch.as_tensor(arguments[1])
    return bool(((divisor == 0) | (divisor == -1)).any())


ROW_OPS = {
    "sum": lambda ops, x, w, n: ops.sum(x, [-1]),
    "mean": lambda ops, x, w, n: ops.mul(ops.mean(x, [-1], True), 3),
    "max": lambda ops, x, w, n: ops.sub(x, ops.amax(x, [-1], True)),
    "min": lambda ops, x, w, n: ops.neg(ops.amin(x, [-1])),
    "var": lambda ops, x, w, n: ops.var(x, [-1], False, False),
    "std": lambda ops, x, w, n: ops.div(x, ops.std(x, [-1], True, True)),
    "softmax": lambda ops, x, w, n: ops.mul(ops.softmax(x, -1), w),
    "log_softmax": lambda ops, x, w, n: ops.log_softmax(x, -1),
    "layer_norm": lambda ops, x, w, n: [x, ops.layer_norm(x, [n], w, w)],
    "rms_norm": lambda ops, x, w, n: ops.rms_norm(x, [n], w, 1e-6),
    "twice": lambda ops, x, w, n: ops.sum(ops.mul(ops.sum(x, [-1]), 2), [-1]),
}
ROW_LENGTHS = [2, 7, 64, 100, 768, 1001, 4096, 20000, 50257, 131072, 300000]


def row_case(seed, device):
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    name = sorted(ROW_OPS)[seed % len(ROW_OPS)]
    length, dtype = choose.choice(ROW_LENGTHS), choose.choice(FLOATS)
    sizes = (
        [4, 5, length]
        if length > 1001
        else [choose.choice([1, 3]), choose.choice([24, 37]), length]
    )
    x, y, w = (
        values(each, dtype, generator, special=False) for each in (sizes, sizes[1:], [length])
    )

    def function(ops, x, y, w):
        return ROW_OPS[name](ops, ops.add(x, y), w, length)

    function.steps = name
    return function, [strided(x, choose, device), y.to(device), w.to(device)]


# Each takes floats of one dtype: a gradient first, if it is a backward op.
FUNCTIONS = {
    **{
        name: [1]
        for name in [
            "rsqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "log2",
            "sin",
            "cos",
            "tanh",
            "erf",
            "sigmoid",
            "gelu",
            "silu",
            "mish",
            "hardsigmoid",
            "hardswish",
            "relu6",
            "hardtanh",
            "leaky_relu",
            "elu",
            "softplus",
        ]
    },
    **{
        f"{name}_backward": [2]
        for name in ["sigmoid", "tanh", "gelu", "silu", "mish", "hardsigmoid", "hardswish"]
    },
    "gelu tanh": [1, "tanh"],
    "gelu_backward tanh": [2, "tanh"],
    "pow": [2],
    "pow number": [1, 1.7],
    "threshold_backward": [2, 0.5],
    "hardtanh_backward": [2, -1, 2.5],
    "leaky_relu_backward": [2, 0.1, False],
    "softplus_backward": [2, 2, 10],
    "elu_backward": [2],
}


def function_case(name, dtype, device):
    count, *numbers = FUNCTIONS[name]
    generator = torch.Generator().manual_seed(0)

    def function(ops, *inputs):
        if name == "elu_backward":
            return ops.elu_backward(inputs[0], 1.3, 1.1, 0.9, False, inputs[1])
        return getattr(ops, name.split()[0])(*inputs, *numbers)

    return function, [values([1 << 16], dtype, generator).to(device) for _ in range(count)]
