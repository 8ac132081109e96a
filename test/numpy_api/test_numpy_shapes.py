"""Shapes, joining, padding, grids and triangles against NumPy."""

import numpy
import pytest
import torch
from harness import cases
from numpy_drawing import arguments, check_drawn, drawn_cases, hypothesis, in_place, named
from numpy_harness import DTYPES, FLOATS, Call, calls, on_device, values

import torch_ext.numpy as np

# The harness would take a uint64 from uint8 for a sum.
CASTS = [name for name in DTYPES if name != "uint64"]
A, V = values((3, 4)), values(40)


def new_shape(d):
    sizes = [d.x.shape[axis] for axis in d.permutation()] + [1] * d.int(0, 1)
    return d.one(sizes, -1, [-1, *sizes[1:]], (2, -1), d.x.size, (-1, -1))


def moved_axes(d):
    source = d.axes()
    return arguments(d.x, source, d.permutation()[: len(source)])


def concatenation(d):
    axis = d.axis_or_none()
    other = [d.size() if axis in (i, i - d.x.ndim) else n for i, n in enumerate(d.x.shape)]
    return d.x, d.array(other), axis


def blocks(d):
    rows, columns = d.shape(2), d.shape(2)
    grid = [[d.array((row, column)) for column in columns] for row in rows]
    return arguments(d.one(grid, grid[0], [[d.vector()], [d.vector()]], [d.x, d.like()], d.x))


def sections(d):
    return d.one(d.int(1, 3), d.ints(-5, 6), numpy.array(sorted(d.ints(0, 5)), int))


def repetition(d):
    axis = d.axis_or_none()
    counts = numpy.array(d.ints(0, 3, d.length(axis)), int)
    return arguments(d.x, d.one(2, counts, counts.tolist(), [3], 0), axis)


def places(d, length):
    span = slice(d.one(None, 1, -2), d.one(None, 3, -1), d.one(None, 2, -1))
    indices = d.indices(length, d.shape(1))
    return d.one(d.int(-length, length), indices, indices.tolist(), span, d.array(length, "bool"))


def deletion(d):
    axis = d.axis_or_none()
    return arguments(d.x, places(d, d.length(axis)), axis)


def insertion(d):
    axis = d.axis_or_none()
    obj = places(d, d.length(axis))
    # NumPy does not check several negative indices.
    hypothesis.assume(isinstance(obj, slice) or numpy.min(obj, initial=0) >= -d.length(axis))
    return arguments(d.x, obj, d.one(1, d.broadcastable(), d.vector()), axis)


