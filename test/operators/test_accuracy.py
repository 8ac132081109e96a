"""The elementary functions' error in units of the last place, over their whole range."""

import numpy as np
import pytest
import torch
from harness import DEVICE, assert_same_values, cases

pytestmark = pytest.mark.loops

# The worse of the two targets: ours on the host, and those that NVIDIA documents.
# Like NVIDIA's, they count from the correctly rounded result.
MOST_ULPS = {
    "exp": 2,
    "exp2": 2,
    "expm1": 1,
    "log": 1,
    "log2": 1,
    "log10": 2,
    "log1p": 1,
    "sin": 2,
    "cos": 2,
    "tan": 4,
    "arcsin": 2,
    "arccos": 2,
    "arctan": 2,
    "sinh": 3,
    "cosh": 3,
    "tanh": 3,
    "arcsinh": 3,
    "arccosh": 4,
    "arctanh": 3,
}
COUNT = 50_000


def arguments(dtype):
    generator = np.random.default_rng(0)
    any_bits = generator.integers(0, 256, COUNT * dtype.itemsize, dtype=np.uint8).view(dtype)
    moderate = generator.standard_normal(COUNT) * 10 ** generator.uniform(-2, 3, COUNT)
    near_zeros_of_sin_and_cos = generator.integers(-60_000, 60_000, COUNT) * (np.pi / 2)
    limits = np.finfo(dtype)
    subnormal = np.arange(-20, 20) * limits.smallest_subnormal
    near_overflow = np.linspace(-2, 2, 200) + np.log(limits.max) * np.array([[1], [np.log2(np.e)]])
    numbers = [
        any_bits[np.isfinite(any_bits)],
        moderate,
        near_zeros_of_sin_and_cos,
        subnormal,
        near_overflow.ravel(),
    ]
    return generator.permutation(np.concatenate(numbers).astype(dtype))


@cases("dtype", ["float32", "float64"])
@cases("name", list(MOST_ULPS))
def test_error_is_a_few_ulps(name, dtype):
    x = arguments(np.dtype(dtype))
    actual = getattr(torch, name)(torch.from_numpy(x).to(DEVICE)).cpu().numpy()
    with np.errstate(all="ignore"):
        rounded = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    ulps = abs(actual[finite] - rounded[finite]) / np.spacing(abs(rounded[finite]))
    assert ulps.max() <= MOST_ULPS[name]


@cases("dtype", ["float32", "float64"])
@cases("name", list(MOST_ULPS))
def test_a_result_does_not_depend_on_its_neighbours(name, dtype):
    x = torch.from_numpy(arguments(np.dtype(dtype)))
    order = x.argsort()
    function = getattr(torch, name)
    assert_same_values(function(x[order].to(DEVICE)), function(x.to(DEVICE)).cpu()[order])


def test_pow_is_within_a_few_ulps():
    base = abs(arguments(np.dtype("float32")))
    exponent = np.random.default_rng(1).normal(0, 4, len(base)).astype("float32")
    actual = torch.from_numpy(base).to(DEVICE).pow(torch.from_numpy(exponent).to(DEVICE))
    with np.errstate(all="ignore"):
        rounded = (base.astype("float64") ** exponent).astype("float32")
    np.testing.assert_array_max_ulp(actual.cpu().numpy(), rounded, maxulp=4)
