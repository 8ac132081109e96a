"""Bessel, Airy, zeta, incomplete gamma and orthogonal polynomials against mpmath, with tails."""

import mpmath as mp
import pytest
import torch
from counting import launches_of
from harness import DEVICE, Match, assert_matches_cpu, cases, fusion
from inputs import all_pairs

pytestmark = pytest.mark.loops

DTYPES = [torch.float32, torch.float64]
COUNT = 24


def between(low, high, seed=0):
    fractions = torch.rand(
        COUNT, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)
    )
    return low + (high - low) * fractions


def decades(low, high, seed=0):
    return 10 ** between(low, high, seed)


def assert_near(function, exact, arguments, dtype, epsilons, scale=None):
    """The error is relative to `scale`, which by default is the exact result."""
    arguments = [x.to(dtype) for x in arguments]
    actual = function(*(x.to(DEVICE) for x in arguments)).tolist()
    info = torch.finfo(dtype)
    with mp.workdps(40):
        for result, *point in zip(actual, *(x.tolist() for x in arguments), strict=True):
            expected = exact(*map(mp.mpf, point))
            if abs(expected) > info.max:
                assert result == mp.sign(expected) * mp.inf, point
                continue
            size = max(abs(scale(expected, *map(mp.mpf, point)) if scale else expected), info.tiny)
            assert abs(result - expected) <= epsilons * info.eps * size, (point, float(expected))


def amplitude(result, x):
    """Next to a zero the error is absolute."""
    return result if x < 0.5 else max(abs(result), 1 / mp.sqrt(2 * x))


POSITIVE = torch.cat([decades(-37, 0), between(0, 6), between(6, 80), decades(2, 37)])
OF_ONE = {
    "bessel_j0": (lambda x: mp.besselj(0, x), amplitude),
    "bessel_j1": (lambda x: mp.besselj(1, x), amplitude),
    "bessel_y0": (lambda x: mp.bessely(0, x), amplitude),
    "bessel_y1": (lambda x: mp.bessely(1, x), amplitude),
    "spherical_bessel_j0": (mp.sinc, None),
    "modified_bessel_i0": (lambda x: mp.besseli(0, x), None),
    "modified_bessel_i1": (lambda x: mp.besseli(1, x), None),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), None),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), None),
    "scaled_modified_bessel_k0": (lambda x: mp.besselk(0, x) * mp.exp(x), None),
    "scaled_modified_bessel_k1": (lambda x: mp.besselk(1, x) * mp.exp(x), None),
}


@cases("dtype", DTYPES)
@cases("name", list(OF_ONE))
def test_bessel(name, dtype):
    exact, scale = OF_ONE[name]
    assert_near(getattr(torch.special, name), exact, [POSITIVE], dtype, 16, scale)


@cases("dtype", DTYPES)
def test_airy(dtype):
    """The phase or exponent is a double, whose own rounding grows with it."""
    x = torch.cat([between(-5, 2), between(2, 100), -decades(0, 5)])

    def scale(result, x):
        growth = abs(x) ** 1.5 * torch.finfo(torch.float64).eps / torch.finfo(dtype).eps
        return (result if x > 0 else (1 - x) ** -0.25) * (1 + growth / 8)

    assert_near(torch.special.airy_ai, mp.airyai, [x], dtype, 16, scale)


@cases("dtype", DTYPES)
@cases(
    "x, q",
    {
        "ordinary": (between(1, 10), between(0, 10, 1)),
        "near_the_pole": (1 + decades(-6, 0), decades(-3, 1, 1)),
        "steep": (between(10, 200), decades(-1, 0.5, 1)),
        "far": (between(1.5, 4), decades(2, 8, 1)),
        "negative": (between(1, 4).floor() * 2, between(-30, 0, 1)),
    },
)
def test_zeta(x, q, dtype):
    assert_near(torch.special.zeta, mp.zeta, [x, q], dtype, 16)


@cases("dtype", DTYPES)
@cases("order", [2, 3, 7, 40])
def test_polygamma(order, dtype):
    """A power magnifies its base's rounding by its exponent."""
    x = torch.cat([decades(-3, 8), between(0, 10)])
    assert_near(lambda x: x.polygamma(order), lambda x: mp.psi(order, x), [x], dtype, 16 + order)


