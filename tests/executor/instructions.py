"""The PTX instructions on which the executor is compared with a GPU, each in all its forms.

A case's text reads %a0, %a1... and writes %d0, %d1... It may use 16 bytes of global memory at %own,
and 16 of shared memory at %near.
"""

import dataclasses
import itertools

from operands import bits_of

INTEGERS = "s16 u16 s32 u32 s64 u64"
WORDS = "b16 b32 b64"
ROUNDING = "rn rz rm rp"
TO_WHOLE = "rni rzi rmi rpi"
ORDERED = "eq ne lt le gt ge"
UNORDERED = "equ neu ltu leu gtu geu num nan"


@dataclasses.dataclass(frozen=True)
class Case:
    text: str
    outputs: list
    inputs: list
    bound: tuple | None = None  # of the relative and the absolute error, if it is approximate


def forms(pattern, *choices):
    """Fills a pattern with each combination of words. A `-` leaves its qualifier out."""
    for words in itertools.product(*map(str.split, choices)):
        yield pattern.format(*words).replace(".-", "")


def plain(pattern, *choices, bound=None):
    """The pattern is an opcode, and then the kinds of its result and operands."""
    for form in forms(pattern, *choices):
        opcode, output, *inputs = form.split()
        yield Case(f"{opcode} %d0, {registers('a', len(inputs))};", [output], inputs, bound)


def written(pattern, *choices, bound=None):
    """The pattern has the kinds of results, those of operands, and the text, parted by ` / `."""
    for form in forms(pattern, *choices):
        outputs, inputs, text = form.split(" / ")
        yield Case(text, outputs.split(), inputs.split(), bound)


def registers(letter, count, first=0):
    return ", ".join(f"%{letter}{first + place}" for place in range(count))


def integers():
    both = "add sub min max div rem mul.lo mul.hi"
    yield from plain("{0}.{1} {1} {1} {1}", both, INTEGERS)
    yield from plain("{0}.{1} {1} {1} {1} {1}", "mad.lo mad.hi sad", INTEGERS)
    yield from plain("{0}.{1} {1} {1}", "abs neg", "s16 s32 s64")
    yield from plain("{0}.sat.s32 s32 s32 s32", "add sub")
    yield from plain("{0}.hi.sat.s32 s32 s32 s32 s32", "mad mad24")
    for narrow, wide in ((16, 32), (32, 64)):
        yield from plain(f"mul.wide.{{0}}{narrow} b{wide} b{narrow} b{narrow}", "s u")
        yield from plain(f"mad.wide.{{0}}{narrow} b{wide} b{narrow} b{narrow} b{wide}", "s u")
    yield from plain("mul24.{0}.{1} {1} {1} {1}", "lo hi", "s32 u32")
    yield from plain("mad24.{0}.{1} {1} {1} {1} {1}", "lo hi", "s32 u32")
    yield from plain("{0}.{1}.{2} b32 b32 b32 b32", "dp4a dp2a.lo dp2a.hi", "s32 u32", "s32 u32")
    yield from written(
        "{1} {1} {1} / {1} {1} {1} {1} / {0}.cc.{1} %d0, %a0, %a1; "
        "{0}c.cc.{1} %d1, %a2, %a3; {0}c.{1} %d2, %a0, %a3;",
        "add sub",
        "u32 s32 u64",
    )
    yield from written(
        "{0} {0} / {0} {0} {0} / mad.lo.cc.{0} %d0, %a0, %a1, %a2; madc.hi.{0} %d1, %a0, %a1, %a2;",
        "u32 s32 u64",
    )


