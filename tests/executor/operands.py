"""Seeded operands for PTX instructions, as bits. About half of them are edge values."""

import random

# The bits of the exponent and of the fraction.
FLOATS = {
    "e4m3": (4, 3),
    "e5m2": (5, 2),
    "f16": (5, 10),
    "bf16": (8, 7),
    "f32": (8, 23),
    "f64": (11, 52),
}


def element_of(kind):
    """A kind is a PTX type, such as f16x2, and perhaps a limit on its values after a colon."""
    name, _, count = kind.split(":")[0].partition("x")
    return name, int(count or 1)


def bits_of(kind):
    name, count = element_of(kind)
    return count * (
        1 + sum(FLOATS[name]) if name in FLOATS else 1 if name == "pred" else int(name[1:])
    )


def _below(source, limit):
    return source.getrandbits(80) % limit


def _one_of(source, *choices):
    return choices[_below(source, len(choices))]


def _integer(source, bits):
    power = 1 << _one_of(source, 0, 7, 8, 15, 16, 23, 24, 31, 32, 53, 63, _below(source, bits))
    edge = _one_of(source, 0, _below(source, 70), power, power - 1, power + 1)
    any_size = source.getrandbits(1 + _below(source, bits))
    return _one_of(source, edge, edge, -edge, any_size, -any_size, source.getrandbits(bits))


def _float(source, name, limit):
    exponent_bits, fraction_bits = FLOATS[name]
    top = (1 << exponent_bits) - 1
    bias = top // 2
    fraction = source.getrandbits(fraction_bits)
    if limit == "whole":  # 1 to 3.5 in few steps, whose products and sums are exact
        exponent, fraction = bias + _below(source, 2), _below(source, 4) << fraction_bits - 2
    elif limit == "moderate":  # below 4
        exponent = bias + 1 - _below(source, 6)
    else:
        # The bounds of the other types, and of their subnormal numbers.
        bound = _one_of(source, 7, 8, 15, 16, 31, 32, 63, 64, 127, -6, -9, -14, -24, -126, -149)
        near = (bias + _below(source, 8) - 3, bias + bound - _below(source, 2))
        exponent = _one_of(source, 0, 1, top - 1, top, _below(source, top), *near, *near)
        exponent = min(max(exponent, 0), top)
        place = 1 << _below(source, fraction_bits)
        tie = fraction & -place | place
        ones = (1 << fraction_bits) - 1
        fraction = _one_of(source, 0, 0, 1, ones, tie, tie - 1, fraction, fraction)
    return (source.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


def _value(source, kind):
    name, count = element_of(kind)
    limit = kind.partition(":")[2]
    bits = bits_of(name)
    word = 0
    for _ in range(count):
        if name in FLOATS:
            element = _float(source, name, limit)
        else:
            element = _below(source, int(limit)) if limit else _integer(source, bits)
        word = word << bits | element % (1 << bits)
    return word


def operands(kind, count, seed):
    source = random.Random(f"{kind} {seed}")
    return [_value(source, kind) for _ in range(count)]