LARGE = decades(2, 3.5)


@cases("dtype", DTYPES)
@cases("is_upper", [False, True])
@cases(
    "a, x",
    {
        "ordinary": (between(0, 10), between(0, 10, 1)),
        "small_a": (decades(-12, 0), decades(-5, 1, 1)),
        "small_x": (decades(-3, 1), decades(-30, -1, 1)),
        "middling": (between(10, 100), between(0, 200, 1)),
        "large": (LARGE, LARGE * between(0.6, 1.4, 1)),
        "at_the_peak": (LARGE, LARGE + LARGE.sqrt() * between(-3, 3, 1)),
    },
)
def test_incomplete_gamma(a, x, is_upper, dtype):
    """In float64, the error of a far tail grows with its logarithm."""

    def exact(a, x):
        return mp.gammainc(a, *((x, mp.inf) if is_upper else (0, x)), regularized=True)

    def scale(result, a, x):
        return result * (1 if dtype == torch.float32 else 16 - mp.log(result))

    assert_near(torch.igammac if is_upper else torch.igamma, exact, [a, x], dtype, 16, scale)


def chebyshev_with_sign(sign):
    return lambda n, x: mp.chebyu(n, x) + sign * mp.chebyu(n - 1, x)


CHEBYSHEV = {
    "t": mp.chebyt,
    "u": mp.chebyu,
    "v": chebyshev_with_sign(-1),
    "w": chebyshev_with_sign(1),
}
POLYNOMIALS = {
    **{f"chebyshev_polynomial_{kind}": each for kind, each in CHEBYSHEV.items()},
    **{
        f"shifted_chebyshev_polynomial_{kind}": lambda n, x, each=each: each(n, 2 * x - 1)
        for kind, each in CHEBYSHEV.items()
    },
    "hermite_polynomial_h": mp.hermite,
    "hermite_polynomial_he": lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n,
    "laguerre_polynomial_l": lambda n, x: mp.laguerre(n, 0, x),
    "legendre_polynomial_p": mp.legendre,
}


@cases("dtype", DTYPES)
@cases("name", list(POLYNOMIALS))
def test_polynomial(name, dtype):
    exact = POLYNOMIALS[name]
    x = torch.cat([between(0, 1), between(-1, 1), between(-3, 3)])
    n = torch.cat([between(0, 12, 1), between(12, 100, 2), between(0, 40, 3)]).floor()

    def scale(result, x, n):
        """Two neighbours in a family never vanish together."""
        size = max(abs(result), abs(exact(max(n - 1, 0), x)))
        return size * (1 if dtype == torch.float32 else 4 * (n + 1))

    assert_near(getattr(torch.special, name), lambda x, n: exact(n, x), [x, n], dtype, 4, scale)


EDGES = torch.tensor([-torch.inf, -2.5, -1, -0.0, 0, 0.5, 1, 2, 7, 40, torch.inf, torch.nan])


@cases("name", ["zeta", "gammainc", "gammaincc", *POLYNOMIALS])
def test_edges(name):
    pairs = [x.double() for x in all_pairs(EDGES, EDGES)]
    if name == "zeta":
        # The sum vanishes there, and CPU's last terms multiply that by infinity.
        pairs = [x[(pairs[0] + pairs[1]) != torch.inf] for x in pairs]
    assert_matches_cpu(getattr(torch.special, name), *pairs, match=Match.CLOSE)


@cases("name", ["zeta", "gammainc", "legendre_polynomial_p", "chebyshev_polynomial_u"])
def test_no_result_depends_on_its_neighbours(name):
    function = getattr(torch.special, name)
    a, b = (torch.cat([decades(-2, 2.5, seed), between(-1, 1, seed)]).to(DEVICE) for seed in (0, 1))
    together = function(a, b).cpu()
    with fusion(False):
        alone = torch.stack([function(a[i], b[i]) for i in range(len(a))]).cpu()
    torch.testing.assert_close(together, alone, rtol=0, atol=0, equal_nan=True)


def test_they_fuse():
    def chain(x):
        return torch.igamma(x, torch.special.bessel_j0(x).abs()) + torch.special.zeta(x + 1, 2)

    x = between(0, 5).float().to(DEVICE)
    torch.ext.synchronize()
    assert launches_of(chain, x) == 1
