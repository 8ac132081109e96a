"""torch_ext.numpy's searches, interpolation and histograms, against NumPy."""

import numpy
from harness import cases
from numpy_harness import (
    DTYPES,
    REALS,
    Call,
    assert_like_numpy,
    calls,
    edge_values,
    inf,
    nan,
    values,
)

X, WEIGHTS, POINTS = values(200), values(200, seed=1), values((200, 3))
KNOTS, HEIGHTS = numpy.float32([-2, -1, -1, 0.5, 2]), values(5)
TENTHS = [step / 10 for step in range(11)]
INDICES = numpy.array([[0, 5, -1], [7, 1, 2]])
RULES = ["auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"]


@cases("side", ["left", "right"])
@cases("dtype", DTYPES)
def test_searchsorted(dtype, side):
    x = edge_values(dtype)
    assert_like_numpy("searchsorted", numpy.sort(numpy.tile(x, 2)), numpy.stack([x, x]), side)
    assert_like_numpy("searchsorted", x[1:], x, side, numpy.argsort(x[1:]))


@cases("right", [False, True])
@cases("dtype", REALS)
def test_digitize(dtype, right):
    x = edge_values(dtype)
    for bins in ([0, 1, 1, 3], [3, 1.5, 1, 1], [2, 2], [1], []):
        assert_like_numpy("digitize", x, bins, right)


@cases("options", [{}, {"left": -9, "right": nan}, {"period": 3.5}, {"period": -1.25, "left": 9}])
@cases("dtype", ["int32", "float16", "float32", "float64"])
def test_interp(dtype, options):
    x = numpy.append(values(30, dtype), KNOTS.astype(dtype)).reshape(5, 7)
    knots = KNOTS[[0, 1, 3, 4]] if "period" in options else KNOTS
    assert_like_numpy("interp", x, knots, values(len(knots), dtype), **options, slack=9)


@cases("knots", [[0, 1], [-inf, 1], [0, inf], [-inf, inf]])
def test_interp_with_infinities(knots):
    for heights in ([0, 1], [inf, 1], [0, -inf], [inf, inf], [-inf, inf], [nan, 1], [2, 2]):
        assert_like_numpy("interp", [-inf, -1, 0, 0.5, 1, 2, inf, nan], knots, heights)


@cases("dtype", REALS)
def test_histogram_dtypes(dtype):
    x = values(99, dtype)
    assert_like_numpy("histogram", x, slack=3)
    assert_like_numpy("histogram", x, 4, (-1, 3), density=True)
    weights = None if dtype == "bool" else values(99, dtype, seed=1)
    assert_like_numpy("histogram", x, [-2, 0, 0, 1, 2.5], weights=weights, slack=30)


@cases("given_range", [None, (-1, 2), (9, 10)])
@cases("dtype", ["int32", "float32"])
@cases("rule", RULES)
def test_histogram_rules(rule, dtype, given_range):
    assert_like_numpy("histogram", values(200, dtype) ** 3, rule, given_range, slack=30)


@cases("density", [None, True])
@cases("weights", {"unweighted": None, "weighted": WEIGHTS**2})
@cases("bins", [4, [2, 5], TENTHS, [3, [-1, 0, 2]], [[-3, 0, 3], [-1, 1]], numpy.array([2, 3])])
def test_histogram2d(bins, weights, density):
    for given_range in (None, [(-1, 2), None]):
        assert_like_numpy("histogram2d", X, WEIGHTS, bins, given_range, density, weights, slack=3)


