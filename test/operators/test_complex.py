"""Complex numbers where the operator database does not look: edges, accuracy, fusion, refusals."""

import math

import numpy as np
import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, fusion
from inputs import COMPLEX, all_pairs, sample, special_values

pytestmark = pytest.mark.filterwarnings("ignore:.*[Cc]omplex", "ignore:.*degrees of freedom")

# The functions of the C standard's Annex G.
STANDARD = (
    "sqrt exp log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh"
).split()
# In each part, relative to that part, and in units of the dtype's epsilon.
MOST_ERROR = 8


def grid(dtype):
    """Pairs of special parts. Both sides of every branch cut are among them."""
    parts = special_values(dtype.to_real())
    return torch.complex(*all_pairs(parts, parts))


def assert_parts_close(actual, expected):
    actual, expected = torch.view_as_real(actual.cpu()), torch.view_as_real(expected)
    info = torch.finfo(expected.dtype)
    rtol = MOST_ERROR * info.eps
    torch.testing.assert_close(actual, expected, rtol=rtol, atol=rtol * info.tiny, equal_nan=True)


@cases("dtype", COMPLEX)
@cases("name", STANDARD)
def test_special_values(name, dtype):
    z = grid(dtype)
    actual = getattr(torch, name)(z.to(DEVICE)).cpu()
    assert_same_values(actual, getattr(torch, name)(z), Match.CLOSE)
    # NumPy calls the C library. CPU's arccos loses small real parts.
    with np.errstate(all="ignore"):
        expected = torch.from_numpy(getattr(np, name)(z.numpy()))
    assert_parts_close(actual, expected)
    # The standard leaves a zero's sign open next to a NaN.
    is_fixed = ~(z.isnan() | expected.isnan())
    signs = [torch.view_as_real(result[is_fixed]).signbit() for result in (actual, expected)]
    assert torch.equal(*signs), z[is_fixed][(signs[0] != signs[1]).any(1)]


def arguments(dtype):
    generator = np.random.default_rng(0)
    shape, real = (2, 4000), np.finfo(dtype).dtype
    decades = np.log10(np.finfo(dtype).max)
    anywhere = generator.uniform(-1, 1, shape) * 10 ** generator.uniform(-decades, decades, shape)
    moderate = generator.standard_normal(shape) * 10 ** generator.uniform(-3, 1.5, shape)
    offsets = generator.standard_normal(shape) * 10 ** generator.uniform(-12, 0, shape)
    near_branch_points = offsets + np.eye(2)[generator.integers(0, 2, shape[1])].T
    # Here the exponential overflows, but not its product with a small sine.
    near_overflow = [generator.uniform(0.9, 1.3, shape[1]) * decades * math.log(10), offsets[0]]
    re, im = np.hstack([anywhere, moderate, near_branch_points, near_overflow]).astype(real)
    return (re + 1j * im).astype(dtype)


@cases("dtype", ["complex64", "complex128"])
@cases("name", STANDARD)
def test_each_part_is_accurate(name, dtype):
    z = arguments(dtype)
    with np.errstate(all="ignore"):
        rounded = getattr(np, name)(z.astype(np.clongdouble)).astype(dtype)
    actual = getattr(torch, name)(torch.from_numpy(z).to(DEVICE))
    assert_parts_close(actual, torch.from_numpy(rounded))


@cases("name", ["log1p", "expm1"])
def test_small_arguments_keep_their_digits(name):
    z = sample((2000,), torch.complex64) * torch.logspace(-44, -1, 2000)
    actual, expected = getattr(torch, name)(z.to(DEVICE)).cpu(), getattr(torch, name)(z.cdouble())
    torch.testing.assert_close(actual.cdouble(), expected, rtol=5e-7, atol=1e-44)


@cases("dtype", COMPLEX)
@cases("name", ["add", "sub", "div", "eq", "ne", "logical_xor", "logaddexp"])
def test_pairs_of_special_values(name, dtype):
    parts = torch.tensor([0, -0.0, 1, -2.5, math.inf, -math.inf, math.nan], dtype=dtype.to_real())
    z = torch.complex(*all_pairs(parts, parts))
    actual, expected = (getattr(torch, name)(*all_pairs(x, x)) for x in (z.to(DEVICE), z))
    if expected.is_complex():
        actual, expected = torch.view_as_real(actual), torch.view_as_real(expected)
    assert_same_values(actual, expected, Match.CLOSE)


