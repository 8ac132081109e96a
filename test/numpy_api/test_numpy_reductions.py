"""torch_ext.numpy's reductions and statistics, against NumPy."""

import numpy
import pytest
from harness import cases
from numpy_harness import (
    DTYPES,
    FLOATS,
    INTEGERS,
    Call,
    assert_like_numpy,
    calls,
    edge_values,
    inf,
    nan,
    values,
    with_nan,
)
from numpy_names import EXTREMES, INDICES, MEANS, REDUCTIONS, SPREADS, TOTALS, trips_numpy

import torch_ext.numpy as np

X, MASK = values((3, 4, 5)), values((4, 5), "bool")
MATRIX, WEIGHTS = values((3, 6)), numpy.abs(values(6, seed=1))
COUNTS = numpy.array([1, 0, 2, 3, 1, 5])
AXES_OF_SHAPE = {
    (): [None, 0, -1, (), 1],
    (5,): [None, 0, (0,), 1, -2],
    (2, 3, 4): [None, 1, -1, (0, 2), (-1, 1), (2, 0, 1), (), (0, 0), (1, -2), 3, (0, -4), 1.0],
    (0,): [None, 0],
    (3, 0): [None, 0, 1],
    (0, 0): [0],
}


@cases("dtype", DTYPES)
@cases("name", REDUCTIONS)
def test_dtypes(name, dtype):
    refused = (name, dtype) == ("ptp", "bool")
    assert_like_numpy(name, values((4, 6), dtype), axis=0, may_refuse=refused, slack=3)


@cases("shape", list(AXES_OF_SHAPE))
@cases("name", REDUCTIONS)
def test_axes(name, shape):
    for axis in AXES_OF_SHAPE[shape]:
        if not trips_numpy(name, shape, axis):
            for keepdims in (False, True):
                options = {"axis": axis, "keepdims": keepdims, "may_refuse": True, "slack": 3}
                assert_like_numpy(name, values(shape), **options)


@cases("name", REDUCTIONS)
def test_nan_and_infinity(name):
    x = numpy.float32(
        [[1, nan, 3], [nan, nan, 2], [inf, 1, 2], [-inf, 0, inf], [nan, -inf, nan], [inf] * 3]
    )
    assert_like_numpy(name, x, axis=1)
    assert_like_numpy(name, with_nan(X), axis=1, may_refuse=True, slack=3)


@cases(
    "name", ["amin", "amax", "nanmin", "nanmax", "argmin", "argmax", "nansum", "nanvar", "median"]
)
def test_complex_ties_and_nan(name):
    z = numpy.complex64([[1 + 1j, 1 - 1j, 1 + 2j], [2, complex(nan, nan), 1j], [3j, 3j, 3j]])
    assert_like_numpy(lambda np, z: np.isnan(getattr(np, name)(z, 1)), z)
    assert_like_numpy(name, z[::2], 1)


@cases("tracks_gradient", [False, True])
@cases("dtype", FLOATS)
@cases("name", ["nanmin", "nanmax"])
def test_extremes_of_all_pairs_skip_nan(name, dtype, tracks_gradient):
    x = numpy.append(edge_values(dtype), -edge_values(dtype)[:1])
    pairs = numpy.stack(numpy.meshgrid(x, x))
    result = getattr(np, name)(np.array(pairs).requires_grad_(tracks_gradient), axis=0)
    expected = getattr(numpy, name.replace("nan", "f"))(*pairs)
    numpy.testing.assert_array_equal(np.asnumpy(result), expected, strict=True)


@cases("dtype", INTEGERS)
@cases("name", ["amin", "amax", "argmin", "argmax", "ptp", "sum", "mean", "var", "median"])
def test_integers_at_their_limits(name, dtype):
    assert_like_numpy(name, edge_values(dtype)[2:])


@cases(
    "source, dtype",
    [
        ("float32", "int32"),
        ("int8", "int8"),
        ("int32", "float64"),
        ("float32", "?"),
        ("float16", "float32"),
        ("float64", "complex64"),
    ],
)
@cases("name", TOTALS + MEANS + SPREADS)
def test_dtype_keyword(name, source, dtype):
    if name in MEANS + SPREADS and dtype == "?":
        dtype = "float64"
    result = assert_like_numpy(name, values(7, source) * 9, dtype=dtype, may_refuse=True, slack=9)
    assert result is None or result.dtype == np.dtype(dtype)