SHAPES = {
    **named("reshape", lambda d: arguments(d.x, new_shape(d), order=d.one("C", "F", "A"))),
    **named("ravel copy", lambda d: arguments(d.x, d.one("C", "F", "A", "K", "X"))),
    **named("transpose permute_dims", lambda d: arguments(d.x, d.one(d.permutation(), None, (0,)))),
    **named("swapaxes rollaxis", lambda d: arguments(d.x, d.axis(), d.axis())),
    **named("moveaxis", moved_axes),
    **named("squeeze flip", lambda d: arguments(d.x, d.one(None, d.axis(), d.axes()))),
    **named("expand_dims", lambda d: arguments(d.x, d.one(d.axis(1), (d.axis(2), d.axis(2))))),
    **named(
        "matrix_transpose fliplr flipud ascontiguousarray asfortranarray asanyarray from_dlpack",
        lambda d: arguments(d.x),
    ),
    **named("asarray_chkfinite", lambda d: arguments(d.tied())),
    **named("astype", lambda d: arguments(numpy.asarray(abs(d.x)), d.one(*CASTS))),
    **named(
        "atleast_1d atleast_2d atleast_3d broadcast_arrays",
        lambda d: arguments(*[d.x, d.broadcastable("int8"), d.array()][: d.int(1, 3)]),
    ),
    **named("broadcast_to", lambda d: arguments(d.broadcastable(), d.one(d.x.shape, d.shape()))),
    **named("concatenate concat", lambda d: arguments((c := concatenation(d))[:2], c[2])),
    **named("append", lambda d: arguments(*concatenation(d))),
    **named("stack", lambda d: arguments([d.x, d.one(d.like(), d.like(), d.array())], d.axis(1))),
    **named(
        "vstack hstack dstack column_stack",
        lambda d: arguments(d.one([d.x, d.like()], concatenation(d)[:2], (d.x,))),
    ),
    **named("block", blocks),
    **named("unstack", lambda d: arguments(d.x, axis=d.axis())),
    **named("split array_split", lambda d: arguments(d.x, sections(d), d.axis())),
    **named("hsplit vsplit dsplit", lambda d: arguments(d.x, sections(d))),
    **named("rot90", lambda d: arguments(d.x, d.int(-5, 5), d.permutation()[:2])),
    **named(
        "roll",
        lambda d: arguments(
            d.x, d.one(d.int(-7, 7), d.ints(-7, 7, 2)), d.one(None, d.axis(), (d.axis(), d.axis()))
        ),
    ),
    **named("tile resize", lambda d: arguments(d.x, d.one(d.shape(), d.size()))),
    **named("repeat", repetition),
    **named("delete", deletion),
    **named("insert", insertion),
    **named(
        "trim_zeros",
        lambda d: arguments(
            d.vector() * 0 if d.flag() else numpy.pad(d.array(ndim=d.int(1, 2)), 2),
            d.one("fb", "f", "B"),
        ),
    ),
    **named(
        "lib.stride_tricks.sliding_window_view",
        lambda d: arguments(d.x, d.ints(1, 3, len(axes := d.axes())), axes),
    ),
    **named(
        "meshgrid",
        lambda d: arguments(
            *(d.vector() for _ in d.shape()), sparse=d.flag(), indexing=d.one("xy", "ij")
        ),
    ),
    **named("indices", lambda d: arguments(d.shape(), d.one(int, "int8", float), d.flag())),
    **named("ix_", lambda d: arguments(d.vector(), d.one(d.array(4, "bool"), [], [2, 0], d.x))),
    **named("diag diagflat tril triu", lambda d: arguments(d.x, d.int(-3, 3))),
    **named("diagonal", lambda d: arguments(d.x, d.int(-3, 3), *d.permutation()[:2])),
    **named("trace", lambda d: arguments(d.x, d.int(-3, 3), *d.permutation()[:2], slack=5)),
    **named("identity", lambda d: arguments(d.size(), d.dtype.name)),
    **named(
        "tri", lambda d: arguments(d.size(), d.one(None, d.size()), d.int(-3, 3), d.dtype.name)
    ),
    **named("tril_indices triu_indices", lambda d: arguments(d.size(), d.int(-3, 3), d.size())),
    **named("tril_indices_from triu_indices_from", lambda d: arguments(d.x, d.int(-3, 3))),
    **named("diag_indices", lambda d: arguments(d.size(), d.int(0, 3))),
    **named("diag_indices_from", lambda d: arguments(d.one(d.array([d.size()] * 3), d.x))),
    **named("vander", lambda d: arguments(d.one(d.vector(), d.x), d.one(None, d.size()), d.flag())),
    "fill_diagonal": lambda d: Call(
        in_place("fill_diagonal"),
        d.one(d.x, d.array((7, 2)), d.array((3, 3, 3))),
        d.one(1, d.vector()),
        d.flag(),
    ),
    "r_": lambda d: Call(lambda np, x, y: np.r_[x, y], d.x, d.one(d.like(), d.vector(), True)),
    "c_": lambda d: Call(lambda np, x, y: np.c_[x, y], d.x, d.one(d.like(), d.vector())),
    "empty_like": lambda d: Call(lambda np, x: np.zeros_like(np.empty_like(x)), d.x),
}