@calls(
    Call("where", X > 0, X, 0),
    Call("where", values((3, 1), "int8"), 1, 2.5),
    Call("where", True, values(3, "uint16"), values(3, "int32")),
    Call("where", [nan, 0], [1, 2], [[3], [4]]),
    Call("where", values((3, 4), "int8")),
    Call("where", []),
    Call("searchsorted", [1, 2, 3], 2),
    Call("searchsorted", [], [1, 2]),
    Call("searchsorted", [1, 2], []),
    Call("searchsorted", [nan, nan], [1, nan, inf]),
    Call("searchsorted", numpy.uint8([1, 200]), [-1, 300]),
    Call("searchsorted", 2**40 + numpy.arange(5), numpy.float32([2**40])),
    Call("searchsorted", 2**60 + numpy.arange(5), 2**60 + 2),
    Call("searchsorted", [3, 1, 2], 2.5, sorter=[1, 2, 0]),
    Call("digitize", 0.5, [0, 1]),
    Call("digitize", [], [0, 1]),
    Call("digitize", 2**54, numpy.array([2**54 + 1, 2**54 - 1])),
    Call("digitize", X, KNOTS[::-1]),
    Call("interp", 0.25, [0, 1], [2, 4]),
    Call("interp", [], [0], [1]),
    Call("interp", [0, 1, 2, nan], [1], [5], 4, 6),
    Call("interp", X, KNOTS, values(5, "complex64"), 1j, slack=9),
    Call("interp", 10**12 + numpy.arange(3), [10**12, 10**12 + 4], [0, 1]),
    Call("interp", [-180, -170, 185, 365], [190, -190, 350, -350], [5, 10, 3, 4], period=360),
    Call("interp", values(5, "float64"), [-3.1, 3.3], [0.1, 0.7]),
    Call("ravel_multi_index", (1, 2), (3, 4)),
    Call("ravel_multi_index", ([[0], [2]], [1, 2, 3]), (3, 4), order="F"),
    Call("ravel_multi_index", INDICES, (4, 6), "wrap"),
    Call("ravel_multi_index", INDICES, numpy.array([4, 6]), "clip", "F"),
    Call("ravel_multi_index", INDICES.astype("int8"), (400, 6), ("wrap", "clip")),
    Call("ravel_multi_index", numpy.zeros((2, 0), "int64"), (0, 3)),
    Call("ravel_multi_index", [[1, 2]], 3),
    Call("bincount", [0, 1, 1, 5]),
    Call("bincount", values(50, "uint16"), minlength=9),
    Call("bincount", values(50, "bool"), minlength=1),
    Call("bincount", values(200, "uint8"), WEIGHTS, slack=30),
    Call("bincount", [0, 2, 2], [1, 2, 2**40 + 1]),
    Call("bincount", [0, 2, 2], [inf, nan, 1]),
    Call("bincount", []),
    Call("bincount", values(0, "int32"), minlength=2),
    Call("bincount", values(9001, "uint8"), values(9001), slack=300),
    Call("histogram", values(13001), 77, slack=3),
    Call("histogram", []),
    Call("histogram", [], "auto"),
    Call("histogram", [], [0, 1], density=True),
    Call("histogram", 5),
    Call("histogram", [2.5] * 3, "doane"),
    Call("histogram", POINTS, 7, weights=POINTS**2, density=True, slack=3),
    Call("histogram", TENTHS),
    Call("histogram", TENTHS, TENTHS),
    Call("histogram", numpy.float32(TENTHS)),
    Call("histogram", numpy.float32(TENTHS), range=(0, 1)),
    Call("histogram", numpy.arange(100), 33),
    Call("histogram", 2**40 + numpy.arange(9), 2**40 + numpy.arange(0, 9, 2)),
    Call("histogram", X, numpy.int64(3), numpy.array([1, 1])),
    Call("histogram", X, [1]),
    Call("histogram", X, [-inf, 0, inf]),
    Call("histogram", X, KNOTS, density=True),
    Call("histogram", X**3, "stone", slack=30),
    Call("histogram", [1, nan, inf, -inf, 2], range=(0, 2)),
    Call("histogram", [1, nan, inf, -inf, 2], [0, 2, inf]),
    Call("histogram", X, 3, weights=values(200, "complex64"), slack=30),
    Call("histogram", values(11, "float64"), 3, density=True, weights=TENTHS, slack=3),
    Call("histogram_bin_edges", X, "sqrt", slack=3),
    Call("histogram2d", [], []),
    Call("histogram2d", 2**40 + numpy.arange(4), X[:4], [2**40 + numpy.arange(5), 2], slack=3),
    Call("histogram2d", [1, 2, 3], [0.5, 0.5, 0.5], 2),
    Call("histogram2d", values(99, "int32"), X[:99], 5, slack=3),
    Call("histogramdd", POINTS, slack=3),
    Call("histogramdd", POINTS, (2, 3, 4), density=True, weights=WEIGHTS**2, slack=3),
    Call("histogramdd", POINTS, [[-inf, 0, inf], 2, KNOTS], [None, (0, 1), None]),
    Call("histogramdd", list(POINTS.T), 2, slack=3),
    Call("histogramdd", POINTS[:3].tolist(), 2, slack=3),
    Call("histogramdd", X, 3, slack=3),
    Call("histogramdd", values((11, 2), "float64"), 2, weights=TENTHS, slack=3),
    Call("histogramdd", [1, 2, 2], 2),
    Call("histogramdd", values((0, 2)), 2),
    Call("histogramdd", values((50, 2), "uint16"), 5, weights=values(50, "int8")),
    Call("histogramdd", numpy.float32([[nan, 0], [0, 1], [inf, 1]]), 2, [(0, 1), (0, 1)]),
)
def test_call(call):
    call.check()


