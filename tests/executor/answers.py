"""Runs the cases of instructions.py on whichever GPU there is, and compares sets of answers.

python tests/executor/answers.py save FILE.npz [--seed N] [--threads N]     on a real GPU
streamsan run --virtual tests/executor/answers.py compare FILE.npz
"""

import argparse
import ctypes
import functools
import sys

import numpy
import torch
from instructions import GROUPS
from operands import FLOATS, bits_of, element_of, operands

BLOCK = 32
HEADER = ".version 8.4\n.target sm_89\n.address_size 64\n"
KERNEL = """
.visible .entry {name}(.param .u64 table) {{
  .reg .b32 %index, %word, %near;
  .reg .b64 %row, %own;
  .shared .align 16 .b8 tile[512];
  mov.u32 %word, %tid.x;
  mov.u32 %near, tile;
  mad.lo.u32 %near, %word, 16, %near;
  mov.u32 %index, %ctaid.x;
  mad.lo.u32 %index, %index, 32, %word;
  ld.param.u64 %own, [table];
  mad.wide.u32 %own, %index, {row_bytes}, %own;
  {body}
  ret;
}}
"""
# A thread's row has 16 bytes of its own, its results and its operands, in words of 64 bits.
RESULTS, OPERANDS, ROW = 2, 6, 16


def kernel_of(name, case):
    before, after = [], []
    for letter, kinds, first in (("a", case.inputs, OPERANDS), ("d", case.outputs, RESULTS)):
        for place, kind in enumerate(kinds):
            register, at, bits = f"%{letter}{place}", f"[%own+{8 * (first + place)}]", bits_of(kind)
            before.append(f".reg .{'pred' if bits == 1 else f'b{max(bits, 16)}'} {register};")
            if letter == "a" and bits == 1:
                before.append(f"ld.global.b32 %word, {at}; setp.ne.b32 {register}, %word, 0;")
            elif letter == "a":
                before.append(f"ld.global.b{bits} {register}, {at};")
            elif bits == 1:
                after.append(f"selp.b32 %word, 1, 0, {register}; st.global.b32 {at}, %word;")
            else:
                after.append(f"st.global.b{bits} {at}, {register};")
    return KERNEL.format(
        name=name, row_bytes=8 * ROW, body="\n  ".join([*before, case.text, *after])
    )


def module_of(cases):
    return HEADER + "".join(kernel_of(f"case{place}", case) for place, case in enumerate(cases))


def key_of(case):
    return f"{case.text} {' '.join(case.outputs + case.inputs)}"


@functools.cache
def _column(kind, threads, seed):
    return numpy.array(operands(kind, threads, seed), dtype=numpy.uint64)


def operands_of(case, threads, seed):
    columns = [_column(kind, threads, (seed, place)) for place, kind in enumerate(case.inputs)]
    return numpy.stack(columns, axis=1)


def _call(function, *arguments):
    result = getattr(ctypes.CDLL("libcuda.so.1"), function)(*arguments)
    assert result == 0, f"{function} gave {result}"


def answers_to(cases, threads, seed):
    """For each case, a row of results for each thread."""
    torch.zeros(1, device="cuda")
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    _call("cuModuleLoadData", ctypes.byref(module), module_of(cases).encode())
    for place, case in enumerate(cases):
        rows = numpy.zeros((threads, ROW), dtype=numpy.uint64)
        rows[:, OPERANDS : OPERANDS + len(case.inputs)] = operands_of(case, threads, seed)
        table = torch.from_numpy(rows).cuda()
        address = ctypes.c_void_p(table.data_ptr())
        arguments = ctypes.pointer(ctypes.pointer(address))
        _call("cuModuleGetFunction", ctypes.byref(kernel), module, f"case{place}".encode())
        _call(
            "cuLaunchKernel", kernel, threads // BLOCK, 1, 1, BLOCK, 1, 1, 0, None, arguments, None
        )
        yield table.cpu().numpy()[:, RESULTS : RESULTS + len(case.outputs)]


def _numbers(words, kind):
    name, count = element_of(kind)
    dtype = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
    words = torch.from_numpy(words.copy()).reshape(-1, 1)
    return words.view(dtype[name])[:, :count].double()


def _agree(case, ours, theirs):
    kind = case.outputs[0]
    agree = ours == theirs
    if case.bound is not None or kind == "f64":  # the bits inside a double's NaN are not promised
        assert element_of(kind)[0] in FLOATS
        close = torch.isclose(
            _numbers(ours, kind), _numbers(theirs, kind), *(case.bound or ()), equal_nan=True
        )
        close &= case.bound is not None or _numbers(ours, kind).isnan()
        agree |= close.all(dim=1).reshape(ours.shape).numpy()
    return agree.all(axis=1)


def differences(group, saved):
    """A line for each case in which this GPU's answers are not the saved ones."""
    cases, (threads, seed) = list(group()), saved["settings"].tolist()
    expected = dict(zip(saved["keys"], numpy.split(saved["answers"], saved["ends"]), strict=False))
    for case, ours in zip(cases, answers_to(cases, threads, seed), strict=True):
        theirs = expected[key_of(case)].T
        wrong = numpy.flatnonzero(~_agree(case, ours, theirs))
        rows = (operands_of(case, threads, seed), ours, theirs)
        examples = [
            "{} gives {}, not {}".format(*(" ".join(map(hex, row[thread])) for row in rows))
            for thread in wrong[:3]
        ]
        if examples:
            yield f"{case.text} differs {len(wrong)} times: {'; '.join(examples)}"


def save(path, threads, seed):
    cases = [case for group in GROUPS for case in group()]
    answers = [each.T for each in answers_to(cases, threads, seed)]
    numpy.savez_compressed(
        path,
        settings=[threads, seed],
        keys=[key_of(case) for case in cases],
        answers=numpy.concatenate(answers),
        ends=numpy.cumsum([len(each) for each in answers]),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=4096, help=f"a multiple of {BLOCK}")
    options = parser.parse_args()
    if options.action == "save":
        return save(options.file, options.threads, options.seed)
    saved = dict(numpy.load(options.file))
    lines = [line for group in GROUPS for line in differences(group, saved)]
    print(*lines, f"{len(lines)} of {len(saved['keys'])} cases differ", sep="\n")
    return bool(lines)


if __name__ == "__main__":
    sys.exit(main())
