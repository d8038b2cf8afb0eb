"""Compares the elements that ATen ops touch on the CPU with streamsan's verdicts on them.

    streamsan run --virtual --fail-on none tools/survey_footprints.py [OPINFO_REGEX] 2>/dev/null

The calls are those that OpInfo's samples make, forward, backward and in place. An element is used
if poisoning it changes a result, or if the call changes it. Only floating-point arguments are
poisoned, since a bad index could crash. A kernel may load an element that it does not use, so judge
each "certain on unused" by the CUDA source. A "missed" is a bug unless only the CPU reads it.
"""

import contextlib
import itertools
import math
import re
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

import streamsan
from streamsan import _native, _torch_observer

SAMPLES_PER_ENTRY = 40
CALLS_PER_OP = 16
ELEMENTS_PER_ARGUMENT = 12
LARGEST_TENSOR = 4096
POISONS = (math.nan, 1e4, -1e4)
HITS = ("certain on unused", "possible on used", "possible on whole", "possible on written")
# Their results are undefined, or they have no kernel on a GPU.
SKIPPED = re.compile(
    r"empty|resize|as_strided_$|transpose_$|_for_cpu|mkldnn|histogram|_local_scalar|sparse"
)
HARMED_BY_NAN = re.compile(r"linalg|cholesky|solve|qr|grid_sampler")


@dataclass
class Call:
    op: Any
    arguments: dict[str, Any]

    def on(self, device: str) -> "Call":
        """A copy with tensors of its own."""

        def move(value: Any) -> Any:
            if isinstance(value, torch.Tensor):
                return value.detach().to(device, copy=True)
            return torch.device(device) if isinstance(value, torch.device) else value

        return Call(self.op, tree_map(move, self.arguments))

    def run(self) -> Any:
        return self.op(**self.arguments)

    def tensors(self) -> dict[str, Any]:
        return {k: v for k, v in self.arguments.items() if isinstance(v, torch.Tensor)}

    def __str__(self) -> str:
        return str(tree_map_only(torch.Tensor, lambda tensor: tensor.shape, self.arguments))