@calls(
    Call("where", X > 0, X),
    Call("where", X > 0, KNOTS, 0),
    Call("where", True),
    Call("searchsorted", POINTS, 1),
    Call("searchsorted", 1, 1),
    Call("searchsorted", KNOTS, 1, "middle"),
    Call("searchsorted", KNOTS, 1, sorter=[0, 1]),
    Call("searchsorted", KNOTS, 1, sorter=KNOTS),
    Call("searchsorted", [1, 2], [0, 3], sorter=numpy.array([0, 2])),
    Call("digitize", X, [0, 2, 1]),
    Call("digitize", X, POINTS),
    Call("digitize", [1j], [0, 1]),
    Call("interp", 0, [], []),
    Call("interp", 0, [0, 1], [0]),
    Call("interp", 0, POINTS, POINTS),
    Call("interp", 0, KNOTS, HEIGHTS, period=0),
    Call("interp", 1j, KNOTS, HEIGHTS),
    Call("ravel_multi_index", INDICES, (8, 8)),
    Call("ravel_multi_index", (1, 4), (3, 4)),
    Call("ravel_multi_index", (1, 2), (3, 4, 5)),
    Call("ravel_multi_index", (1.0, 2), (3, 4)),
    Call("ravel_multi_index", (1, 2), (3, 4), "bounce"),
    Call("ravel_multi_index", (1, 2), (3, 4), ("wrap",)),
    Call("ravel_multi_index", (1, 2), (3, 4), order="K"),
    Call("ravel_multi_index", (1, 2), (0, 4), "wrap"),
    Call("ravel_multi_index", (1, 2), (2**40, 2**40)),
    Call("ravel_multi_index", ([1, 2], [1, 2, 3]), (3, 4)),
    Call("bincount", numpy.array([1, -1])),
    Call("bincount", X),
    Call("bincount", INDICES),
    Call("bincount", 1),
    Call("bincount", [1], [1, 2]),
    Call("bincount", [1], minlength=-1),
    Call("bincount", [1], minlength=1.5),
    Call("histogram", X, 0),
    Call("histogram", X, 2.5),
    Call("histogram", X, "best"),
    Call("histogram", X, "auto", weights=X),
    Call("histogram", X, [0, 2, 1]),
    Call("histogram", X, POINTS),
    Call("histogram", X, range=(1, 0)),
    Call("histogram", X, range=(0, inf)),
    Call("histogram", [1, nan]),
    Call("histogram", X, weights=KNOTS),
    Call("histogram", numpy.float32([1, 1 + 2**-22])),
    Call("histogram2d", X, KNOTS),
    Call("histogram2d", X, X, [3]),
    Call("histogramdd", POINTS, [2, 2]),
    Call("histogramdd", POINTS, [2, 2, 0]),
    Call("histogramdd", POINTS, [2, 2, 2.5]),
    Call("histogramdd", POINTS, [2, 2, [1, 0]]),
    Call("histogramdd", POINTS, range=[(0, 1)]),
    Call("histogramdd", POINTS, weights=KNOTS),
)
def test_refusal(call):
    call.check_refused()
