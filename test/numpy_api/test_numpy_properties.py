"""torch_ext.numpy against NumPy, on inputs that Hypothesis draws.

They are the same in every run, unless --hypothesis-seed asks for others.
"""

import numpy
from harness import cases
from numpy_drawing import arrays, hypothesis, strategies
from numpy_harness import REALS, assert_like_numpy
from numpy_names import (
    BINARY,
    EXTREMES,
    INDICES,
    MEANS,
    REDUCTIONS,
    SPREADS,
    TOTALS,
    UNARY,
    trips_numpy,
)

SHAPES = {"min_dims": 0, "max_dims": 3, "min_side": 0, "max_side": 4}


def out_dtype(dtype):
    """No more precise than either side computes: NumPy takes bytes as float16."""
    return dtype if dtype.kind == "f" else "float16" if dtype.itemsize == 1 else "float32"


@cases("dtypes", {"float32": ["float32"], "any": REALS})
@cases("name", UNARY + BINARY)
def test_elementwise(name, dtypes, check):
    ufunc = getattr(numpy, name)

    def body(draw, dtype):
        elements = {}
        if name in ("gcd", "lcm") and dtype.kind == "f":
            dtype = numpy.dtype("int32")
        if dtype.kind in "iu" and not any(f"{dtype.char}->" in loop for loop in ufunc.types):
            # A function of floats takes an integer as float32, which must hold it.
            elements = {"min_value": -9 * (dtype.kind == "i"), "max_value": 9}
        if dtype.kind != "f" and name == "reciprocal":
            dtype, elements = numpy.dtype("int16"), {"min_value": 1}
        shapes = draw(arrays.mutually_broadcastable_shapes(num_shapes=ufunc.nin, **SHAPES))
        inputs = [
            draw(arrays.arrays(dtype, shape, elements=elements)) for shape in shapes.input_shapes
        ]
        keywords = {}
        if draw(strategies.booleans()):
            keywords["where"] = draw(arrays.arrays(bool, shapes.result_shape))
            keywords["out"] = numpy.full(shapes.result_shape, 7, out_dtype(dtype))
        slack = name.startswith("logaddexp")
        assert_like_numpy(name, *inputs, **keywords, may_refuse=True, slack=slack)

    check(dtypes, body)


@cases("dtypes", {"float32": ["float32"], "any": [name for name in REALS if name != "float16"]})
@cases("name", REDUCTIONS)
def test_reduction(name, dtypes, check):
    def body(draw, dtype):
        # Sums of eighths are exact in any order, and products of these do not overflow.
        numbers = [*(step / 8 for step in range(-16, 17)), numpy.nan, numpy.inf, -numpy.inf]
        elements = strategies.sampled_from(numbers) if dtype.kind == "f" else None
        if dtype.kind in "iu" and name not in TOTALS + EXTREMES + INDICES:
            elements = strategies.integers(0, 100)
        x = draw(arrays.arrays(dtype, arrays.array_shapes(**SHAPES), elements=elements))
        axis = draw(
            strategies.none()
            | strategies.integers(-x.ndim - 1, x.ndim)
            | arrays.valid_tuple_axes(x.ndim)
        )
        hypothesis.assume(not trips_numpy(name, x.shape, axis))
        keywords = {"axis": axis, "keepdims": draw(strategies.booleans())}
        if name in TOTALS + EXTREMES + MEANS + SPREADS and draw(strategies.booleans()):
            keywords["where"] = draw(arrays.arrays(bool, x.shape[-1:]))
        if name in TOTALS + EXTREMES and draw(strategies.booleans()):
            keywords["initial"] = draw(strategies.integers(0, 3))
        if name in SPREADS:
            keywords["ddof"] = draw(strategies.integers(0, 1))
        assert_like_numpy(name, x, **keywords, may_refuse=True, slack=1)

    check(dtypes, body)