@cases("dtype", COMPLEX)
def test_no_needless_overflow(dtype):
    info = torch.finfo(dtype)
    scale = torch.tensor([info.max / 16, 1, info.tiny], dtype=dtype.to_real())
    a, b = (torch.complex(re * scale, im * scale).to(DEVICE) for re, im in ((3, 4), (4, -3)))
    torch.testing.assert_close(a.abs().cpu(), 5 * scale, rtol=2 * info.eps, atol=0)
    assert_same_values(a / b, torch.full((3,), 1j, dtype=dtype), Match.CLOSE)
    assert_same_values(a.sgn(), torch.full((3,), 0.6 + 0.8j, dtype=dtype), Match.CLOSE)


@cases("dtype", COMPLEX)
def test_a_chain_is_one_kernel_with_the_unfused_bits(dtype):
    def chain(z, w):
        return ((z * w + 2j).exp() / (w - 1)).conj_physical().abs().sum()

    z, w = (sample((3000,), dtype, seed).div(3).to(DEVICE) for seed in (0, 1))
    with fusion(False):
        unfused = chain(z, w).cpu()
    torch.ext.reset_stats()
    assert_same_values(chain(z, w), unfused)
    assert torch.ext.stats()["kernel_launches"] == 1


# z is complex64, and x float32. CPU refuses about half of these.
CALLS = """
    z.round(); z.erf(); z.logit(); z.sign(); z.digamma(); z.frexp(); z.relu(); z.softmax(0)
    z < 1; x < 1j; x == 1j; z // z; z % z; z.fmod(z); z.maximum(z); z.hypot(z); z.nextafter(z)
    z.clamp(1); x.clamp(z); x.clamp(z, z); x.clamp_max(z); z & z; z.logaddexp2(z)
    z.max(); z.max(0); z.amin(0); z.aminmax(); z.argmax(); z[:0].amax(1); z.nansum()
    x.nansum(dtype=z.dtype); z.mean(dtype=x.dtype); x.mean(dtype=z.dtype); z[:0].mean()
    z.abs_(); torch.abs(z, out=x); torch.abs(z, out=z); torch.abs(z, out=z.imag); z.t().abs()
    torch.abs(z, out=x.int()); torch.abs(x, out=z); torch.abs(z, out=z.cdouble())
    torch.angle(z, out=z.cdouble()); torch.angle(x, out=z); torch.angle(z.t(), out=x.new_empty(0))
    z.t().angle(); x.conj_physical_()
    z.conj().angle(); z.conj().mul_(2j); z.conj_physical_(); torch.conj_physical(z, out=x)
    torch.complex(x, x.double()); torch.complex(z, z); torch.complex(x, x, out=z.cdouble())
    torch.view_as_real(torch.complex(x.half(), -x.half())); torch.polar(x.half(), x.half())
    torch.polar(x, x.t()); torch.polar(x, x, out=x); torch.complex(x.bfloat16(), x.bfloat16())
    x.lerp(x, 1j); z.lerp(2 * z, 0.25j); x.add(x, alpha=1j); z.sub(x, alpha=1j); x * 2j + 1
    x.addcmul(x, x, value=1j); z.addcdiv(z, z, value=1j); x.fill_(1j); x.fill_(2 + 0j)
    x.masked_fill(x > 0, 1j); z.masked_fill(x > 0, 1j); z.where(x > 0, x); (z / 0).nan_to_num(1, 2)
    x.abs() ** 1j; x ** (2 + 0j); z**-2; z**3; z**0.5; z**-0.5; (z / 0) ** 0; 1 ** (z / 0); 1j**x
    torch.var_mean(z, 0); torch.std_mean(z[:0]); torch.var(z, 0, out=z[0].clone())
    torch.var(z, 0, out=x[0].int()); torch.var(x, 0, out=z[0]); z.dist(x, 3); z.dist(x, math.inf)
    torch.linalg.vector_norm(z, -1, dtype=torch.complex128); torch.ops.aten.norm(z, None, [0])
    torch.linspace(1, 2j, 16, out=z); torch.linspace(1, 2j, 16, out=x); torch.arange(16, out=z)
    torch.logspace(1j, 1, 16, out=z); torch.logspace(1j, 1, 1, base=-2, out=z[0, :1])
"""


@cases("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_mixed_with_real_and_refused_like_cpu(call):
    z, x = sample((4, 4), torch.complex64), sample((4, 4), seed=1)
    assert_matches_cpu(eval(f"lambda z, x: {call}"), z, x, match=Match.CLOSE, may_refuse=True)
