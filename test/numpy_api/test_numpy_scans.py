"""torch_ext.numpy's scans, differences, convolutions and polynomials, against NumPy."""

import numpy
from harness import cases
from numpy_harness import (
    DTYPES,
    SOME_DTYPES,
    Call,
    assert_like_numpy,
    calls,
    edge_values,
    inf,
    nan,
    values,
    with_nan,
)

import torch_ext.numpy as np

SCANS = ["cumsum", "cumprod", "nancumsum", "nancumprod"]
X, V = values((4, 5, 3)), values(7, seed=1)
UNEVEN = numpy.float32([0, 0.5, 2, 2.25, 5])
SPIKY = numpy.float32([1, 2, inf, 3, 4, nan, 5, 6, -inf, 7])


@cases("dtype", DTYPES)
@cases("name", SCANS)
def test_scan_dtypes(name, dtype):
    x = values((3, 4), dtype)
    assert_like_numpy(name, x, axis=0, slack=9)
    if x.dtype.kind != "c":
        assert assert_like_numpy(name, numpy.abs(X), 1, dtype, slack=9).dtype == np.dtype(dtype)


@cases("shape", [(), (0,), (3, 0), (2, 3, 2)])
@cases("name", SCANS)
def test_scan_axes(name, shape):
    for axis in (None, 0, -1, 1, -4, (0,)):
        assert_like_numpy(name, values(shape), axis, may_refuse=True, slack=9)


@cases("name", [*SCANS, "diff", "ediff1d", "gradient", "trapezoid", "unwrap", "polyder", "polyint"])
def test_nan_and_infinity(name):
    for x in (SPIKY, SPIKY[::-1], SPIKY[:5]):
        assert_like_numpy(name, x)


@cases("dtype", SOME_DTYPES)
@cases("name", ["diff", "ediff1d", "polyder", "polyint"])
def test_differences_in_each_dtype(name, dtype):
    for size in (0, 1, 9):
        assert_like_numpy(
            name, values(size, dtype), may_refuse=(name, dtype) == ("ediff1d", "bool")
        )


@cases("dtype", SOME_DTYPES[1:])
@cases("edge_order", [1, 2])
def test_gradient(edge_order, dtype):
    f = values((4, 5), dtype)
    for spacing in [(), (0.5,), (2, UNEVEN), ([1, 2, 4, 8], numpy.arange(5))]:
        assert_like_numpy("gradient", f, *spacing, edge_order=edge_order, slack=30)


@cases("dtype", SOME_DTYPES)
def test_trapezoid(dtype):
    y = values((4, 5), dtype)
    for options in [{}, {"dx": 3, "axis": 0}, {"x": UNEVEN}, {"x": values((4, 5)), "axis": -2}]:
        assert_like_numpy("trapezoid", y, **options, slack=30)


@cases("options", [{}, {"axis": 0}, {"discont": 5}, {"period": 4}, {"period": 5}, {"period": 3.0}])
@cases("dtype", ["int8", "int64", "float32", "float64"])
def test_unwrap(dtype, options):
    assert_like_numpy("unwrap", values((3, 9), dtype) * 3, **options, slack=30)


@cases("lengths", [(1, 1), (9, 1), (9, 4), (4, 9), (3, 8), (5, 5), (80, 40), (35, 90)])
@cases("mode", ["full", "same", "valid"])
@cases("name", ["convolve", "correlate"])
def test_modes(name, mode, lengths):
    assert_like_numpy(name, values(lengths[0]), values(lengths[1], seed=1), mode, slack=30)


@cases("dtype", SOME_DTYPES)
@cases("name", ["convolve", "correlate", "polyadd", "polysub", "polymul", "polyval"])
def test_pairs_in_each_dtype(name, dtype):
    a, b = values(3, dtype, seed=2), values(6, dtype, seed=1)
    options = {"may_refuse": (name, dtype) == ("polysub", "bool"), "slack": 30}
    assert_like_numpy(name, a, b, **options)
    assert_like_numpy(name, b, a, **options)


def test_a_long_convolution_goes_in_blocks(monkeypatch):
    monkeypatch.setattr(np.convolution, "_PRODUCTS_PER_BLOCK", 300)
    assert_like_numpy("convolve", values(70), values(40, seed=1), slack=30)


@cases("dtype", ["float16", "float32", "float64"])
@cases("lengths", [(5000, 130), (255, 128), (200, 200)])
@cases("mode", ["full", "same", "valid"])
def test_many_taps(mode, lengths, dtype, monkeypatch):
    monkeypatch.setattr(np.convolution, "_PRODUCTS_PER_BLOCK", 1 << 17)
    signal, taps = values(lengths[0], dtype), values(lengths[1], dtype, seed=1)
    assert_like_numpy("convolve", signal, taps, mode, slack=30)
    signal[3], taps[-2] = nan, inf
    assert_like_numpy("correlate", signal, taps, mode, slack=30)


