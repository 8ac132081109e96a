"""torch_ext.numpy's products and norms, against NumPy."""

import numpy
from harness import cases
from numpy_harness import (
    DTYPES,
    SOME_DTYPES,
    Call,
    assert_like_numpy,
    calls,
    inf,
    nan,
    values,
)

import torch_ext.numpy as np

PRODUCTS = ["dot", "vdot", "inner", "outer", "matmul", "kron"]
SHAPE_PAIRS = [
    ((), ()),
    ((), (2, 3)),
    ((3,), ()),
    ((3,), (3,)),
    ((3,), (4,)),
    ((1,), (3,)),
    ((2, 3), (3,)),
    ((3,), (3, 3)),
    ((3,), (2, 3, 3)),
    ((2, 1, 4, 3), (5, 3, 3)),
    ((2, 3, 3), (4, 3, 3)),
    ((0,), (0,)),
    ((2, 0), (0, 0)),
    ((0, 3), (3, 3)),
]
A, B, X = values((3, 4)), values((4, 5), seed=1), values((3, 4, 5), seed=2)
SQUARE = values((2, 3, 3)) + 4 * numpy.eye(3, dtype="float32")
VECTOR_ORDERS = [None, 0, 1, 2, 3, 0.5, -1, -2.5, inf, -inf]
MATRIX_ORDERS = [None, "fro", 1, -1, inf, -inf]


@cases("dtype", DTYPES)
@cases("name", [*PRODUCTS, "tensordot", "cross"])
def test_dtypes(name, dtype):
    a, b = values((3, 3), dtype), values((3, 3), dtype, seed=1)
    assert_like_numpy(name, a, b, may_refuse=(name, dtype) == ("cross", "bool"), slack=30)


@cases("shapes", SHAPE_PAIRS)
@cases("name", PRODUCTS)
def test_shapes(name, shapes):
    assert_like_numpy(name, values(shapes[0]), values(shapes[1], seed=1), may_refuse=True, slack=30)


@cases("name", [*PRODUCTS, "tensordot", "cross"])
def test_nan_and_infinity(name):
    a = numpy.float32([[1, inf, 0], [nan, 1, 2], [0, 0, 1]])
    assert_like_numpy(name, a, a.T + 1)


@cases(
    "axes",
    [
        0,
        1,
        2,
        (1, 0),
        (-1, 1),
        ([1, 2], [0, 1]),
        ([2, 1], (1, -3)),
        ([], []),
        ([0], [0]),
        ([1, 2], [0]),
    ],
)
def test_tensordot(axes):
    assert_like_numpy("tensordot", X, values((4, 5, 2)), axes, may_refuse=True, slack=30)


@cases("options", [{}, {"axisc": 0}, {"axis": 0}, {"axisa": 0, "axisb": -2, "axisc": 1}])
@cases("sizes", [(2, 2), (2, 3), (3, 2), (3, 3)])
def test_cross(sizes, options):
    axisa, axisb = (options.get(name, options.get("axis", -1)) for name in ("axisa", "axisb"))
    a = numpy.moveaxis(values((5, 1, sizes[0])), -1, axisa)
    b = numpy.moveaxis(values((4, sizes[1]), seed=1), -1, axisb)
    assert_like_numpy("cross", a, b, **options, slack=9)
    assert_like_numpy("cross", [inf, 1, 2][: sizes[0]], [3, 4, nan][: sizes[1]])