@cases("dtype", ["bool", "uint16", "int32", "float32", "complex64"])
@cases("name", TOTALS + EXTREMES)
def test_initial_and_where(name, dtype):
    x = values(X.shape, dtype)
    x = with_nan(x) if name.startswith("nan") and dtype in FLOATS else x
    assert_like_numpy(name, x, axis=(0, 2), initial=1.5, slack=9)
    assert_like_numpy(name, x, axis=0, initial=1, where=MASK, slack=9)
    assert_like_numpy(name, x[:0], axis=0, initial=2, keepdims=True)


@cases("initial", [[1], (1, 2), numpy.ones(2)])
@cases("name", TOTALS + EXTREMES)
def test_initial_must_be_one_number(name, initial):
    with pytest.raises(TypeError, match="single number"):
        getattr(np, name)(X, initial=initial)


@cases("dtype", ["int32", "float32"])
@cases("name", [*MEANS, *SPREADS, "all", "any"])
def test_where(name, dtype):
    for axis in (None, 0, (1, 2)):
        assert_like_numpy(name, values(X.shape, dtype), axis=axis, where=MASK, slack=3)


@cases("ddof", [1, 2.5, 4, 5, -1])
@cases("name", SPREADS)
def test_ddof(name, ddof):
    assert_like_numpy(name, X, axis=1, ddof=ddof)
    assert_like_numpy(name, with_nan(X), axis=1, ddof=ddof)


@cases("name", [name for name in REDUCTIONS if name not in ("count_nonzero", "average")])
def test_out(name):
    out = np.zeros((3, 5), "int64" if name in INDICES else "float64")
    assert getattr(np, name)(X, axis=1, out=out) is out
    numpy.testing.assert_allclose(np.asnumpy(out), getattr(numpy, name)(X, axis=1), 1e-5, 1e-6)
    with pytest.raises(ValueError, match="shape"):
        getattr(np, name)(X, axis=0, out=out)


@cases("method", ["linear", "lower", "higher", "midpoint", "nearest"])
@cases("dtype", ["int32", "float32"])
def test_quantile(dtype, method):
    x = values((4, 7, 3), dtype)
    assert_like_numpy("quantile", x, [[0, 0.25], [0.7, 1]], axis=(0, 2), method=method, slack=3)
    assert_like_numpy("percentile", x, 50, axis=0, method=method, keepdims=True, slack=3)


@cases("method", ["lower", "higher", "midpoint", "nearest"])
@cases("dtype", ["float32", "float64"])
def test_a_rank_is_rounded_in_the_dtype_of_q(dtype, method):
    x, percents = numpy.arange(11), numpy.arange(0, 101, 5, dtype)
    assert_like_numpy("quantile", x, percents / 100, method=method)
    assert_like_numpy("percentile", x, percents, method=method)


@cases("dtype", ["bool", "int32", "float16", "float32", "float64", "complex64"])
@cases("rowvar", [True, False])
@cases("name", ["cov", "corrcoef"])
def test_covariance(name, rowvar, dtype):
    x, y = values((5, 6), dtype), values((5, 6), dtype, seed=1)
    for arguments in [
        (x,),
        (x, y),
        (x[0],),
        (x[0], y[0]),
        (x[:1],),
        (x.real[:0],),
        (x.real[:, :0],),
    ]:
        assert_like_numpy(name, *arguments, rowvar=rowvar, slack=3)


@cases("options", [{}, {"bias": True}, {"ddof": 3}, {"ddof": 40}])
@cases("weights", {"f": (COUNTS, None), "a": (None, WEIGHTS), "both": (COUNTS, WEIGHTS)})
def test_weighted_covariance(weights, options):
    for as_given in (False, True):
        both = dict(zip(["fweights", "aweights"], weights, strict=True))
        assert_like_numpy("cov", MATRIX, **both, **options, as_given=as_given, slack=3)


