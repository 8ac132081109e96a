"""Works out the series of csrc/math/incomplete_gamma.h, and prints gamma_tables.h.

python scripts/expand_gamma.py > csrc/math/gamma_tables.h
"""

import textwrap

import mpmath as mp

mp.mp.dps = 50
# The terms in eta, for each power of 1 / a. They suffice for a >= 100 and |eta| <= 0.34.
TERMS = [16, 14, 12, 10, 8, 6, 4]


def temmes_coefficients() -> list[list[mp.mpf]]:
    """Equations 8.12.12 to 8.12.14 of NIST's Digital Library of Mathematical Functions."""
    count = TERMS[0] + 2 * len(TERMS)
    # x / a - 1 as a series in eta, from (x / a - 1) (x / a)' = eta x / a.
    s = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, count + 3):
        s.append(s[n - 1] / (n + 1) - mp.fsum(s[j] * s[n + 1 - j] for j in range(2, n)) / 2)
    first = [-1 / mp.mpf(3), *((n + 2) * s[n + 2] for n in range(1, count))]
    rows = [first]
    while len(rows) < len(TERMS):
        # Stirling's coefficient is the one that cancels the pole at 0.
        last = rows[-1]
        rows.append([(n + 2) * last[n + 2] - last[1] * first[n] for n in range(len(last) - 2)])
    return [row[:terms] for row, terms in zip(rows, TERMS, strict=True)]


def polynomial(variable: str, coefficients: list[mp.mpf], indent: int) -> str:
    numbers = ", ".join(f"{float(x):.17g}" for x in reversed(coefficients))
    lines = textwrap.fill(numbers, 94 - indent, break_on_hyphens=False)
    return f"polynomial_at({variable},\n{textwrap.indent(lines, ' ' * (indent + 4))})"


def main() -> None:
    factorial = polynomial("a", mp.taylor(mp.rgamma, 1, 13)[1:], 2)
    rows = ",\n      ".join(polynomial("eta", row, 6) for row in reversed(temmes_coefficients()))
    print(f"""// Written by scripts/expand_gamma.py.
#pragma once

#include "math/polynomial.h"

namespace ext::math {{

// clang-format off
// 1 / a! - 1, for an a below 0.1.
template <class T>
EXT_INLINE T inverse_factorial_less_one(T a) {{
  return a * {factorial};
}}

template <class T>
EXT_INLINE T temmes_series(T eta, T inverse_of_a) {{
  return polynomial_at(inverse_of_a,
      {rows});
}}
// clang-format on

}}  // namespace ext::math""")


if __name__ == "__main__":
    main()
