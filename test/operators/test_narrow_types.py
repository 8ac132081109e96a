"""Float8 casts and complex32, which programs compute in wider dtypes."""

import pytest
import torch
from counting import launches_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, fallback
from inputs import sample, special_values

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")

FLOAT8 = [
    *(torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz),
    torch.float8_e8m0fnu,
]


def every(dtype):
    return torch.arange(256).to(torch.uint8).view(dtype)


@cases("dtype", FLOAT8)
@cases("to", [torch.float32, torch.bfloat16, torch.float64, torch.bool])
def test_every_float8_value(dtype, to):
    assert_matches_cpu(lambda x: x.view(dtype).to(to), every(torch.uint8))


@cases("dtype", FLOAT8)
def test_rounding_to_float8(dtype):
    """Each value, each tie between two, and the floats on either side of those."""
    values = every(dtype).double().sort().values
    points = torch.cat(
        [values, (values[1:] + values[:-1]) / 2, values * 1.04, values * 1.13]
    ).float()
    beside = [points.nextafter(torch.tensor(end)) for end in (-torch.inf, torch.inf)]
    x = torch.cat([points, *beside, special_values(torch.float32)])
    x = torch.where(x.isnan(), torch.nan, x)
    assert_matches_cpu(lambda x: x.to(dtype).view(torch.uint8), x)


def test_a_round_trip_is_one_kernel():
    x = sample((100,)).to(DEVICE)
    torch.ext.synchronize()
    assert launches_of(lambda: (x * 2).to(torch.float8_e4m3fn).float() / 2) == 1


@cases(
    "function",
    {
        "full": lambda x, i: torch.full_like(x, 1.5),
        "zeros": lambda x, i: torch.zeros_like(x),
        "index": lambda x, i: x[i],
        "index_select": lambda x, i: x.index_select(1, i),
        "index_put": lambda x, i: x.index_put_((i,), x[:1].clone()),
        "compare": lambda x, i: x == x[0],
        "isnan": lambda x, i: x.isnan(),
        "other_float8": lambda x, i: x.to(torch.float8_e5m2),
    },
)
def test_float8_moves(function):
    x, index = sample((4, 5)), torch.tensor([3, 0])
    assert_matches_cpu(lambda x, i: function(x.to(torch.float8_e4m3fn), i).float(), x, index)


@cases("number", [0.3, 17, torch.tensor(0.3)])
@cases("dtype", FLOAT8)
def test_a_number_is_rounded_before_it_is_compared_with_float8(dtype, number):
    assert_matches_cpu(lambda x, number: x.view(dtype) == number, every(torch.uint8), number)


def test_accumulating_float8_adds_values_and_not_bytes():
    def accumulated(x, index):
        x = x.to(torch.float8_e4m3fn)
        return x.index_put_((index,), x[:1].clone(), accumulate=True).float()

    with fallback("allow"):
        assert_matches_cpu(accumulated, sample((4, 5)), torch.tensor([3, 3]))


def widened(x):
    return {torch.complex32: x.cfloat, torch.float16: x.float}.get(x.dtype, lambda: x)()


@cases(
    "function",
    {
        "mul": lambda z: z * z.conj(),
        "number": lambda z: 2j - z,
        "with_half": lambda z: z.real * 1j,
        "in_place": lambda z: z.clone().mul_(z),
        "exp": torch.exp,
        "abs": torch.abs,
        "eq": lambda z: z == z[0],
        "sum": lambda z: z.sum(0),
        "product": lambda z: z @ z.t(),
        "index": lambda z: z[z.real > 0],
        "out": lambda z: torch.add(z, z, out=z.new_empty(0)),
        "ones": torch.ones_like,
    },
)
def test_complex32_rounds_once(function):
    z = (sample((4, 5), torch.complex64) / 2).chalf()
    result, exact = function(z.to(DEVICE)).cpu(), function(z.cfloat())
    narrow = {torch.complex64: torch.complex32, torch.float32: torch.float16}
    assert result.dtype == narrow.get(exact.dtype, exact.dtype)
    torch.testing.assert_close(widened(result), exact, rtol=2**-10, atol=1e-6)


def test_complex32_promotes():
    z = sample((6,), torch.complex64)
    assert_matches_cpu(lambda z: z.chalf() + z, z, match=Match.CLOSE)
    assert_same_values(z.to(DEVICE).chalf().conj().cdouble(), z.chalf().conj().cdouble())