@calls(
    Call("sum", 3),
    Call("sum", []),
    Call("sum", [[1, 2], [3, 4]], 0),
    Call("sum", [0.1] * 10, dtype="float64"),
    Call("sum", numpy.ones(5000, "float16")),
    Call("sum", X, where=False),
    Call("sum", X, initial=numpy.float32(2), slack=9),
    Call("sum", values(9, "int8") * 25, out=numpy.zeros((), "float64")),
    Call("sum", numpy.array([2**24 + 1, -(2**24)]), out=numpy.zeros((), "float32")),
    Call("prod", numpy.uint32([2**32 - 1, 2**32 - 1])),
    Call("min", X, 0),
    Call("max", X, initial=inf),
    Call("max", X, initial=nan),
    Call("nanmax", numpy.float32([nan, nan]), initial=3),
    Call("nanmin", numpy.float32([nan, 1]), initial=nan),
    Call("argmax", [[1, 5, 5], [5, 5, 1]]),
    Call("argmin", numpy.asfortranarray(values((3, 4), "int8")), as_given=True),
    Call("mean", numpy.full(5000, 100, "float16")),
    Call("var", 10**9 + numpy.arange(5)),
    Call("var", 1e4 + values(1000)),
    Call("nanvar", 1e3 + values(1000)),
    Call("var", X, 1, mean=X.mean(1, keepdims=True) + 1),
    Call("nanstd", with_nan(X), 1, mean=numpy.ones((3, 1, 5), "float32")),
    Call("std", X, correction=1),
    Call("var", values((3, 4), "int8"), 0, "uint32"),
    Call("var", values((3, 4), "int8"), 0, "bool"),
    Call("median", []),
    Call("median", values((3, 0)), axis=1),
    Call("median", numpy.float32([3e38] * 3)),
    Call("nanmedian", values((3, 0)), axis=1),
    Call("quantile", with_nan(X), [0.1, 0.9], axis=2),
    Call("average", X, 1, returned=True),
    Call("average", values((3, 4), "int32"), returned=True, keepdims=True),
    Call("average", X, weights=X * X, returned=True, slack=3),
    Call("average", X, 1, [1, 2, 3, 4], True, slack=3),
    Call("average", X, -1, values(5, "float64") ** 2, True, keepdims=True, slack=3),
    Call("average", X, (2, 0), values((5, 3)) ** 2, True, slack=3),
    Call("average", values(6, "int8") * 25, weights=COUNTS.astype("int8") * 25, returned=True),
    Call("average", values(6, "bool"), weights=COUNTS > 0),
    Call("average", values(6, "complex64"), weights=WEIGHTS, as_given=True),
    Call("average", 2.0, weights=3.0, returned=True),
    Call("cov", 1.0),
    Call("cov", []),
    Call("cov", MATRIX, MATRIX[0], slack=3),
    Call("cov", MATRIX.T, MATRIX[:1], rowvar=False, slack=3),
    Call("cov", MATRIX, ddof=6),
    Call("cov", MATRIX, dtype="float64", slack=3),
    Call("cov", MATRIX, fweights=COUNTS.tolist(), aweights=WEIGHTS, slack=3),
    Call("cov", 10**9 + values((2, 9), "int64"), slack=3),
    Call("cov", with_nan(MATRIX)),
    Call("corrcoef", [[1, 1, 1], [1, 2, 4]]),
)
def test_call(call):
    call.check()


@calls(
    Call("amin", X, where=MASK),
    Call("sum", X, where=values(3, "bool")),
    Call("sum", X[0], where=values(X.shape, "bool")),
    Call("sum", X, where=X),
    Call("sum", values(3, "uint8"), dtype="uint8", initial=300),
    Call("nanmean", X, dtype="int32"),
    Call("nanargmax", [nan, nan]),
    Call("var", X, ddof=1, correction=1),
    Call("average", X, weights=[1, 2, 3]),
    Call("average", X, 1, [1, 2, 3]),
    Call("average", X, 0, numpy.float32([1, -1, 0])),
    Call("average", X, 0, [1, -1, 0]),
    Call("quantile", X, 1.5),
    Call("quantile", X, nan),
    Call("quantile", X, 0.5, method="guess"),
    Call("percentile", X, -1),
    Call("cov", X),
    Call("cov", MATRIX, X),
    Call("cov", MATRIX, values(5)),
    Call("cov", MATRIX, ddof=0.5),
    Call("cov", MATRIX, fweights=WEIGHTS),
    Call("cov", MATRIX, fweights=-COUNTS),
    Call("cov", MATRIX, fweights=COUNTS[1:]),
    Call("cov", MATRIX, fweights=0 * COUNTS),
    Call("cov", MATRIX, aweights=-WEIGHTS),
    Call("cov", MATRIX, aweights=WEIGHTS[None]),
)
def test_refusal(call):
    call.check_refused()


@cases("method", ["linear", "midpoint", "nearest"])
@cases("dtype", ["bool", "int8", "uint64", "float16", "float32"])
def test_a_few_quantiles_of_long_rows(dtype, method):
    x = values((4, 1100), dtype)
    x[0, :550], x[0, 550:] = 0, numpy.iinfo(dtype).max if x.dtype.kind in "iu" else 9
    if x.dtype.kind == "f":
        x[1, 7], x[2, :5] = nan, numpy.inf
    if dtype != "bool" or method == "nearest":
        shares = [0, 0.3, 0.5, 0.9]
        assert_like_numpy("quantile", x, shares, axis=1, method=method, slack=3)
    assert_like_numpy("median", x, axis=1)