@calls(
    Call("cumsum", [1, -1, 0, 2], dtype="bool"),
    Call("cumsum", edge_values("uint64")),
    Call("cumsum", values(9, "int8") * 25, dtype="int8"),
    Call("cumsum", X, 1, out=values(X.shape, "float64"), slack=9),
    Call("cumsum", numpy.array([2049, -2048]), out=numpy.zeros(2, "float16")),
    Call("nancumsum", with_nan(X), dtype="int32"),
    Call("diff", X, 0),
    Call("diff", X, 3, 0, slack=9),
    Call("diff", X, 9, 1),
    Call("diff", X, axis=-2, prepend=0, append=X[:, :2]),
    Call("diff", values(5, "uint8"), prepend=9),
    Call("diff", values(5, "float64"), prepend=0.1),
    Call("diff", [1, 4, 9], append=[0.5]),
    Call("ediff1d", 3),
    Call("ediff1d", X, to_end=[[1, 2]], to_begin=0.5),
    Call("ediff1d", values(0, "int32"), 1, [2, 3]),
    Call("gradient", 1.0),
    Call("gradient", [1, 4]),
    Call("gradient", X, axis=-1, slack=9),
    Call("gradient", X, 2, UNEVEN, axis=(2, 1), slack=30),
    Call("gradient", X, numpy.float32(2), axis=(0, 1), slack=9),
    Call("gradient", values((0, 4)), axis=1),
    Call("gradient", SPIKY, numpy.arange(10.0)),
    Call("gradient", SPIKY, numpy.arange(10.0) ** 2, edge_order=2),
    Call("gradient", numpy.uint8([200, 100, 5]), numpy.uint8([9, 5, 1])),
    Call("gradient", 10**12 + numpy.arange(5) ** 2, 10**9 + numpy.arange(5)),
    Call("trapezoid", []),
    Call("trapezoid", [3]),
    Call("trapezoid", X, dx=values((5, 2)), slack=30),
    Call("trapezoid", X, values((5, 3)), slack=30),
    Call("trapezoid", [1, 2, 3], [8, 6, 4]),
    Call("trapezoid", numpy.uint8([200, 100, 5]), numpy.uint8([9, 5, 1])),
    Call("trapezoid", [1, 2, 3], [1e9, 1e9 + 1, 1e9 + 3]),
    Call("trapezoid", values(3, "float64"), [0.1, 0.2, 0.7]),
    Call("trapezoid", [0.1, 0.2, 0.7], values(3, "float64")),
    Call("trapezoid", [0.1, 0.2, 0.7], dx=values(2, "float64")),
    Call("unwrap", []),
    Call("unwrap", numpy.float32([0, numpy.pi, 0, -numpy.pi])),
    Call("unwrap", numpy.uint8([0, 9, 2]), slack=300),
    Call("unwrap", [0, numpy.pi, 0, -numpy.pi, 2 * numpy.pi], slack=1),
    Call("unwrap", [0, 2, 0, -2, 4, 10], period=4),
    Call("unwrap", numpy.arange(5000, dtype="float64") % (2 * numpy.pi)),
    Call("unwrap", values(9, "float16"), slack=9),
    Call("convolve", 2, [1, 2]),
    Call("convolve", V, [1, 2], 1, slack=9),
    Call("convolve", V, [inf, 1, 2], slack=9),
    Call("convolve", SPIKY, [0, 1, 2]),
    Call("convolve", values(50, "int8") * 25, values(40, "int8")),
    Call("convolve", values(50, "bool"), values(40, "bool")),
    Call("correlate", V, [1, 2, nan], "full", slack=9),
    Call("correlate", values(3, "complex64"), values(6, "complex64", seed=1), "same", slack=30),
    Call("polyadd", 1, [2, 3.5]),
    Call("polyadd", [], [1]),
    Call("polymul", [0, 0, 1, 2], numpy.float32([0, 3])),
    Call("polymul", [0, 0], [1, 2]),
    Call("polymul", [], 2),
    Call("polyder", V, 3),
    Call("polyder", V, 9),
    Call("polyder", V, 0),
    Call("polyder", numpy.int8([100, 100, 100])),
    Call("polyint", V, 0),
    Call("polyint", V, 3),
    Call("polyint", V, 3, 2),
    Call("polyint", [1, 2], 2, [3, 4, 5]),
    Call("polyval", [], X),
    Call("polyval", [1, 2, 3], 2),
    Call("polyval", [1, 2, 3], 0.5),
    Call("polyval", [0.1, 0.2], values(5, "float64")),
    Call("polyval", [1, 0, 0], values(5, "int8") * 25),
    Call("polyval", values(4, "uint16"), values(5, "int8")),
    Call("polyval", values(4, "float64"), X, slack=30),
    Call("polyval", values(4, "int32"), X, slack=30),
    Call("polyval", values((4, 3)), X, slack=30),
    Call("polyval", V, values((0, 2))),
    Call("polyval", V, SPIKY),
    Call("polyval", numpy.poly1d([1, 2]), X, slack=9),
)
def test_call(call):
    call.check()


@calls(
    Call("cumsum", X, out=V),
    Call("diff", 1),
    Call("diff", X, -1),
    Call("diff", X, axis=3),
    Call("diff", X, axis=0, prepend=V),
    Call("diff", X, append=X[1:]),
    Call("ediff1d", [1, 2], to_end=0.5),
    Call("gradient", [1]),
    Call("gradient", [1, 2], edge_order=2),
    Call("gradient", V, edge_order=3),
    Call("gradient", V, UNEVEN),
    Call("gradient", V, X),
    Call("gradient", X, 1, 2),
    Call("gradient", X, axis=(0, 0)),
    Call("gradient", X, axis=3),
    Call("trapezoid", V, UNEVEN),
    Call("unwrap", 1.0),
    Call("unwrap", X, axis=3),
    Call("convolve", [], V),
    Call("convolve", V, X),
    Call("convolve", V, V, "circular"),
    Call("convolve", V, V, None),
    Call("correlate", V, []),
    Call("correlate", 1, V),
    Call("polymul", X, V),
    Call("polyder", V, -1),
    Call("polyder", 1),
    Call("polyint", V, -1),
    Call("polyint", V, 3, [1, 2]),
    Call("polyval", 1, V),
    Call("polyval", values((2, 3)), V),
)
def test_refusal(call):
    call.check_refused()


def test_trapz_is_trapezoid():
    assert np.trapz is np.trapezoid
