"""The special functions over their whole range, and the operators on a float's representation."""

import math

import torch
from harness import DEVICE, Match, assert_matches_cpu, cases
from inputs import FLOATS, all_pairs, sample, special_values

WIDE_FLOATS = [torch.float32, torch.float64]
COUNT = 5000


def decades(low, high):
    return torch.logspace(low, high, COUNT, dtype=torch.float64)


def between(low, high):
    return torch.linspace(low, high, COUNT, dtype=torch.float64)


def both_signs(x):
    return torch.cat([x, -x])


POSITIVE = torch.cat([decades(-300, 300), decades(-36, 36), between(0, 60)])
BELOW_ONE = torch.cat([decades(-323, 0), decades(-44, 0), between(0, 1), 1 - decades(-16, 0)])

# The arguments, and the most error relative to CPU's float64 result, in units of epsilon.
ACCURACY = {
    "erfinv": (both_signs(BELOW_ONE), 8),
    "ndtri": (BELOW_ONE, 8),
    "erfcx": (torch.cat([POSITIVE, between(-2, 0)]), 8),
    "log_ndtr": (torch.cat([-POSITIVE, between(0, 2)]), 8),
    "i0e": (both_signs(POSITIVE), 8),
    "i1e": (both_signs(POSITIVE), 16),
    "i0": (between(-88, 88), 8),
    "i1": (between(-88, 88), 16),
    # Between these lies its zero, where the error is absolute.
    "digamma": (POSITIVE[(POSITIVE < 1) | (POSITIVE > 2.5)], 16),
}


@cases("dtype", WIDE_FLOATS)
@cases("name", list(ACCURACY))
def test_relative_error(name, dtype):
    function, (x, most) = getattr(torch.special, name), ACCURACY[name]
    x, info = x.to(dtype), torch.finfo(dtype)
    actual, expected = function(x.to(DEVICE)).cpu(), function(x.double()).to(dtype)
    rtol = most * info.eps
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=rtol * info.tiny, equal_nan=True)


@cases("dtype", WIDE_FLOATS)
def test_trigamma_is_the_sum_of_inverse_squares(dtype):
    """CPU's own trigamma has only 9 digits."""
    x = torch.cat([decades(-15, 6), between(0.01, 20)]).to(dtype)
    expected = torch.special.zeta(2, x.double()).to(dtype)
    actual = torch.polygamma(1, x.to(DEVICE)).cpu()
    torch.testing.assert_close(actual, expected, rtol=8 * torch.finfo(dtype).eps, atol=0)


@cases("dtype", FLOATS)
@cases("name", list(ACCURACY))
def test_special_values(name, dtype):
    x = torch.cat([special_values(dtype), sample((500,), dtype)])
    # The length keeps CPU out of its scalar loop, which computes i0e in the half type.
    assert_matches_cpu(getattr(torch.special, name), x[:512], match=Match.CLOSE, may_refuse=True)


@cases("dtype", WIDE_FLOATS)
@cases("name", ["erfcx", "i0", "i0e"])
def test_exactly_one_at_zero(name, dtype):
    assert getattr(torch.special, name)(torch.zeros(1, dtype=dtype, device=DEVICE)).item() == 1


@cases("order", [-1, 0, 1])
def test_polygamma(order):
    x = sample((500,), torch.float64)
    assert_matches_cpu(torch.polygamma, order, x, match=Match.CLOSE, may_refuse=True)


@cases("dtype", FLOATS)
def test_nextafter(dtype):
    values = special_values(dtype)
    assert_matches_cpu(torch.nextafter, *all_pairs(values, values))


@cases("dtype", FLOATS)
def test_frexp(dtype):
    assert_matches_cpu(torch.frexp, torch.cat([special_values(dtype), sample((100,), dtype)]))


@cases("dtype", FLOATS)
def test_ldexp_rounds_once_and_its_power_does_not_overflow(dtype):
    x = torch.cat([special_values(dtype), sample((10,), dtype)])
    assert_matches_cpu(torch.ldexp, *all_pairs(x, torch.arange(-2200, 2200)))


@cases(
    "function",
    {
        "functional": lambda x: x.ldexp(torch.tensor(3)),
        "in_place": lambda x: x.ldexp_(torch.tensor(3)),
        "out": lambda x: torch.ldexp(torch.tensor(0.75), x.int(), out=x),
    },
)
def test_ldexp_takes_a_cpu_number(function):
    assert_matches_cpu(function, sample((5,)))


def test_ldexp_does_not_wrap_its_exponent():
    exponents = torch.tensor([2**32, -(2**40)], device=DEVICE)
    assert torch.ones(2, device=DEVICE).ldexp(exponents).tolist() == [math.inf, 0]


@cases("margin", [None, 0.0, 0.2])
@cases("dtype", FLOATS)
def test_logit_backward(dtype, margin):
    x = (torch.arange(-16, 48) / 32).to(dtype)
    backward = torch.ops.aten.logit_backward
    assert_matches_cpu(backward, sample(x.shape, dtype), x, margin, match=Match.CLOSE)