def bits():
    yield from plain("{0}.{1} {1} {1} {1}", "and or xor", f"pred {WORDS}")
    yield from plain("{0}.{1} {1} {1}", "not cnot", WORDS)
    yield from plain("shl.{0} {0} {0} u32", WORDS)
    yield from plain("shr.{0} {0} {0} u32", f"{WORDS} {INTEGERS}")
    yield from plain("shf.{0}.{1}.b32 b32 b32 b32 u32", "l r", "clamp wrap")
    yield from plain("prmt.b32.{0} b32 b32 b32 b32", "- f4e b4e rc8 ecl ecr rc16")
    yield from plain("bfe.{0} {0} {0} u32:256 u32:{1}", "s32 u32 s64 u64", "70 256")
    yield from plain("bfi.{0} {0} {0} {0} u32:70 u32:{1}", "b32 b64", "70 256")
    yield from plain("bfind.{0}.{1} u32 {1}", "- shiftamt", "s32 u32 s64 u64")
    yield from plain("{0}.{1} u32 {1}", "popc clz", "b32 b64")
    yield from plain("brev.{0} {0} {0}", "b32 b64")
    yield from plain("bmsk.{0}.b32 b32 u32 u32", "clamp wrap")
    yield from plain("szext.{0}.{1} {1} {1} u32", "clamp wrap", "s32 u32")
    yield from written("b32 / b32 u32:32 / fns.b32 %d0, %a0, %a1, {0};", "0 1 3 -1 -2")
    yield from written("b32 / b32 b32 b32 / lop3.b32 %d0, %a0, %a1, %a2, {0};", "0x1b 0x96 0xea")
    yield from written("b64 / b32 b32 / mov.b64 %d0, {{%a0, %a1}};")
    yield from written("b64 / b16 b16 / mov.b64 %d0, {{%a0, %a1, %a1, %a0}};")
    yield from written("b16 b16 / b32 / mov.b32 {{%d0, %d1}}, %a0;")


def floats():
    for qualifiers, kind in (("- ftz sat ftz.sat", "f32"), ("-", "f64")):
        choices = (ROUNDING, qualifiers, kind)
        yield from plain("{3}.{0}.{1}.{2} {2} {2} {2}", *choices, "add sub mul")
        yield from plain("fma.{0}.{1}.{2} {2} {2} {2} {2}", *choices)
    for flushing, kind in (("- ftz", "f32"), ("-", "f64")):
        yield from plain("div.{0}.{1}.{2} {2} {2} {2}", ROUNDING, flushing, kind)
        yield from plain("{3}.{0}.{1}.{2} {2} {2}", ROUNDING, flushing, kind, "rcp sqrt")
        yield from plain("{0}.{1}.{2} {2} {2}", "abs neg", flushing, kind)
        yield from plain("{0}.{1}.{2} {2} {2} {2}", "min max", flushing, kind)
        yield from plain("copysign.{0} {0} {0} {0}", kind)
    yield from plain("{0}.{1}.NaN.f32 f32 f32 f32", "min max", "- ftz")
    for qualifiers, kinds in (("- ftz sat", "f16 f16x2"), ("-", "bf16 bf16x2")):
        yield from plain("fma.rn.{0}.{1} {1} {1} {1} {1}", f"{qualifiers} relu", kinds)
        yield from plain("{0}.{1} {1} {1}", "abs neg", kinds)
        yield from plain("{0}.{1}.{2} {2} {2} {2}", "min max", "- NaN", kinds)
    yield from plain("{0}.{1}.{2} {2} {2} {2}", "add sub mul", "- ftz sat", "f16 f16x2")


def approximations():
    tiny = 2**-126
    single = (2**-21, tiny)
    yield from plain("{0}.approx.{1}.f32 f32 f32", "rcp sqrt rsqrt ex2", "- ftz", bound=single)
    yield from plain("div.{0}.{1}.f32 f32 f32 f32", "approx full", "- ftz", bound=single)
    yield from plain("lg2.approx.{0}.f32 f32 f32", "- ftz", bound=(2**-21, 2**-22))
    yield from plain("{0}.approx.{1}.f32 f32 f32:moderate", "sin cos", "- ftz", bound=(0, 2**-20))
    yield from plain("tanh.approx.f32 f32 f32", bound=(2**-11, tiny))
    yield from plain("{0}.approx.ftz.f64 f64 f64", "rcp rsqrt", bound=(2**-19, 2**-1021))
    yield from plain("rsqrt.approx.f64 f64 f64", bound=(2**-51, 0))
    yield from plain("{0}.approx.{1} {1} {1}", "ex2 tanh", "f16 f16x2", bound=(2**-9, 2**-24))


