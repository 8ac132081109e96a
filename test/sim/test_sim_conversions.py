"""cvt between every pair of types, in every rounding mode."""

import math

import numpy as np
import pytest
from sim_cuda import use_device
from sim_instructions import DTYPES, assert_identical, edge_values, execute, wrapped
from sim_rounding import TO_INTEGER, rounded

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [f"{kind}{bits}" for kind in "su" for bits in (8, 16, 32, 64)]
FLOATS = ["f16", "f32", "f64"]


def setup_module():
    use_device()


def widened_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def convert_to_float(mode, to, source, values):
    code = f"cvt.{mode}.{to}.{source} d, a"
    if to == "bf16":
        return widened_bfloat16(execute(code, np.uint16, values))
    return execute(code, DTYPES[to], values)


def floats_near_limits(dtype):
    """Values around the ends of each integer type, and around ties of each narrower format."""
    powers = [2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64, -24, -25, -133, -134, -150)]
    ties = [65520, *(1 + odd * 2.0**-bits for bits in (8, 11, 24) for odd in (1, 3))]
    centres = np.array([*powers, *ties]).astype(dtype)
    values = np.concatenate([centres, np.nextafter(centres, 0), np.nextafter(centres, np.inf)])
    return np.concatenate([values, -values, edge_values(dtype, random=40)])


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("to", INTEGERS)
def test_integer_to_integer(to, source):
    values, dtype = edge_values(DTYPES[source]), DTYPES[to]
    actual = execute(f"cvt.{to}.{source} d, a", dtype, values)
    np.testing.assert_array_equal(actual, values.astype(dtype))
    if not np.can_cast(values.dtype, dtype):
        info = np.iinfo(dtype)
        clamped = [min(max(value, info.min), info.max) for value in values.tolist()]
        assert execute(f"cvt.sat.{to}.{source} d, a", dtype, values).tolist() == clamped


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("to", FLOATS)
def test_integer_to_float(to, source):
    near_ties = [2**62 + 2**bit + step for bit in (9, 38) for step in (-1, 0, 1)]
    near_ties += [-value for value in near_ties]
    values = np.concatenate([edge_values(DTYPES[source]), wrapped(near_ties, DTYPES[source])])
    for mode in TO_INTEGER:
        expected = [rounded(value, to, mode) for value in values.tolist()]
        assert_identical(convert_to_float(mode, to, source, values), expected)


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("to", INTEGERS)
def test_float_to_integer_saturates(to, source):
    info = np.iinfo(DTYPES[to])

    def reference(value, to_integer):
        if math.isnan(value):
            return 2 ** (info.bits - 1) if source == "f64" or info.bits == 64 else 0
        whole = value if math.isinf(value) else to_integer(value)
        return min(max(whole, info.min), info.max)

    values = floats_near_limits(DTYPES[source])
    for mode, to_integer in TO_INTEGER.items():
        expected = wrapped([reference(value, to_integer) for value in values.tolist()], info.dtype)
        actual = execute(f"cvt.{mode}i.{to}.{source} d, a", info.dtype, values)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("mode", TO_INTEGER)
@pytest.mark.parametrize(
    ("to", "source"),
    [("f32", "f64"), ("f16", "f64"), ("f16", "f32"), ("bf16", "f64"), ("bf16", "f32")],
)
def test_narrowing(to, source, mode):
    values = floats_near_limits(DTYPES[source])
    expected = [rounded(value, to, mode) for value in values.tolist()]
    assert_identical(convert_to_float(mode, to, source, values), expected)


def test_widening_every_16_bit_float():
    bits = np.arange(2**16, dtype=np.uint16)
    assert_identical(execute("cvt.f32.f16 d, a", np.float32, bits), bits.view(np.float16))
    assert_identical(execute("cvt.f64.f16 d, a", np.float64, bits), bits.view(np.float16))
    assert_identical(execute("cvt.f32.bf16 d, a", np.float32, bits), widened_bfloat16(bits))


@pytest.mark.parametrize("name", FLOATS)
def test_rounding_to_whole_floats(name):
    values = floats_near_limits(DTYPES[name])
    references = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
    for mode, reference in references.items():
        assert_identical(convert_to_float(mode, name, name, values), reference(values))


def test_float_saturation_and_flushing():
    values = np.float32([-1, 0.25, 7, np.nan, 1e-40])
    assert_identical(convert_to_float("sat", "f32", "f32", values), [0, 0.25, 1, 0, 1e-40])
    assert_identical(convert_to_float("ftz", "f64", "f32", values), [-1, 0.25, 7, np.nan, 0])