@drawn_cases(SHAPES)
def test_property(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


def padding(mode, **options):
    def make_call(d):
        hypothesis.assume(d.x.ndim > 0)
        widths = d.one(d.int(0, 11), d.ints(0, 11, 2), [d.ints(0, 4, 2) for _ in d.x.shape], -1)
        keywords = {name: d.one(*choices) for name, choices in options.items()}
        return Call("pad", d.x, widths, mode, **keywords, slack=100)

    return make_call


ENDS = [0, 3, (1, 2), [[4, 0]]]


@drawn_cases(
    {
        "constant": padding("constant", constant_values=ENDS),
        **{mode: padding(mode) for mode in ("edge", "wrap", "reflect", "symmetric")},
        **{mode: padding(mode, stat_length=[None, 2, (1, 9)]) for mode in ("maximum", "minimum")},
    }
)
def test_padding(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


@drawn_cases(
    {
        "linear_ramp": padding("linear_ramp", end_values=ENDS),
        **{mode: padding(mode, reflect_type=["odd"]) for mode in ("reflect", "symmetric")},
        **{mode: padding(mode, stat_length=[None, 2, (1, 9)]) for mode in ("mean", "median")},
    },
    [*FLOATS[1:], "int8", "uint16", "int64", "complex64"],
)
def test_computed_padding(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


def mark_ends(vector, widths, axis, options):
    vector[: widths[0]] = options["value"] + axis


@calls(
    Call("concatenate", [A, [[1, 2, 3, 4.5]]]),
    Call("concatenate", values((2, 3, 4))),
    Call("concatenate", [A, A], 1, values((3, 8), "float64")),
    Call("concatenate", [A, values((1, 4), "int8")], dtype="int32", casting="unsafe"),
    Call("stack", [1, 2.5]),
    Call("astype", values(9, "int8"), "uint64"),
    Call("hstack", [1, V, [2, 3]]),
    Call("block", [[A, A], [1, 2, 3, 4, A[0]]]),
    Call(lambda np, x: np.ravel(x.T, "K"), A),
    Call(lambda np, x: np.reshape(x.T, (2, 6), order="A"), A),
    Call("delete", V, numpy.arange(-39, 0, 1)[3:]),
    Call("delete", V, slice(None, None, -1)),
    Call("delete", values((2, 90)), [*range(0, 90, 3), *range(40, 50), 0, -1], 1),
    Call("insert", values((2, 9)), [0, 9, 9, 4] * 9, values(36), 1),
    Call("insert", values((0, 2)), [0] * 33, values((33, 1)), 0),
    Call("insert", V, numpy.arange(39, -1, -1) // 2, V * 2),
    Call("insert", A, [1], [[7], [8], [9]], axis=1),
    Call("insert", A, 1, [7, 8, 9], axis=1),
    Call("pad", A, {1: (1, 2)}, "edge"),
    Call("pad", A, 2, mark_ends, value=5),
    Call("pad", values(3, "float64"), 1, constant_values=0.1),
    Call("pad", values(3, "int32"), 1, constant_values=2.7),
    Call(lambda np: np.pad(np.ones(2), (1, 0), "empty")[1:]),
    Call(lambda np: np.mgrid[0:3, 1:7:2]),
    Call(lambda np: np.mgrid[-1:1:5j, 0:1:0.25], slack=1),
    Call(lambda np: np.mgrid[:4]),
    Call(lambda np: tuple(np.ogrid[-1:1:5j, :3]), slack=1),
    Call(lambda np, x: np.r_[0, 2:5, x, -1:1:3j], V, slack=1),
    Call(lambda np, x: np.r_[0:1:0.1, x], values(2, "float64")),
    Call(lambda np, x: np.r_["0,2", x, x], V),
    Call(lambda np, x: np.r_["1,2,0", x, x], V),
    Call(lambda np, x: np.r_["0,3,1", x, x], V),
    Call(lambda np, x: np.r_["-1", x, x], A),
    Call(lambda np, x: x[np.s_[1:, ::2]], A),
    Call(lambda np, x: x[np.ix_([2, 0], [True, False, True, True])], A),
    Call("fromfunction", lambda i, j, k: i * k + j, (2, 3), k=10),
    Call(lambda np: np.mask_indices(4, np.triu, 1)),
    Call("logspace", -3, 2, 7),
    Call("logspace", [0, 1], 3, 4, False, 2, axis=1),
    Call("logspace", 0, 3, 4, base=[2.0, 10.0]),
    Call("logspace", 0, 3, 4, dtype=int),
    Call("geomspace", 1, 1000, 4),
    Call("geomspace", -1e-3, [-1.0, -20.0], 5, False, axis=-1),
    Call("geomspace", 1j, -8, 4, slack=8),
    Call("geomspace", 2, 3, 0),
    Call(lambda np, x: np.apply_along_axis(lambda v: np.outer(v, v[:2]), 0, x), A),
    Call(lambda np, x: np.apply_along_axis(lambda v, k: v[k], 1, x, 2), A),
    Call(lambda np, x: np.apply_over_axes(np.sum, x, [0, -1]), values((2, 3, 4)), slack=9),
    Call(lambda np, x: np.piecewise(x, [x < -1, x > 1], [np.negative, 7, np.square]), A),
    Call(lambda np, x: np.piecewise(x, x < 0, [-1, 1]), V),
    Call(lambda np, x: np.vectorize(lambda a, b: a if a > b else b)(x, 0.5), values(9, "float64")),
)
def test_call(call):
    call.check()


@calls(
    Call("concatenate", []),
    Call("concatenate", [A, A], dtype="int32"),
    Call("concatenate", [A, A], out=A, dtype="float32"),
    Call("concatenate", [A, values(0)]),
    Call(lambda np: np.vstack(x for x in [[1], [2]])),
    Call("block", [[A], A]),
    Call("block", [(A, A)]),
    Call("block", [[]]),
    Call(lambda np, x: np.reshape(x.T, -1, copy=False), A),
    Call("repeat", A, values(12)),
    Call("repeat", A, -1),
    Call("tile", A, -1),
    Call("delete", A, [0.5]),
    Call("pad", A, 1.5),
    Call("pad", A, 1, "mirror"),
    Call("pad", A, 1, "edge", constant_values=1),
    Call("pad", A, [(1, 1)] * 3),
    Call("meshgrid", V, indexing="yx"),
    Call("geomspace", 0, 1),
    Call(lambda np: np.r_["x", 1]),
)
def test_refusal(call):
    call.check_refused()


@cases("function", ["shape", "ndim", "size", "isscalar", "iscomplexobj", "isrealobj", "isfortran"])
def test_questions_have_pythons_answers(function):
    for x in (A, A.T, values((0, 2), "complex64")):
        answer = getattr(np, function)(torch.from_numpy(x).to("ext"))
        assert answer == getattr(numpy, function)(x) and type(answer) in (tuple, int, bool)
    assert np.size(A, 1) == 4
    assert np.broadcast_shapes((3, 1), 4) == (3, 4)


@cases(
    "function, is_view",
    [
        *((f"{name}(x)", True) for name in "ravel transpose squeeze atleast_3d diagonal".split()),
        *((text, True) for text in ("reshape(x, -1)", "split(x, 3)[0]", "expand_dims(x, 0)")),
        *((f"{name}(x)", False) for name in "copy flip sort tril block".split()),
        *((f"{name}(x, 1)", False) for name in "tile repeat resize take".split()),
        *((f"{name}(x, 0)", False) for name in "roll pad".split()),
        *((text, False) for text in ("astype(x, x.dtype)", "concatenate([x])", "delete(x, [])")),
        ("meshgrid(x[0])[0]", False),
        ("add.reduce(x[None])", False),
    ],
)
def test_a_write_reaches_only_views(function, is_view):
    x = on_device(A)
    eval(f"np.{function}").fill_(9)
    assert bool((x == 9).any()) == is_view


def test_a_bad_argument_names_the_shapes():
    with pytest.raises(ValueError, match=r"cannot join \(4, 3\) to \(3, 4\) along axis 0"):
        np.concatenate([A, A.T])