def comparisons():
    yield from plain("setp.{0}.{1} pred {1} {1}", ORDERED, INTEGERS)
    yield from plain("setp.{0}.{1} pred {1} {1}", "lo ls hi hs", "u16 u32 u64")
    yield from plain("setp.{0}.{1} pred {1} {1}", f"{ORDERED} {UNORDERED}", "f16 f32 f64")
    yield from plain("setp.{0}.ftz.{1} pred {1} {1}", "eq lt geu", "f16 f32")
    yield from plain("set.{0}.{1}.{2} {1} {2} {2}", "lt ne", "u32 s32 f32", "s32 u64 f32 f64")
    yield from plain("set.{0}.{1}.f16x2 {1} f16x2 f16x2", "lt equ", "u32 f16x2")
    yield from plain("selp.{0} {0} {0} {0} pred", f"{WORDS} f32 f64")
    yield from plain("slct.{0}.{1} {0} {0} {0} {1}", "b32 b64", "s32 f32")
    tests = "finite infinite number notanumber normal subnormal"
    yield from plain("testp.{0}.{1} pred {1}", tests, "f32 f64")
    yield from written(
        "pred pred / {1} {1} pred / setp.lt.{0}.{1} %d0|%d1, %a0, %a1, !%a2;",
        "and or xor",
        "s32 f32 f16x2",
    )


def conversions():
    all_integers = f"s8 u8 {INTEGERS}"
    yield from plain("cvt.{0}.{1} {0} {1}", all_integers, all_integers)
    yield from plain("cvt.sat.{0}.{1} {0} {1}", "s8 u8 s16 u16", "s32 u32 s64 u64")
    yield from plain("cvt.sat.{0}.{1} {0} {1}", "s32 u32", "s64 u64")
    yield from plain("cvt.{0}.{1}.{2} {1} {2}", ROUNDING, "f16 f32 f64", all_integers)
    yield from plain("cvt.{0}.{1}.{2} {1} {2}", TO_WHOLE, all_integers, "f16 f32 f64")
    yield from plain("cvt.{0}.ftz.{1}.f32 {1} f32", TO_WHOLE, "s32 u64")
    yield from plain("cvt.{0}.{1}.{1} {1} {1}", f"{TO_WHOLE} sat", "f16 f32 f64")
    yield from plain("cvt.{0}.ftz.f32.f32 f32 f32", f"- {TO_WHOLE}")
    yield from plain("cvt.{0}.{1}.f32.f64 f32 f64", ROUNDING, "- ftz sat")
    yield from plain("cvt.{0}.f16.{1} f16 {1}", ROUNDING, "f32 f64")
    yield from plain("cvt.{0}.f64.f32 f64 f32", "- ftz")
    yield from plain("cvt.{0}.f16 {0} f16", "f32 f64")
    yield from plain("cvt.f32.bf16 f32 bf16")
    clamping = "- relu satfinite"
    yield from plain("cvt.{0}.{1}.{2}.f32 {2} f32", "rn rz", clamping, "f16 bf16")
    yield from plain("cvt.{0}.{1}.{2}.f32 {2} f32 f32", "rn rz", clamping, "f16x2 bf16x2")
    yield from plain("cvt.rna.{0}.tf32.f32 f32 f32", "- satfinite")
    bytes_ = ("- relu", "e4m3x2 e5m2x2")
    yield from plain("cvt.rn.satfinite.{0}.{1}.f32 {1} f32 f32", *bytes_)
    yield from plain("cvt.rn.satfinite.{0}.{1}.f16x2 {1} f16x2", *bytes_)
    yield from plain("cvt.rn.{0}.f16x2.{1} f16x2 {1}", *bytes_)


def warps():
    yield from written(
        "b32 pred / b32 u32:40 / shfl.sync.{0}.b32 %d0|%d1, %a0, %a1, {1}, -1;",
        "up down bfly idx",
        "0 31 0x181f 0x1c00 0x100f",
    )
    yield from written("b32 / pred / vote.sync.ballot.b32 %d0, {0}%a0, -1;", "!")
    yield from written(
        "pred / u32:40 / setp.ne.u32 %d0, %a0, 0; vote.sync.{0}.pred %d0, %d0, -1;", "all any uni"
    )
    yield from written("b32 / {0}:5 / match.any.sync.{0} %d0, %a0, -1;", "b32 b64")
    yield from written("b32 pred / b32:{0} / match.all.sync.b32 %d0|%d1, %a0, -1;", "1 2")
    yield from written("{1} / {1} / redux.sync.{0}.{1} %d0, %a0, -1;", "add min max", "s32 u32")
    yield from written("b32 / b32 / redux.sync.{0}.b32 %d0, %a0, -1;", "and or xor")
    yield from written("u32 / pred / bar.red.popc.u32 %d0, 0, %a0;")
    yield from written("b32 / b32 / movmatrix.sync.aligned.m8n8.trans.b16 %d0, %a0;")


