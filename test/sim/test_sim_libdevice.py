"""NVIDIA's math library, as NVRTC compiles it, against NumPy and Python."""

import math
import statistics

import numpy as np
import pytest
from sim_cuda import compile_kernel, map_kernel, use_device
from sim_instructions import assert_identical, combinations, edge_values

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
]

MAX_ULPS = 8

IN_NUMPY = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "sin", "cos", "tan"]
IN_NUMPY += ["asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]

EVERYWHERE = {
    **{name: getattr(np, name) for name in IN_NUMPY},
    "exp10": lambda a: 10**a,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
}


def bessel(order):
    angles = (np.arange(200) + 0.5) * np.pi / 200
    return lambda a: np.cos(order * angles - a * np.sin(angles)).mean()


# The references of these hold only on an interval, and only to an absolute error.
ON_AN_INTERVAL = {
    "lgamma": (math.lgamma, -5.9, 30),
    "tgamma": (math.gamma, -3.9, 12),
    "erfinv": (lambda a: statistics.NormalDist().inv_cdf((a + 1) / 2) / 2**0.5, -0.99, 0.99),
    "erfcx": (lambda a: math.exp(a * a) * math.erfc(a), -2, 5),
    "normcdf": (statistics.NormalDist().cdf, -5, 5),
    "sinpi": (lambda a: math.sin(math.pi * a), -2, 2),
    "cyl_bessel_i0": (np.i0, -12, 12),
    "j0": (bessel(0), -8, 8),
    "j1": (bessel(1), -8, 8),
}

EXACT_UNARY = {
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "fabs": np.abs,
}


def setup_module():
    use_device()


def evaluate(function, *inputs):
    dtype = inputs[0].dtype
    ctype = "float" if dtype == np.float32 else "double"
    names = "ab"[: len(inputs)]
    kernel = compile_kernel(
        ", ".join(["int count", *(f"{ctype}* {name}" for name in ["out", *names])]),
        f"if (i < count) out[i] = {function}({', '.join(f'{name}[i]' for name in names)});",
    )
    return map_kernel(kernel, dtype, *inputs)


def assert_close(actual, expected):
    info = np.finfo(actual.dtype)
    np.testing.assert_allclose(
        actual,
        expected.astype(actual.dtype),
        rtol=MAX_ULPS * info.eps,
        atol=MAX_ULPS * info.smallest_subnormal,
    )


@pytest.mark.parametrize("function", EVERYWHERE)
def test_unary(function, dtype):
    # Random bit patterns are mostly huge or tiny, which is what reaches the slow paths.
    a = np.concatenate([edge_values(dtype, random=300), np.linspace(-9, 9, 301, dtype=dtype)])
    assert_close(evaluate(function, a), EVERYWHERE[function](a.astype(np.float64)))


@pytest.mark.parametrize("function", ON_AN_INTERVAL)
def test_special_functions(function, dtype):
    reference, low, high = ON_AN_INTERVAL[function]
    a = np.random.default_rng(0).uniform(low, high, 200).astype(dtype)
    tolerance = 100 * np.finfo(dtype).eps
    expected = [reference(value) for value in a.tolist()]
    np.testing.assert_allclose(evaluate(function, a), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("function", EXACT_UNARY)
def test_exact_unary(function, dtype):
    a = edge_values(dtype, random=300)
    assert_identical(evaluate(function, a), EXACT_UNARY[function](a))


@pytest.mark.parametrize("function", ["pow", "atan2", "hypot"])
def test_binary(function, dtype):
    # An error of one unit would turn the largest number into infinity.
    values = edge_values(dtype)
    a, b = combinations(*[values[abs(values) != np.finfo(dtype).max]] * 2)
    expected = getattr(np, function)(a.astype(np.float64), b.astype(np.float64))
    assert_close(evaluate(function, a, b), expected)


@pytest.mark.parametrize("function", ["fmod", "nextafter", "copysign"])
def test_exact_binary(function, dtype):
    a, b = combinations(*[edge_values(dtype)] * 2)
    assert_identical(evaluate(function, a, b), getattr(np, function)(a, b))
