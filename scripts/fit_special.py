"""Fits the polynomials of special.cpp or bessel.cpp in csrc/engine/formulas, and prints the tables.

    python scripts/fit_special.py > csrc/engine/formulas/special_tables.h
    python scripts/fit_special.py bessel > csrc/engine/formulas/bessel_tables.h

Each function is scaled and mapped so that it is smooth and near 1 on a finite interval. There it is
interpolated at Chebyshev's nodes, and cut off where the terms drop below the dtype's precision.
"""

import sys
import textwrap
from collections.abc import Callable

import mpmath as mp
import numpy as np
from numpy.polynomial import chebyshev

mp.mp.dps = 50
NODES = 72
TOLERANCES = {"Float32": 2.0**-25, "Float64": 2.0**-54}
# -log(1 - x^2) stays below these for erfinv, and below the second ones for ndtri.
NEAR_DEPTHS = {"Float32": 16, "Float64": 36.5}
FAR_DEPTHS = {"Float32": 102, "Float64": 744}

Function = Callable[[mp.mpf], mp.mpf]
Fit = tuple[Function, mp.mpf, mp.mpf]


def on_half_line(function: Function, middle: float) -> Fit:
    """As g in f(x) = f(0) + u g(u), with u = x / (x + middle)."""
    at_zero = function(mp.mpf(10) ** -45)
    return (lambda u: (function(middle * u / (1 - u)) - at_zero) / u), 0, 1


def erfinv_over_x(depth: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-depth))
    tail = mp.exp(-depth) / (1 + x)
    y = mp.sqrt(depth)
    for _ in range(9):  # Newton's method on log erfc
        y += mp.log(mp.erfc(y) / tail) * erfcx(y) * mp.sqrt(mp.pi) / 2
    return y / x


def by_depth(lowest: float, highest: float) -> Fit:
    """erfinv(x) / x, times v, as a function of v = 1 / sqrt(depth + 4)."""
    return (
        lambda v: erfinv_over_x(1 / v**2 - 4) * v,
        1 / mp.sqrt(highest + 4),
        1 / mp.sqrt(lowest + 4),
    )


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x * x)


def bessel(order: int, x: mp.mpf) -> mp.mpf:
    return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x + 1) * (1 + 1 / x) ** order


def fits(dtype: str) -> dict[str, Fit]:
    return {
        "Erfcx": on_half_line(lambda x: erfcx(x) * (x + 0.5), 4),
        "I0": on_half_line(lambda x: bessel(0, x), 6),
        "I1": on_half_line(lambda x: bessel(1, x), 8),
        "Digamma": on_half_line(lambda x: mp.digamma(x + 1) - mp.log(x + 1), 1.5),
        "Trigamma": on_half_line(lambda x: mp.psi(1, x + 1) * (x + 1), 1.5),
        "NearErfinv": by_depth(0, NEAR_DEPTHS[dtype]),
        "FarErfinv": by_depth(NEAR_DEPTHS[dtype], FAR_DEPTHS[dtype]),
    }


def near_zero(function: Function, far: float) -> Fit:
    """An even function, in u = (x / far)^2."""
    return (lambda u: function(far * mp.sqrt(u))), 0, 1


def far_from_zero(function: Function, near: mp.mpf) -> Fit:
    """An even function, in 1 / x^2."""
    return (lambda s: function(1 / mp.sqrt(s))), 0, 1 / near**2


def decaying(function: Function, near: mp.mpf) -> Fit:
    """In 1 / (x + 2)."""
    return (lambda t: function(1 / t - 2)), 0, 1 / (near + 2)


def hankel(order: int, x: mp.mpf) -> mp.mpc:
    """P + iQ, where J + iY = sqrt(2 / (pi x)) (P + iQ) e^i(x - (2 order + 1) pi / 4)."""
    phase = x - (2 * order + 1) * mp.pi / 4
    return mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj(-phase)


def airy_wave(zeta: mp.mpf) -> mp.mpc:
    """P - iQ, where Bi(-x) + i Ai(-x) = (P - iQ) e^i(zeta + pi / 4) / x^(1/4)."""
    x = mp.cbrt(1.5 * zeta) ** 2
    return mp.mpc(mp.airybi(-x), mp.airyai(-x)) * mp.root(x, 4) * mp.expj(-zeta - mp.pi / 4)


