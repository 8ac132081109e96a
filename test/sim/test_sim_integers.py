"""Integer and bit instructions, against Python's integers."""

import operator

import numpy as np
import pytest
from sim_cuda import use_device
from sim_instructions import DTYPES, combinations, edge_values, execute, wrapped

INTEGERS = ["s16", "u16", "s32", "u32", "s64", "u64"]
AMOUNTS = np.array([0, 1, 5, 15, 16, 31, 32, 33, 63, 64, 65, 200], np.uint32)
WORDS = edge_values(np.uint32, random=4)


def setup_module():
    use_device()


def check(code, dtype, reference, *values):
    inputs = combinations(*values)
    expected = map(reference, *(array.tolist() for array in inputs))
    np.testing.assert_array_equal(execute(code, dtype, *inputs), wrapped(expected, dtype))


def width(name):
    return int(name[1:])


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul.lo": operator.mul,
    "min": min,
    "max": max,
    "div": lambda a, b: truncated_quotient(a, b) if b else -1,
    "rem": lambda a, b: a - b * truncated_quotient(a, b) if b else -1,
}


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("opcode", BINARY)
def test_arithmetic(opcode, name):
    values = edge_values(DTYPES[name])
    check(f"{opcode}.{name} d, a, b", DTYPES[name], BINARY[opcode], values, values)


@pytest.mark.parametrize("name", INTEGERS)
def test_high_products(name):
    dtype, bits = DTYPES[name], width(name)
    values = [edge_values(dtype, random=4)] * 3
    check(f"mul.hi.{name} d, a, b", dtype, lambda a, b: a * b >> bits, *values[:2])
    check(f"mad.hi.{name} d, a, b, c", dtype, lambda a, b, c: (a * b >> bits) + c, *values)


@pytest.mark.parametrize("name", INTEGERS[:4])
def test_wide_products(name):
    values = edge_values(DTYPES[name])
    wide = DTYPES[f"{name[0]}{2 * width(name)}"]
    check(f"mul.wide.{name} d, a, b", wide, operator.mul, values, values)
    addends = edge_values(wide, random=2)
    check(f"mad.wide.{name} d, a, b, c", wide, lambda a, b, c: a * b + c, values, values, addends)


@pytest.mark.parametrize("name", ["s16", "s32", "s64"])
def test_signs(name):
    check(f"abs.{name} d, a", DTYPES[name], abs, edge_values(DTYPES[name]))
    check(f"neg.{name} d, a", DTYPES[name], operator.neg, edge_values(DTYPES[name]))


