"""IEEE 754 rounding of exact rationals: a reference that does not use the host's rounding modes."""

import math
from fractions import Fraction

# Bits of precision, least exponent of a normal number, and greatest exponent.
FORMATS = {
    "f16": (11, -14, 15),
    "bf16": (8, -126, 127),
    "f32": (24, -126, 127),
    "f64": (53, -1022, 1023),
}
TO_INTEGER = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def rounded(exact, name, mode):
    """The float that a number rounds to. Zeros, infinities and NaN stay as they are."""
    if exact == 0 or (isinstance(exact, float) and not math.isfinite(exact)):
        return float(exact)
    precision, least_exponent, greatest_exponent = FORMATS[name]
    exact = Fraction(exact)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    if abs(exact) < Fraction(2) ** exponent:
        exponent -= 1
    unit = Fraction(2) ** (max(exponent, least_exponent) - precision + 1)
    magnitude = abs(TO_INTEGER[mode](exact / unit) * unit)

    largest = (2**precision - 1) * 2 ** (greatest_exponent - precision + 1)
    if magnitude > largest:
        goes_outwards = mode in ("rn", "rp" if exact > 0 else "rm")
        magnitude = math.inf if goes_outwards else largest
    return float(magnitude) if exact > 0 else -float(magnitude)