def airy_decay(zeta: mp.mpf) -> mp.mpf:
    x = mp.cbrt(1.5 * zeta) ** 2
    return mp.airyai(x) * mp.root(x, 4) * mp.exp(zeta)


def bessel_fits(_dtype: str) -> dict[str, Fit]:
    j, y, i, k = mp.besselj, mp.bessely, mp.besseli, mp.besselk
    far, wave = mp.mpf(4), mp.mpf(16) / 3
    return {
        "NearJ0": near_zero(lambda x: (j(0, x) - 1) * 16 / x**2, 4),
        "NearJ1": near_zero(lambda x: (j(1, x) / x - 0.5) * 16 / x**2, 4),
        "NearY0": near_zero(lambda x: y(0, x) - 2 / mp.pi * mp.log(x) * j(0, x), 4),
        "NearY1": near_zero(lambda x: (y(1, x) - 2 / mp.pi * (mp.log(x) * j(1, x) - 1 / x)) / x, 4),
        "HankelP0": far_from_zero(lambda x: hankel(0, x).real, far),
        "HankelQ0": far_from_zero(lambda x: hankel(0, x).imag * x, far),
        "HankelP1": far_from_zero(lambda x: hankel(1, x).real, far),
        "HankelQ1": far_from_zero(lambda x: hankel(1, x).imag * x, far),
        "NearI0": near_zero(lambda x: i(0, x), 2),
        "NearI1": near_zero(lambda x: i(1, x) / x, 2),
        "NearK0": near_zero(lambda x: k(0, x) + mp.log(x / 2) * i(0, x), 2),
        "NearK1": near_zero(lambda x: (k(1, x) - mp.log(x / 2) * i(1, x)) * x, 2),
        "FarK0": decaying(lambda x: k(0, x) * mp.exp(x) * mp.sqrt(x), mp.mpf(2)),
        "FarK1": decaying(lambda x: k(1, x) * mp.exp(x) * mp.sqrt(x), mp.mpf(2)),
        "NearAiry": (mp.airyai, mp.mpf(-4), mp.mpf(1)),
        "FarAiry": decaying(airy_decay, mp.mpf(2) / 3),
        "AiryP": far_from_zero(lambda zeta: airy_wave(zeta).real, wave),
        "AiryQ": far_from_zero(lambda zeta: -airy_wave(zeta).imag * zeta, wave),
    }


def polynomial(function: Function, low: mp.mpf, high: mp.mpf, tolerance: float) -> list[float]:
    """The slope and intercept that map the interval to [-1, 1], then the coefficients."""
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    values = [function(low + (high - low) * (mp.cos(angle) + 1) / 2) for angle in angles]
    terms = [
        mp.fdot(values, [mp.cos(j * angle) for angle in angles]) * (2 if j else 1) / NODES
        for j in range(NODES)
    ]
    count = 1 + max(j for j, term in enumerate(terms) if abs(term) > tolerance)
    powers = chebyshev.cheb2poly(np.array(terms[:count], dtype=object))[::-1]
    return [float(x) for x in (2 / (high - low), (low + high) / (low - high), *powers)]


def main() -> None:
    print("// Written by scripts/fit_special.py. Each table holds the slope and the intercept that")
    print("// map its argument to [-1, 1], then a polynomial from the highest power down.")
    print("#pragma once\n\nnamespace ext::engine {\n\n// clang-format off")
    chosen = bessel_fits if sys.argv[1:] == ["bessel"] else fits
    for name in chosen("Float32"):
        for dtype, tolerance in TOLERANCES.items():
            digits = 9 if dtype == "Float32" else 17
            numbers = [f"{x:.{digits}g}," for x in polynomial(*chosen(dtype)[name], tolerance)]
            print(f"inline constexpr double k{name}{dtype}[] = {{")
            print(
                textwrap.indent(
                    textwrap.fill(" ".join(numbers), 96, break_on_hyphens=False), "    "
                )
            )
            print("};")
    print("// clang-format on\n\n}  // namespace ext::engine")


if __name__ == "__main__":
    main()