class Collector(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[Any, dict[str, Call]] = defaultdict(dict)

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # An elementwise kernel loads every operand, whether or not it uses it.
        if not (op.is_view or torch.Tag.pointwise in op.tags or SKIPPED.search(op.name())):
            names = (argument.name for argument in op._schema.arguments)
            call = Call(op, dict(zip(names, args, strict=False)) | kwargs)
            tensors = [t for t in tree_leaves(call.arguments) if isinstance(t, torch.Tensor)]
            if all(t.layout == torch.strided and t.numel() <= LARGEST_TENSOR for t in tensors):
                key = str(call)
                if key not in self.calls[op]:
                    self.calls[op][key] = call.on("cpu")
        return op(*args, **kwargs)


def run_sample(entry: Any, sample: Any, collector: Collector) -> None:
    with collector:
        results = tree_leaves(entry(sample.input, *sample.args, **sample.kwargs))
        results = [each for each in results if getattr(each, "requires_grad", False)]
        if results:
            torch.autograd.backward(results, [torch.rand_like(each) for each in results])
        if entry.inplace_variant:
            with torch.no_grad():
                entry.inplace_variant(sample.input.clone(), *sample.args, **sample.kwargs)


def collect(pattern: str) -> Iterator[Call]:
    collector = Collector()
    for entry in op_db:
        is_elementwise = "Ufunc" in type(entry).__name__
        if is_elementwise or not re.search(pattern, entry.full_name):
            continue
        if torch.float32 in entry.supported_dtypes("cpu"):
            samples = entry.sample_inputs("cpu", torch.float32, entry.supports_autograd)
            for sample in itertools.islice(samples, SAMPLES_PER_ENTRY):
                with contextlib.suppress(Exception):
                    run_sample(entry, sample, collector)
    for calls in collector.calls.values():
        for call in list(calls.values())[:: math.ceil(len(calls) / CALLS_PER_OP)]:
            yield call
            # The samples want every gradient.
            mask = call.arguments.get("output_mask", [])
            for wanted in itertools.compress(range(len(mask)), mask):
                alone = [output == wanted for output in range(len(mask))]
                yield Call(call.op, call.arguments | {"output_mask": alone})


def element(tensor: Any, number: int) -> Any:
    for size in reversed(tensor.shape):
        number, index = divmod(number, size)
        tensor = tensor.select(-1, index)
    return tensor


def bits(tensor: Any) -> bytes:
    return bytes(tensor.resolve_conj().resolve_neg().numpy().tobytes())


def outcome(call: Call, poisoned: str = "", number: int = 0, poison: float = 0) -> list[Any]:
    """The results and arguments afterwards, without the poison. Empty if it is overwritten."""
    own = call.on("cpu")
    if poisoned:
        place = element(own.arguments[poisoned], number)
        original, planted = place.clone(), bits(place.fill_(poison))
    torch.default_generator.manual_seed(0)
    results = own.run()
    if poisoned:
        if bits(place) != planted:
            return []
        place.copy_(original)
    if "output_mask" in own.arguments:  # the CPU computes some gradients unasked
        results = list(itertools.compress(results, own.arguments["output_mask"]))
    leaves = tree_leaves((results, own.tensors()))
    return [bits(each) if isinstance(each, torch.Tensor) else each for each in leaves]


def is_used(call: Call, name: str, number: int, expected: list[Any]) -> bool:
    for poison in POISONS[1:] if HARMED_BY_NAN.search(call.op.name()) else POISONS:
        try:
            if outcome(call, name, number, poison) != expected:
                return True
        except RuntimeError:
            return True
    return False


def forget_findings() -> None:
    """In one session, races between the same lines are one finding, with one certainty."""
    _torch_observer.stop()
    _native.end_session()
    _native.start_session(_native.Options())
    _torch_observer.start()


def verdict(call: Call, name: str, number: int | None, write: bool, side: Any) -> str:
    """On touching one element, or all, while the call runs. The call is last, as it may block."""
    own = call.on("cuda")
    target = own.arguments[name] if number is None else element(own.arguments[name], number)
    torch.cuda.synchronize()
    forget_findings()
    with streamsan.check(raise_on_race=False) as report:
        with torch.cuda.stream(side):
            kept = target.mul_(1) if write else target * 1
        own.run()
        torch.cuda.synchronize()
        del kept
    certainties = {each["certainty"] for each in report.findings if each["kind"] == "race"}
    return "certain" if "certain" in certainties else "possible" if certainties else "missed"


def judge(call: Call, side: Any) -> Iterator[tuple[str, str]]:
    """Yields each argument's name with what became of each probe of it."""
    expected = outcome(call)
    if outcome(call) != expected:
        return
    after = call.on("cpu")
    after.run()
    for name, tensor in call.tensors().items():
        count = tensor.numel()
        if count == 0 or not tensor.is_floating_point():
            continue
        steps = ELEMENTS_PER_ARGUMENT - 1
        numbers = sorted({step * (count - 1) // steps for step in range(steps + 1)})
        used = [number for number in numbers if is_used(call, name, number, expected)]
        unused = [number for number in numbers if number not in used]
        for place in {*unused[:1], *unused[-1:]} if used else [None]:
            is_certain = verdict(call, name, place, True, side) == "certain"
            yield name, "certain on unused" if is_certain else "not certain on unused"
        for number in {*used[:1], *used[-1:]}:
            yield name, verdict(call, name, number, True, side) + " on used"
        if used and unused:
            yield name, verdict(call, name, None, True, side) + " on whole"
        if bits(after.arguments[name]) != bits(tensor):
            yield name, verdict(call, name, None, False, side) + " on written"


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    side = torch.cuda.Stream()
    totals: Counter[str] = Counter()
    shown = set()
    calls = list(collect(sys.argv[1] if sys.argv[1:] else ""))
    for call in calls:
        try:
            results = list(judge(call, side))
        except (RuntimeError, TypeError, IndexError):
            results = [("", "calls that could not be judged")]
        for name, result in results:
            totals[result] += 1
            is_hit = result.startswith("missed") or result in HITS
            if is_hit and (call.op, name, result) not in shown:
                shown.add((call.op, name, result))
                print(f"{result}: {call.op} {name} in {call}", flush=True)
    print(f"{len(calls)} calls of {len({call.op for call in calls})} ops")
    for result, count in sorted(totals.items()):
        print(f"{count:6} {result}")


if __name__ == "__main__":
    main()
