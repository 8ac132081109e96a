"""The methods of ufuncs, and the less common elementwise functions, against NumPy."""

import numpy
from harness import cases
from numpy_drawing import arguments, check_drawn, drawn_cases, hypothesis, in_place, named
from numpy_harness import (
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    Call,
    assert_like_numpy,
    calls,
    edge_values,
    values,
    with_nan,
)

import torch_ext.numpy as np

REORDERABLE = """
    add multiply minimum maximum fmin fmax logical_and logical_or logical_xor bitwise_and
    bitwise_or bitwise_xor gcd hypot logaddexp logaddexp2
""".split()
UFUNCS = [*REORDERABLE, "subtract", "lcm", "copysign", "equal"]
# NumPy rounds each step to float16, and takes bytes for float16 where it needs floats.
STEADY = [name for name in DTYPES if name not in ("float16", "int8", "uint8")]
A = values((3, 4))


def data(name, d):
    has_nan = name[-3:] in ("min", "max", "mum") and d.dtype.kind == "f" and d.x.ndim and d.flag()
    return with_nan(d.x) if has_nan else d.x


def reduction(name, d):
    options = {"keepdims": d.flag()}
    if d.flag():
        options["initial"] = d.one(1, None)
    if d.flag():
        options["where"] = d.broadcastable("bool")
    axis = d.one(d.axis(), None, d.axes())
    return Call(f"{name}.reduce", data(name, d), axis, **options)


def reduction_at(name, d):
    axis = d.axis()
    indices = d.ints(0, d.length(axis) - d.flag())
    return Call(f"{name}.reduceat", data(name, d), d.one(indices, numpy.array(indices, int)), axis)


def update(name, d):
    hypothesis.assume(d.x.ndim > 0 and d.x.size > 0)
    rows = d.indices(len(d.x), d.shape(1))
    index = d.one(rows, rows.tolist(), (..., d.indices(d.x.shape[-1], (3,))), d.like("bool"), 0)
    try:
        shape = d.x[index].shape
    except IndexError:
        shape = ()
    return Call(in_place(f"{name}.at"), data(name, d), index, d.array(d.one(shape, shape[-1:], ())))


METHODS = {
    "reduce": reduction,
    "accumulate": lambda name, d: Call(f"{name}.accumulate", data(name, d), d.axis()),
    "reduceat": reduction_at,
    "outer": lambda name, d: Call(f"{name}.outer", data(name, d), d.vector()),
    "at": update,
}
FOLDING = [METHODS[name] for name in ("reduce", "accumulate", "reduceat")]


@cases("name", UFUNCS)
@cases("method", METHODS)
def test_method(check, method, name):
    dtypes = STEADY
    if name in ("hypot", "logaddexp", "logaddexp2", "copysign"):
        # A float that is cast to an integer shows its last digit.
        dtypes = FLOATS[1:] + ([] if method is update else ["int32"])
    elif name in ("gcd", "lcm", "equal") or name.startswith("bitwise"):
        dtypes = ["bool"] if name == "equal" and method in FOLDING else INTEGERS
    check_drawn(check, lambda d: method(name, d), dtypes, slack=10)


@cases("name", UFUNCS)
def test_identity(name):
    assert getattr(np, name).identity == getattr(numpy, name).identity


@calls(
    Call("add.reduce", values(300, "int8") + 100),
    Call("add.reduce", A, 1, "int32"),
    Call("add.reduce", A, 1, out=values(3, "float64"), slack=9),
    Call("add.reduce", [True, True], dtype=bool),
    Call("add.accumulate", [True, False, True], dtype=bool),
    Call("divide.reduce", [64, 2, 4]),
    Call("power.accumulate", [2, 3, 2]),
    Call("bitwise_and.reduce", values(0, "uint16")),
    Call("bitwise_xor.reduce", values(1001, "int32")),
    Call("fmax.accumulate", with_nan(values(77))),
    *(
        Call(
            f"{name}.reduceat", values((300, 2), "int32"), [0, 1, 3, 2, 2, 9, 290, *range(291, 299)]
        )
        for name in ("add", "maximum", "bitwise_xor", "gcd")
    ),
    *(
        Call(f"{name}.reduceat", values((2, length), "int32"), numpy.arange(2, length, 5), 1)
        for name in ("add", "minimum", "gcd")
        for length in (6, 22, 23)
    ),
    Call("subtract.reduce", A, 1, initial=2, where=A > 0, slack=9),
    Call("subtract.reduce", values(9, "uint8")),
    Call("multiply.outer", 2, [1.5, 2]),
    Call("subtract.outer", [0.1], values(2, "float64")),
    Call(in_place("negative.at"), A, [0, 0, 1]),
    Call(in_place("add.at"), values(4, "int32"), [0, 0, 1], 1.5),
    Call(in_place("add.at"), A, ([0, 0, 2], [1, 1, -1]), [1, 2, 3]),
    Call(in_place("add.at"), A, (slice(1, None), values(7, "uint8") % 4), 1),
    Call(in_place("add.at"), A, [0, 0], values((2, 4), "float64"), slack=9),
    Call(in_place("subtract.at"), values(4, "int8"), [0, 0, 1], numpy.array([300, 2, -1000])),
    Call(in_place("subtract.at"), values(4, "int8"), [0, 0, 1], 0.5),
    Call(in_place("maximum.at"), values(4, "int8"), [0, 0, 1], numpy.array([300, 2, -1000])),
    Call(in_place("divide.at"), A, [1, 1, 1], 2),
    Call(lambda np, x: np.add.at(x.T, [1, 1], 1) or x, A),
    Call(lambda np, x: np.add.at(x, [1, 1, 2], x[0]) or x, A, slack=9),
)
def test_call(call):
    call.check()


