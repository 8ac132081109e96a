"""Floating-point instructions, against NumPy and exact rational arithmetic."""

import ctypes
import operator
import platform
from fractions import Fraction

import numpy as np
import pytest
from sim_cuda import use_device
from sim_instructions import DTYPES, assert_identical, combinations, edge_values, execute
from sim_rounding import TO_INTEGER, rounded

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
both_widths = pytest.mark.parametrize("name", ["f32", "f64"])

BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


def setup_module():
    use_device()


def pairs(name):
    return combinations(*[edge_values(DTYPES[name])] * 2)


def flushed(values):
    return np.where(abs(values) < np.finfo(values.dtype).tiny, np.copysign(0, values), values)


@both_widths
@pytest.mark.parametrize("opcode", BINARY)
def test_arithmetic_on_special_values(opcode, name):
    a, b = pairs(name)
    assert_identical(execute(f"{opcode}.rn.{name} d, a, b", a.dtype, a, b), BINARY[opcode](a, b))


@both_widths
def test_unary_operations(name):
    a = edge_values(DTYPES[name], random=200)
    references = {"sqrt.rn": np.sqrt, "rcp.rn": np.reciprocal, "abs": abs, "neg": np.negative}
    for opcode, reference in references.items():
        assert_identical(execute(f"{opcode}.{name} d, a", a.dtype, a), reference(a))


@both_widths
@pytest.mark.parametrize("mode", TO_INTEGER)
@pytest.mark.parametrize("opcode", [*BINARY, "fma"])
def test_rounding_modes(opcode, mode, name):
    reference, arity = (BINARY[opcode], 2) if opcode in BINARY else (lambda a, b, c: a * b + c, 3)
    values = edge_values(DTYPES[name], random=4)
    values = values[np.isfinite(values) & (values != 0)]
    inputs = combinations(*[values[:: arity - 1]] * arity)
    code = f"{opcode}.{mode}.{name} d, {', '.join('abc'[:arity])}"
    exact = map(reference, *(map(Fraction, array.tolist()) for array in inputs))
    expected = [rounded(value, name, mode) for value in exact]
    np.testing.assert_array_equal(execute(code, DTYPES[name], *inputs), expected)


def test_flushing_and_saturation():
    a, b = pairs("f32")
    product = flushed(flushed(a) * flushed(b))
    assert_identical(execute("mul.rn.ftz.f32 d, a, b", a.dtype, a, b), product)
    clamped = np.where(a + b > 0, np.minimum(a + b, 1), 0)
    assert_identical(execute("add.rn.sat.f32 d, a, b", a.dtype, a, b), clamped)


def test_single_precision_has_one_nan():
    a = np.array([0xFFC00000, 0x7F800001], np.uint32)
    assert execute("add.rn.f32 d, a, a", np.uint32, a).tolist() == [0x7FFFFFFF] * 2
    assert execute("mov.f32 d, a", np.uint32, a).tolist() == a.tolist()


@both_widths
@pytest.mark.parametrize(("opcode", "choose"), [("min", min), ("max", max)])
def test_extrema_ignore_nan_and_order_zeros(opcode, choose, name):
    def reference(*pair):
        numbers = [value for value in pair if not np.isnan(value)] or pair
        return choose(numbers, key=lambda value: (value, not np.signbit(value)))

    a, b = pairs(name)
    assert_identical(execute(f"{opcode}.{name} d, a, b", a.dtype, a, b), list(map(reference, a, b)))


def test_extrema_can_propagate_nan():
    a, b = pairs("f32")
    np.testing.assert_array_equal(execute("max.NaN.f32 d, a, b", a.dtype, a, b), np.maximum(a, b))


@both_widths
def test_copysign_takes_the_sign_first(name):
    a, b = pairs(name)
    assert_identical(execute(f"copysign.{name} d, a, b", a.dtype, a, b), np.copysign(b, a))


@both_widths
def test_comparisons(name):
    a, b = pairs(name)
    unordered = np.isnan(a) | np.isnan(b)
    references = {"nan": unordered, "num": ~unordered}
    for relation in ["eq", "ne", "lt", "le", "gt", "ge"]:
        references[relation] = getattr(operator, relation)(a, b) & ~unordered
        references[relation + "u"] = references[relation] | unordered
    for relation, expected in references.items():
        code = f"setp.{relation}.{name} p, a, b; selp.u32 d, 1, 0, p"
        np.testing.assert_array_equal(execute(code, np.uint32, a, b), expected, err_msg=relation)


@both_widths
def test_classification(name):
    a = edge_values(DTYPES[name])
    subnormal = (a != 0) & (flushed(a) == 0)
    references = {
        "finite": np.isfinite(a),
        "infinite": np.isinf(a),
        "number": ~np.isnan(a),
        "notanumber": np.isnan(a),
        "normal": np.isfinite(a) & ~subnormal,
        "subnormal": subnormal,
    }
    for kind, expected in references.items():
        code = f"testp.{kind}.{name} p, a; selp.u32 d, 1, 0, p"
        np.testing.assert_array_equal(execute(code, np.uint32, a), expected, err_msg=kind)


@pytest.mark.parametrize(
    ("opcode", "reference"),
    [
        ("ex2", np.exp2),
        ("lg2", np.log2),
        ("sin", np.sin),
        ("cos", np.cos),
        ("tanh", np.tanh),
        ("sqrt", np.sqrt),
        ("rcp", np.reciprocal),
        ("rsqrt", lambda a: 1 / np.sqrt(a)),
    ],
)
def test_approximations(opcode, reference):
    a = np.linspace(-3, 3, 101, dtype=np.float32)
    actual = execute(f"{opcode}.approx.f32 d, a", a.dtype, a)
    np.testing.assert_allclose(actual, reference(a.astype(np.float64)), rtol=3e-7)


def test_approximate_division_gives_zero_for_huge_divisors():
    a, b = np.float32([1e38, 1e38, np.inf]), np.float32([4, -1e38, 1e38])
    assert_identical(execute("div.approx.f32 d, a, b", a.dtype, a, b), [a[0] / 4, -0.0, np.nan])


def test_approximate_double_reciprocal_has_only_an_upper_half():
    a = np.linspace(0.1, 9, 50)
    actual = execute("rcp.approx.ftz.f64 d, a", a.dtype, a)
    np.testing.assert_allclose(actual, 1 / a, rtol=2**-19)
    assert not actual.view(np.uint32)[::2].any()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="uses x86's value of FE_UPWARD")
def test_the_callers_rounding_mode_is_ignored_and_kept():
    libm, upward = ctypes.CDLL("libm.so.6"), 0x800
    a, b = np.float32([1]), np.float32([1e-20])
    libm.fesetround(upward)
    try:
        total = execute("add.rn.f32 d, a, b", a.dtype, a, b)
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(0)
    assert total[0] == 1
