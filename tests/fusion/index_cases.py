"""Seeded graphs of views, concatenations, gathers and reductions, and cases of the layers' ops.

The graphs work on small whole numbers, so that their results are exact in any order of summation.
"""

import math
import random

import torch
from cases import run_steps, strided, values
from tracing import eager, group_of

from streamsan import fusion

SIZES = [1, 2, 3, 4, 6, 8, 16, 17, 24, 32, 64, 100, 264, 1001]
MOST_ELEMENTS = 60_000


class Maker:
    def __init__(self, seed, device, dtype):
        self.choose, self.device = random.Random(seed), device
        self.generator = torch.Generator().manual_seed(seed)
        self.dtype = dtype or self.choose.choice(
            [torch.float32] * 3 + [torch.bfloat16, torch.int64]
        )
        self.inputs, self.known, self.steps = [], [], []

    def input(self, sizes, low=-3, high=4, dtype=None):
        x = torch.randint(low, high, sizes, generator=self.generator).to(dtype or self.dtype)
        self.inputs.append(strided(x, self.choose, self.device))
        return ("input", len(self.inputs) - 1)

    def indices(self, sizes, extent, low=0):
        return self.input(sizes, low, extent, torch.int64)

    def like(self, sizes):
        """An earlier value of this shape, or a new input."""
        fitting = [("step", i) for i, x in enumerate(self.known) if list(x.shape) == list(sizes)]
        return (
            self.choose.choice(fitting)
            if fitting and self.choose.random() < 0.6
            else self.input(sizes)
        )

    def factors(self, count):
        sizes = []
        while count > 1 and len(sizes) < 3:
            sizes.append(self.choose.choice([n for n in range(1, count + 1) if count % n == 0]))
            count //= sizes[-1]
        return [*sizes, -1]

    def view_step(self, x, shape, d):
        choose, n = self.choose, shape[d]
        start = choose.choice([0, n // 2, choose.randrange(n)])
        return choose.choice(
            [
                ("reshape", x, self.factors(math.prod(shape))),
                ("permute", x, choose.sample(range(len(shape)), len(shape))),
                ("transpose", x, d, -1),
                (
                    "slice",
                    x,
                    d,
                    start,
                    choose.choice([n, start + (n + 1) // 2]),
                    choose.choice([1, 1, 2]),
                ),
                ("select", x, d, start - n),
                ("unsqueeze", x, d),
                ("squeeze", x),
                ("expand", x, [2, *(3 if size == 1 else -1 for size in shape)]),
                ("flatten", x, d),
            ]
        )

    def indexing_step(self, x, shape, d):
        choose, n = self.choose, shape[d]
        other = choose.choice([n, 8, 3])
        changed = [*shape[:d], other, *shape[d + 1 :]]
        longer = [*shape[:d], n + other, *shape[d + 1 :]]
        return choose.choice(
            [
                lambda: (
                    "cat",
                    choose.sample([x, x, self.like(changed)], choose.choice([2, 3])),
                    d,
                ),
                lambda: ("stack", [x, self.like(shape)], d),
                lambda: ("roll", x, [other], [d]),
                lambda: ("roll", x, [-other, n // 2], [d, -1]),
                lambda: (
                    "constant_pad_nd",
                    x,
                    [choose.choice([0, 1, 8]) for _ in range(2 * (d + 1))],
                    2,
                ),
                lambda: ("slice_backward", x, longer, d, other, n + other, 1),
                lambda: ("select_backward", x, [*shape[:d], other, *shape[d:]], d, -1),
                lambda: ("slice_scatter", self.like(longer), x, d, 0, n, 1),
                lambda: ("index_select", x, d, self.indices([other], n)),
                lambda: ("gather", x, d, self.indices(changed, n)),
                lambda: ("index", x, [*[None] * d, self.indices([2, other], n, -n)]),
                lambda: (
                    "index",
                    x,
                    [
                        self.indices([other], size) if i in (0, d) else None
                        for i, size in enumerate(shape)
                    ],
                ),
                lambda: ("embedding", x, self.indices([3, other], shape[0])),
            ]
        )()

    def step(self, x, shape):
        choose = self.choose
        kind = choose.choice(
            ["view"] * 3 + ["indexing", "indexing", "pointwise", "pointwise", "reduction"]
        )
        if not shape or kind == "pointwise":
            earlier = ("step", choose.randrange(len(self.known))) if self.known else x
            other = choose.choice([earlier, None]) or self.like(
                shape[choose.randint(0, len(shape)) :]
            )
            return choose.choice(
                [
                    ("add", x, other),
                    ("maximum", other, x),
                    ("neg", x),
                    ("clone", x, torch.contiguous_format),
                ]
            )
        if kind == "reduction":
            dims = choose.sample(range(len(shape)), choose.randint(1, len(shape)))
            return choose.choice(["sum", "sum", "amax", "amin"]), x, dims, choose.random() < 0.6
        return (self.view_step if kind == "view" else self.indexing_step)(
            x, shape, choose.randrange(len(shape))
        )

    def function(self, steps, outputs):
        def placed(argument):
            if isinstance(argument, tuple):
                return (argument[1] + len(self.inputs) * (argument[0] == "step"),)
            return [*map(placed, argument)] if isinstance(argument, list) else argument

        steps = [(op, *map(placed, arguments)) for op, *arguments in steps]
        return run_steps(steps, [len(self.inputs) + each for each in outputs])

    def try_step(self, step):
        function = self.function([*self.steps, step], [len(self.steps)])
        try:
            (made,) = group_of(function, len(self.inputs)).explain(*self.inputs).outputs
        except fusion.Unfusible:
            return
        if not 0 < math.prod(made.sizes) <= MOST_ELEMENTS:
            return
        # What the fuser accepts, eager must accept too.
        (result,) = eager(function, *self.inputs)
        if result.abs().max() < 2**9:
            self.steps.append(step)
            self.known.append(result)


def index_case(seed, device, dtype=None):
    maker = Maker(seed, device, dtype)
    choose, shape = maker.choose, [MOST_ELEMENTS + 1]
    while math.prod(shape) > MOST_ELEMENTS // 3:
        shape = [choose.choice(SIZES) for _ in range(choose.randint(1, 4))]
    maker.try_step(("add", maker.input(shape), maker.input(shape[-1:])))
    length = choose.randint(3, 9)
    while len(maker.steps) < length:
        place = max(choose.randrange(len(maker.known)) for _ in range(4))
        maker.try_step(maker.step(("step", place), list(maker.known[place].shape)))
    outputs = {length - 1, choose.randrange(length), choose.randrange(length)}
    return maker.function(maker.steps, sorted(outputs)), maker.inputs


def results(ops, made, count):
    return [ops.result(made, index) for index in range(count)]


def layer_norm_backward(ops, x, y, w, classes, n):
    _, mean, scale = results(ops, ops.native_layer_norm(x, [n], w, w, 1e-5), 3)
    made = results(ops, ops.native_layer_norm_backward(y, x, [n], mean, scale, w, w, [True] * 3), 3)
    return [*made, ops.sum(made[0], [0])]


def batch_norm(ops, x, y, w, classes, n):
    norm = ops._native_batch_norm_legit_functional(x, w, w, w, ops.abs(w), True, 0.1, 1e-5)
    out, _, _, mean, variance = results(ops, norm, 5)
    fixed = ops._native_batch_norm_legit_no_training(y, w, None, w, ops.abs(w), 0.1, 0.5)
    return [ops.relu(out), mean, variance, ops.result(fixed, 0)]


def batch_norm_backward(ops, x, y, w, classes, n):
    variance, mean = results(ops, ops.var_mean(x, [0], False, False), 2)
    statistics = mean, ops.rsqrt(variance), True, 1e-5, [True] * 3
    return results(ops, ops.native_batch_norm_backward(y, x, w, None, None, *statistics), 3)


def likelihood(reduction, is_weighted):
    def function(ops, x, y, w, classes, n):
        arguments = classes, ops.abs(w) if is_weighted else None, reduction, -100
        scores = ops._log_softmax(x, 1, False)
        loss, weight = results(ops, ops.nll_loss_forward(scores, *arguments), 2)
        return [loss, ops.nll_loss_backward(ops.cos(ops.mul(loss, 0)), scores, *arguments, weight)]

    return function


def softmax_by_hand(ops, x, y, w, classes, n):
    weights = ops.exp(ops.sub(x, ops.amax(x, [1], True)))
    return ops.div(weights, ops.sum(weights, [1], True))


LAYER_OPS = {
    "layer norm backward": layer_norm_backward,
    "batch norm": batch_norm,
    "batch norm backward": batch_norm_backward,
    "likelihood": likelihood(1, False),
    "weighted likelihood": likelihood(1, True),
    "likelihood of each row": likelihood(0, True),
    "summed likelihood": likelihood(2, False),
    "cross-entropy": lambda ops, x, y, w, classes, n: ops.cross_entropy_loss(x, classes),
    "softmax by hand": softmax_by_hand,
    "softmax of columns": lambda ops, x, y, w, classes, n: ops.softmax(ops.add(x, y), 0),
    "variance of columns": lambda ops, x, y, w, classes, n: ops.var(
        ops.mul(x, y), [0], True, False
    ),
    "standardising all": lambda ops, x, y, w, classes, n: ops.div(
        x, ops.std(y, [0, 1], True, True)
    ),
}
LAYER_SHAPES = [
    (5, 7),
    (33, 64),
    (200, 768),
    (70, 1001),
    (4200, 24),
    (66, 4096),
    (9, 50257),
    (65, 9000),
]


def layer_case(seed, device):
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    name = sorted(LAYER_OPS)[seed % len(LAYER_OPS)]
    rows, n = choose.choice(LAYER_SHAPES)
    # With halves, the statistics of batch norm and the roundings of a hand-written softmax differ.
    has_halves = "batch" not in name and "hand" not in name
    dtype = choose.choice([torch.float32, torch.float64, *[torch.bfloat16] * has_halves])
    x, y, w = (
        values(sizes, dtype, generator, special=False) for sizes in ([rows, n], [rows, n], [n])
    )
    classes = torch.randint(n, [rows], generator=generator)
    classes[::3] = -100

    def function(ops, *inputs):
        return LAYER_OPS[name](ops, *inputs, n)

    function.steps = name, rows, n, dtype
    return function, [strided(x, choose, device), *(each.to(device) for each in (y, w, classes))]