@calls(
    Call("sin.reduce", A),
    Call("equal.reduce", A),
    Call("bitwise_or.accumulate", A),
    Call("sin.outer", A, A),
    Call("subtract.reduce", A, None),
    Call("maximum.reduce", values(0)),
    Call("add.accumulate", A, None),
    Call("add.at", A, [0]),
    Call("negative.at", A, [0], 1),
    Call("add.at", A, [3], 1),
    Call("add.at", A, [0.5], 1),
    Call("add.at", A, [0, 1], [1, 2, 3]),
)
def test_refusal(call):
    call.check_refused()


def quantiles(d):
    hypothesis.assume(d.x.size > 0)
    x = with_nan(d.x) if d.dtype.kind == "f" and d.x.ndim else d.x
    method = d.one("linear", "lower", "higher", "midpoint", "nearest")
    shares = d.one(0.3, [0, 0.5, 1])
    return arguments(x, shares, d.axis_or_none(), method=method, keepdims=d.flag(), slack=3)


@drawn_cases(
    {
        **named("divmod nextafter array_equiv", lambda d: arguments(d.x, d.broadcastable())),
        **named("bitwise_count iscomplex isreal i0", lambda d: arguments(d.x)),
        **named("real_if_close", lambda d: arguments(d.x, d.one(100, 0.9, 1e20))),
        **named(
            "ldexp", lambda d: arguments(d.x, d.broadcastable(d.one("int8", "int64", "float32")))
        ),
        **named(
            "cumulative_sum cumulative_prod",
            lambda d: arguments(d.x, axis=d.axis_or_none(), include_initial=d.flag(), slack=9),
        ),
        **named(
            "packbits",
            lambda d: arguments(
                d.one(d.x, d.array(19)), d.axis_or_none(), bitorder=d.one("big", "little")
            ),
        ),
    },
    STEADY,
)
def test_property(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


@drawn_cases(named("nanquantile nanpercentile", quantiles), ["float32", "float64", "int16"])
def test_quantiles_that_skip_nan(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


@cases("dtype", FLOATS)
@cases("name", ["modf", "frexp", "spacing", "cbrt"])
def test_parts_of_floats(name, dtype):
    x = edge_values(dtype)
    x = x[numpy.isfinite(x)] if name == "frexp" else x  # C leaves their exponent open.
    results = assert_like_numpy(name, x)
    if name != "cbrt":
        ours = np.asnumpy(results if name == "spacing" else results[0])
        with numpy.errstate(all="ignore"):
            theirs = getattr(numpy, name)(x)
        theirs = theirs if name == "spacing" else theirs[0]
        numpy.testing.assert_array_equal(ours, theirs)
        assert (numpy.signbit(ours) == numpy.signbit(theirs))[~numpy.isnan(theirs)].all()


@cases("dtype", ["float32", "float64"])
def test_roots_of_cubes_are_exact(dtype):
    roots = numpy.arange(-255, 256, dtype=dtype)
    numpy.testing.assert_array_equal(np.asnumpy(np.cbrt(roots**3)), roots)


@cases("dtype", INTEGERS)
def test_bit_counts(dtype):
    assert_like_numpy("bitwise_count", edge_values(dtype))


@cases("dtype", REALS[1:])
def test_divmod_at_the_edges(dtype):
    x = edge_values(dtype)[:8]
    assert_like_numpy("divmod", x[:, None], x)


@cases("count", [None, 0, 5, 40, -3])
@cases("axis", [None, 0, -1])
def test_unpackbits(axis, count):
    x = values((2, 3), "uint8") * 47
    assert_like_numpy("unpackbits", x, axis, count)
    assert_like_numpy("unpackbits", x, axis, count, "little")


def test_two_outputs():
    assert_like_numpy(lambda np, x, y: np.divmod(x, 2, out=(x, y)), A, A * 0)
    assert_like_numpy(lambda np, x, y: np.modf(x, x, y), A, A * 0)
