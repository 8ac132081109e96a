"""The functions of torch_ext.numpy that share their tests, without aliases."""

COMPARISONS = """
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_xor
    logical_not isfinite isnan isinf signbit
""".split()
UNARY = """
    negative positive absolute fabs conjugate reciprocal sign sqrt square exp exp2 expm1 log log2
    log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh deg2rad
    rad2deg floor ceil trunc rint invert logical_not isfinite isnan isinf signbit cbrt
""".split()
BINARY = """
    add subtract multiply divide floor_divide remainder fmod power float_power copysign heaviside
    hypot logaddexp logaddexp2 arctan2 minimum maximum fmin fmax gcd lcm bitwise_and bitwise_or
    bitwise_xor left_shift right_shift equal not_equal less less_equal greater greater_equal
    logical_and logical_or logical_xor
""".split()

TOTALS = ["sum", "prod", "nansum", "nanprod"]
EXTREMES = ["amin", "amax", "nanmin", "nanmax"]
INDICES = ["argmin", "argmax", "nanargmin", "nanargmax"]
MEANS = ["mean", "nanmean"]
SPREADS = ["var", "std", "nanvar", "nanstd"]
REDUCTIONS = [
    *(TOTALS + EXTREMES + INDICES + MEANS + SPREADS),
    *("ptp", "average", "count_nonzero", "all", "any", "median", "nanmedian"),
]


def trips_numpy(name, shape, axis):
    """Calls in which NumPy fails by accident, where we give an empty result or the plain error."""
    if name.startswith("nanarg"):
        return isinstance(axis, tuple)
    if name == "average":
        return 0 in shape and axis is not None
    return "median" in name and (0 in shape or axis == ())