@cases("dtype", SOME_DTYPES)
def test_multi_dot(dtype):
    shapes = [(3,), (3, 5), (5, 2), (2, 4), (4,)]
    chain = [values(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    for part in (chain, chain[1:], chain[:-1], chain[1:-1], chain[:2]):
        assert_like_numpy("linalg.multi_dot", part, slack=300)


@cases("n", [0, 1, 2, 5])
@cases("dtype", SOME_DTYPES)
def test_matrix_power(dtype, n):
    assert_like_numpy("linalg.matrix_power", values((2, 3, 3), dtype), n, slack=5**n)


@cases("order", VECTOR_ORDERS)
@cases("dtype", ["bool", "int8", "float32", "complex64"])
def test_vector_norm(dtype, order):
    x = values((3, 4), dtype)
    assert_like_numpy("linalg.norm", x[0], order)
    assert_like_numpy("linalg.norm", x, order, 0, keepdims=True)


@cases("order", VECTOR_ORDERS)
def test_vector_norm_at_the_edges(order):
    edges = numpy.float32([[0, 0], [0, 1], [inf, 1], [nan, 1], [inf, -inf]])
    for x in (edges, edges[:, :1], edges[:0], edges[:, :0]):
        assert_like_numpy("linalg.norm", x, order, -1, may_refuse=order == -inf)


def check_matrix_norm(dtype, order):
    x = values((3, 4, 5), dtype)
    assert_like_numpy("linalg.norm", x[0], order)
    assert_like_numpy("linalg.norm", x, order, (2, 0))
    assert_like_numpy("linalg.norm", x, order, (0, -2), keepdims=True)
    assert_like_numpy("linalg.norm", x[0, :0], order, may_refuse=True)


@cases("order", MATRIX_ORDERS)
@cases("dtype", ["int8", "float32", "complex64"])
def test_matrix_norm(dtype, order):
    check_matrix_norm(dtype, order)


@cases("order", [2, -2, "nuc"])
@cases("dtype", ["int8", "float32", "complex64"])
def test_norms_of_singular_values(dtype, order):
    check_matrix_norm(dtype, order)


@calls(
    Call("linalg.matrix_power", SQUARE, -3, slack=1),
    Call("linalg.matrix_power", [[1, 2], [3, 4]], -1),
    Call("linalg.matrix_power", [[1, 2], [2, 4]], -1, may_refuse=True),
    Call("linalg.norm", [[1, nan], [2, 4]], 2, may_refuse=True),
)
def test_inverses(call):
    call.check()


@calls(
    Call("dot", 2, A),
    Call("dot", values(3, "int8"), 1000),
    Call("dot", A, values((4, 2), "int64"), slack=30),
    Call("dot", A, B, values((3, 5)), slack=30),
    Call("dot", numpy.int64([2**40 + 1]), numpy.int64([2**20 + 1])),
    Call("dot", values(9, "uint16"), values(9, "int32")),
    Call("inner", [1, 2], [[3, 4], [5, 6]]),
    Call("outer", [1, 2], A[0], out=values((2, 4), "float64")),
    Call("matmul", A, B, out=values((3, 5), "float64"), slack=30),
    Call("matmul", values((2, 2), "int8") * 25, values((2, 2), "int8") * 25, dtype="int32"),
    Call("matmul", X, A, axes=[(2, 0), (0, 1), (0, 2)], slack=30),
    Call("matmul", X, A[0], axes=[(0, 1), 0, 0], slack=30),
    Call("tensordot", 2, 3, 0),
    Call("cross", values((0, 3)), values(3)),
    Call("cross", values(2, "uint8"), values(3, "uint8", seed=1)),
    Call("linalg.multi_dot", [A, B, B.T], out=values((3, 4)), slack=300),
    Call("linalg.multi_dot", SQUARE[[0, 1, 0]], slack=300),
    Call("linalg.matrix_power", values((0, 0)), 2),
    Call("linalg.norm", X),
    Call("linalg.norm", X, keepdims=True),
    Call("linalg.norm", -3),
    Call("linalg.norm", []),
    Call("linalg.norm", values(9, "float16")),
    Call("linalg.norm", values(9, "float64"), 3),
)
def test_call(call):
    call.check()


@calls(
    Call("dot", A, B, values((5, 3))),
    Call("dot", A, B, values((3, 5), "float16")),
    Call("matmul", A, B, out=values((3, 5), "int32")),
    Call("matmul", A, B, dtype="int32"),
    Call("matmul", A, B, axes=[(0, 1), (0, 1)]),
    Call("tensordot", SQUARE, SQUARE, ([1, 1], [1, 2])),
    Call("cross", 1, [1, 2]),
    Call("cross", A, A),
    Call("cross", A, A, axis=2),
    Call("cross", A.T, A.T, axisc=2),
    Call("cross", A.T, values((5, 3))),
    Call("linalg.multi_dot", [A]),
    Call("linalg.multi_dot", [A, A, A]),
    Call("linalg.multi_dot", [A, X, B]),
    Call("linalg.matrix_power", A, 2),
    Call("linalg.matrix_power", A[0], 2),
    Call("linalg.matrix_power", SQUARE, 1.5),
    Call("linalg.norm", X, 1),
    Call("linalg.norm", X, axis=(0, 1, 2)),
    Call("linalg.norm", X, axis=(0, -3)),
    Call("linalg.norm", X, axis=3),
    Call("linalg.norm", A, 3),
    Call("linalg.norm", A, "max"),
    Call("linalg.norm", A[0], "fro"),
    Call("linalg.norm", A, "nuc", 0),
)
def test_refusal(call):
    call.check_refused()


@cases("name", ["multi_dot", "matrix_power", "norm"])
def test_linalg_is_also_at_the_top(name):
    assert getattr(np, name) is getattr(np.linalg, name)