@pytest.mark.parametrize("opcode", ["add", "sub"])
def test_carry_chain(opcode):
    code = f"""{{
        .reg .b32 a0, a1, b0, b1;
        mov.b64 {{a0, a1}}, a;
        mov.b64 {{b0, b1}}, b;
        {opcode}.cc.u32 a0, a0, b0;
        {opcode}c.cc.u32 a1, a1, b1;
        {opcode}c.u32 a0, 0, 0;
        mov.b64 d, {{a1, a0}};
    }} mov.b64 d, d"""
    values = edge_values(np.uint64)
    check(code, np.uint64, lambda a, b: BINARY[opcode](a, b) >> 32, values, values)


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("relation", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons(relation, name):
    values = edge_values(DTYPES[name])
    code = f"setp.{relation}.{name} p, a, b; selp.u32 d, 1, 0, p"
    check(code, np.uint32, getattr(operator, relation), values, values)


@pytest.mark.parametrize("name", ["b16", "b32", "b64"])
def test_logic(name):
    dtype = DTYPES[name]
    values = edge_values(dtype)
    check(f"and.{name} d, a, b", dtype, operator.and_, values, values)
    check(f"or.{name} d, a, b", dtype, operator.or_, values, values)
    check(f"xor.{name} d, a, b", dtype, operator.xor, values, values)
    check(f"not.{name} d, a", dtype, operator.invert, values)


def test_predicates_and_guards():
    code = "setp.lt.u32 p, a, b; not.pred p, p; mov.b32 d, 1; @p mov.b32 d, 2; @!p add.u32 d, d, 4"
    check(code, np.uint32, lambda a, b: 5 if a < b else 2, WORDS, WORDS)
    check("set.lt.u32.u32 d, a, b", np.uint32, lambda a, b: -(a < b), WORDS, WORDS)


def test_three_input_logic():
    table = (0xF0 & 0xCC) ^ (0xFF - 0xAA)
    check(f"lop3.b32 d, a, b, c, {table}", np.uint32, lambda a, b, c: (a & b) ^ ~c, *[WORDS] * 3)


@pytest.mark.parametrize("name", INTEGERS)
def test_shifts_clamp_their_amount(name):
    dtype = DTYPES[name]
    check(f"shl.b{width(name)} d, a, b", dtype, operator.lshift, edge_values(dtype), AMOUNTS)
    check(f"shr.{name} d, a, b", dtype, operator.rshift, edge_values(dtype), AMOUNTS)


@pytest.mark.parametrize(
    ("form", "reference"),
    [
        ("l.wrap", lambda low, high, by: (high << 32 | low) << by % 32 >> 32),
        ("l.clamp", lambda low, high, by: (high << 32 | low) << min(by, 32) >> 32),
        ("r.wrap", lambda low, high, by: (high << 32 | low) >> by % 32),
        ("r.clamp", lambda low, high, by: (high << 32 | low) >> min(by, 32)),
    ],
)
def test_funnel_shifts(form, reference):
    check(f"shf.{form}.b32 d, a, b, c", np.uint32, reference, WORDS, WORDS, AMOUNTS)


@pytest.mark.parametrize("right", ["s32", "u32"])
@pytest.mark.parametrize("left", ["s32", "u32"])
@pytest.mark.parametrize(
    ("name", "size", "first"), [("dp4a", 1, 0), ("dp2a.lo", 2, 0), ("dp2a.hi", 2, 2)]
)
def test_dot_product(name, size, first, left, right):
    def parts(word, sign, size):
        return np.frombuffer(word.to_bytes(4, "little"), f"<{'u' if sign == 'u32' else 'i'}{size}")

    def dot(a, b, c):
        factors = parts(a, left, size).tolist(), parts(b, right, 1)[first:].tolist()
        return c + sum(map(operator.mul, *factors))

    check(f"{name}.{left}.{right} d, a, b, c", np.uint32, dot, WORDS, WORDS, WORDS)


def test_byte_permutation():
    def permute(low, high, selectors):
        source = list((high << 32 | low).to_bytes(8, "little"))
        source += [255 * (byte >= 128) for byte in source]
        return sum(source[selectors >> 4 * place & 15] << 8 * place for place in range(4))

    check("prmt.b32 d, a, b, c", np.uint32, permute, WORDS, WORDS, edge_values(np.uint32))


@pytest.mark.parametrize("name", INTEGERS[2:])
def test_field_extraction(name):
    def extract(value, start, length):
        field = (value >> start) % 2**length
        is_negative = name[0] == "s" and length > 0 and field >> (length - 1)
        return field - 2**length if is_negative else field

    dtype = DTYPES[name]
    check(f"bfe.{name} d, a, b, c", dtype, extract, edge_values(dtype), AMOUNTS, AMOUNTS)


@pytest.mark.parametrize("length", [0, 1, 12, 64])
@pytest.mark.parametrize("name", ["b32", "b64"])
def test_field_insertion(name, length):
    def insert(field, base, start):
        return base & ~(2**length - 1 << start) | field % 2**length << start

    values = edge_values(DTYPES[name], random=4)
    check(f"bfi.{name} d, a, b, c, {length}", DTYPES[name], insert, values, values, AMOUNTS)


@pytest.mark.parametrize("bits", [32, 64])
def test_bit_counts(bits):
    dtype = DTYPES[f"u{bits}"]
    values = edge_values(dtype)
    check(f"popc.b{bits} d, a", np.uint32, int.bit_count, values)
    check(f"clz.b{bits} d, a", np.uint32, lambda a: bits - a.bit_length(), values)
    check(f"brev.b{bits} d, a", dtype, lambda a: int(f"{a:0{bits}b}"[::-1], 2), values)
    check(f"bfind.u{bits} d, a", np.uint32, lambda a: a.bit_length() - 1, values)
    shift = f"bfind.shiftamt.u{bits} d, a"
    check(shift, np.uint32, lambda a: bits - a.bit_length() if a else -1, values)
    signed = edge_values(DTYPES[f"s{bits}"])
    check(f"bfind.s{bits} d, a", np.uint32, lambda a: max(a, ~a).bit_length() - 1, signed)


def test_packing_four_parts():
    code = ".reg .b16 h<4>; mov.b64 {h0, h1, h2, h3}, a; mov.b64 d, {h1, h2, h3, h0}"
    check(code, np.uint64, lambda a: a >> 16 | a << 48, edge_values(np.uint64))