def memory():
    for space, at in (("global", "[%own]"), ("shared", "[%near]")):
        yield from written(
            f"{{0}} / b64 / st.{space}.b64 {at}, %a0; ld.{space}.{{1}} %d0, {at};",
            "b32 b64",
            "s8 u8 s16 u16 s32 u32",
        )
        for operations, kinds in (
            ("add", "u32 s32 u64 f32 f64"),
            ("add.noftz", "f16 f16x2"),
            ("min max", "u32 s32 u64 s64"),
            ("inc dec", "u32"),
            ("and or xor exch", "b32 b64"),
        ):
            for operation, kind in itertools.product(operations.split(), kinds.split()):
                word = f"{space}.b{bits_of(kind)}"
                yield from written(
                    f"{kind} {kind} / {kind} {kind} / st.{word} {at}, %a0; "
                    f"atom.{space}.{operation}.{kind} %d0, {at}, %a1; ld.{word} %d1, {at};"
                )
        yield from written(
            f"{{0}} {{0}} / {{0}}:3 {{0}}:3 {{0}} / st.{space}.{{0}} {at}, %a0; "
            f"atom.{space}.cas.{{0}} %d0, {at}, %a1, %a2; ld.{space}.{{0}} %d1, {at};",
            WORDS,
        )
    yield from written(
        "b64 b64 / b64 b64 / st.global.v2.b64 [%own], {{%a0, %a1}}; "
        "cp.async.ca.shared.global [%near], [%own], 16, {0}; cp.async.wait_all; "
        "ld.shared.v2.b64 {{%d0, %d1}}, [%near];",
        "0 4 8 16",
    )
    for count, transposing in itertools.product((1, 2, 4), ("", ".trans")):
        load = f"ldmatrix.sync.aligned.m8n8.x{count}{transposing}.shared.b16"
        text = f"st.shared.v2.b64 [%near], {{%a0, %a1}}; bar.sync 0; {load} "
        yield Case(f"{text}{{{registers('d', count)}}}, [%near];", ["b32"] * count, ["b64"] * 2)


def _product(opcode, kinds, counts, bound=None):
    a, b, c = counts
    groups = (registers("d", c), registers("a", a), registers("a", b, a), registers("a", c, a + b))
    text = f"mma.sync.aligned.{opcode} {', '.join('{' + group + '}' for group in groups)};"
    inputs = [kind for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]
    return Case(text, [kinds[2].split(":")[0]] * c, inputs, bound)


def products():
    """Tensor cores cut off low bits as they add, so only sums that lose none are exact."""
    for depth, name, kind, total, counts, bound in (
        (8, "f16", "f16x2", "f32", (2, 1, 4), (0, 2**-16)),
        (16, "f16", "f16x2", "f32", (4, 2, 4), (0, 2**-16)),
        (16, "f16", "f16x2", "f16x2", (4, 2, 2), (2**-10, 2**-16)),
        (8, "bf16", "bf16x2", "f32", (2, 1, 4), (0, 2**-16)),
        (16, "bf16", "bf16x2", "f32", (4, 2, 4), (0, 2**-16)),
        (4, "tf32", "f32", "f32", (2, 1, 4), (0, 2**-16)),
        (8, "tf32", "f32", "f32", (4, 2, 4), (0, 2**-16)),
        (32, "e4m3", "e4m3x4", "f32", (4, 2, 4), (0, 2**-16)),
        (32, "e5m2", "e5m2x4", "f32", (4, 2, 4), (0, 2**-16)),
    ):
        opcode = f"m16n8k{depth}.row.col.{total[:3]}.{name}.{name}.{total[:3]}"
        for limit, own_bound in (("whole", None), ("moderate", bound)):
            kinds = [f"{each}:{limit}" for each in (kind, kind, total)]
            yield _product(opcode, kinds, counts, own_bound)
    for shape, counts in (("m8n8k16", (1, 1, 2)), ("m16n8k16", (2, 1, 4)), ("m16n8k32", (4, 2, 4))):
        for opcode in forms(f"{shape}.row.col.{{}}.s32.{{}}.s8.s32", "- satfinite", "s8 u8"):
            yield _product(opcode, ["b32"] * 3, counts)
    yield _product("m16n8k64.row.col.s32.s4.u4.s32", ["b32"] * 3, (4, 2, 4))
    yield _product("m8n8k4.row.col.f64.f64.f64.f64", ["f64:moderate"] * 3, (1, 1, 2))


GROUPS = (integers, bits, floats, approximations, comparisons, conversions, warps, memory, products)
