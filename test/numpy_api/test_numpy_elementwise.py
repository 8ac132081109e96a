"""torch_ext.numpy's elementwise functions, against NumPy."""

import pickle

import numpy
import pytest
import torch
from harness import DEVICE, cases
from numpy_harness import (
    COMPLEX,
    DTYPES,
    FLOATS,
    INTEGERS,
    REALS,
    Call,
    assert_like_numpy,
    calls,
    edge_values,
    inf,
    nan,
    on_device,
    values,
)
from numpy_names import BINARY, COMPARISONS, UNARY

import torch_ext.numpy as np

X, Y, MASK = values((3, 4)), values(4, seed=1), values((3, 4), "bool")
SHAPE_PAIRS = [((), ()), ((), (3,)), ((2, 1, 4), (3, 1)), ((0,), (1,)), ((3, 0), (0,))]


def accepts(name, dtype):
    return any(
        numpy.can_cast(dtype, loop[0]) for loop in getattr(numpy, name).types if "O" not in loop
    )


def gives_floats(name, dtype):
    ufunc = getattr(numpy, name)
    return accepts(name, dtype) and ufunc(*[values(0, dtype)] * ufunc.nin).dtype.kind == "f"


def inputs_for(name, dtype):
    """An integer's extremes round in float32, so its sine would be another number's."""
    if dtype in INTEGERS and name not in ("gcd", "lcm") and gives_floats(name, dtype):
        return values(20, dtype)
    return edge_values(dtype)


@cases("dtype", DTYPES)
@cases("name", UNARY)
def test_unary(name, dtype):
    x = inputs_for(name, dtype)
    if name == "reciprocal" and dtype not in FLOATS:
        x = x[x != 0]  # NumPy casts infinity to an integer, which C leaves open.
    assert_like_numpy(name, x, may_refuse=True, slack=dtype in COMPLEX)


@cases("dtype", DTYPES)
@cases("name", BINARY)
def test_binary(name, dtype):
    if name in ("gcd", "lcm") and dtype in FLOATS:
        x, y = values((20, 1), "int64"), values(20, "int64", seed=1) * 6
        result = getattr(np, name)(x.astype(dtype), y.astype(dtype))
        expected = getattr(numpy, name)(x, y).astype(dtype)
        numpy.testing.assert_array_equal(np.asnumpy(result), expected, strict=True)
        return
    x = inputs_for(name, dtype)
    y = x[x >= 0] if name == "power" and dtype in INTEGERS else x
    slack = dtype in COMPLEX or name.startswith("logaddexp")
    assert_like_numpy(name, x[:, None], y, may_refuse=True, slack=slack)


def usual_dtype(name):
    return "float32" if accepts(name, "float32") else "uint8"


@cases("name", UNARY + BINARY)
def test_shapes_and_keywords(name):
    dtype, count = usual_dtype(name), getattr(numpy, name).nin

    def arguments(*shapes):
        return [values(shape, dtype, seed) + 1 for seed, shape in enumerate(shapes[:count])]

    for shapes in SHAPE_PAIRS:
        assert_like_numpy(name, *arguments(*shapes), slack=1)
    inputs = arguments((3, 4), (4,))
    out = values((2, 3, 4), "float64")
    assert_like_numpy(name, *inputs, out=out, where=MASK, slack=1)
    wider = {"float32": "float64", "uint8": "int32"}[dtype]
    result = assert_like_numpy(name, *inputs, dtype=wider, may_refuse=name in COMPARISONS, slack=1)
    assert result is None or result.dtype == getattr(torch, wider)


@cases("name", ["negative", "absolute", "sign", "floor", "ceil", "trunc", "rint", "sqrt", "square"])
def test_a_zero_has_numpys_sign_in_unary_functions(name):
    assert_like_numpy(
        lambda np, x: np.signbit(getattr(np, name)(x)), numpy.float32([0, -0.0, 0.25])
    )


@cases("name", ["remainder", "fmod", "floor_divide", "copysign", "arctan2", "multiply"])
def test_a_zero_has_numpys_sign_in_binary_functions(name):
    x, y = numpy.float32([[0], [-0.0], [4], [-4], [1]]), numpy.float32([2, -2, inf, -inf])
    assert_like_numpy(lambda np, x, y: np.signbit(np.nan_to_num(getattr(np, name)(x, y))), x, y[:2])
    assert_like_numpy(name, x, y)


@cases("exponent", [-2, -1, -0.5, 0, 0.5, 1, 2, 3, 2.5, 1e6, inf])
@cases("dtype", ["float32", "float64"])
def test_power_of_a_number(dtype, exponent):
    assert_like_numpy("power", edge_values(dtype), exponent)


@cases("other", ["int8", "int64", "uint8", "uint64", "float16", "float64", "bool"])
@cases("dtype", ["int64", "uint64", "uint16"])
@cases("name", ["less", "equal", "greater_equal"])
def test_comparisons_across_dtypes_are_exact(name, dtype, other):
    assert_like_numpy(name, edge_values(dtype)[:, None], edge_values(other))


@cases("number", [-(2**70), -(2**63), -1, 0.5, 300, 2**63, 2**64])
@cases("dtype", ["uint8", "int64", "uint64", "float32"])
def test_comparisons_take_any_number(dtype, number):
    assert_like_numpy("less_equal", edge_values(dtype), number)
    assert_like_numpy("less_equal", number, edge_values(dtype))


@cases("name", ["minimum", "maximum", "fmin", "fmax", "less", "greater_equal", "not_equal"])
def test_complex_numbers_are_ordered_by_parts(name):
    z = numpy.complex64([1, 1 + 1j, 1 - 1j, 2 - 5j, complex(nan, 0), complex(0, nan), -inf])
    assert_like_numpy(name, z[:, None], z)


@cases("decimals", [0, 1, 3, -1, -2])
@cases("dtype", ["int8", "uint16", "int64", *FLOATS, "complex64"])
def test_around(dtype, decimals):
    halves = numpy.array([5, 15, 25, 50, 104], dtype)
    assert_like_numpy("around", numpy.append(values(20, dtype) * 20, halves), decimals)


@cases("dtype", DTYPES)
def test_clip(dtype):
    x = edge_values(dtype)
    assert_like_numpy("clip", x[:, None, None], x[:, None], x)


@cases("dtype", REALS)
@cases("name", ["fix", "real", "imag", "angle", "nan_to_num", "isposinf", "isneginf"])
def test_plain_functions(name, dtype):
    assert_like_numpy(name, edge_values(dtype))


@calls(
    Call("add", 1, 2),
    Call("add", True, True),
    Call("divide", 1, 3),
    Call("subtract", 2, X),
    Call("multiply", X, 10**30),
    Call("multiply", X, 1e300),
    Call("multiply", X, 2j),
    Call("add", [[1], [2]], (3, 4.5)),
    Call("divide", values(5, "uint8"), -300),
    Call("add", values(5, "uint8"), numpy.int64(-300)),
    Call("add", values(5, "bool"), 2),
    Call("add", values(5, "uint64"), 2**63),
    Call("floor_divide", values(9, "int32"), 0),
    Call("remainder", 7, values(9, "int32")),
    Call("power", 2, values(9, "uint8")),
    Call("power", values(9, "int8"), 100),
    Call("power", values(9, "int64"), 200),
    Call("power", values(9, "bool"), 2),
    Call("power", values(9, "int32"), numpy.int32(3)),
    Call("power", values(9, "int32"), -1.0),
    Call("power", numpy.complex64([[0], [2j]]), numpy.complex64([0, 2, 1 + 1j])),
    Call("power", [2, 3], [-1, 2], out=numpy.array([7, 7]), where=[False, True]),
    Call("power", values(0, "int32"), -1),
    Call("float_power", values(9, "int32"), -2),
    Call("add", values(5, "int8") * 25, 100, dtype="int16"),
    Call("add", X, Y, dtype="int32", casting="unsafe"),
    Call("add", X, Y, out=values((3, 4), "int32"), casting="unsafe"),
    Call("add", X, Y, out=(X,)),
    Call("add", X, Y, X),
    Call("add", 1, 2, out=X, where=False),
    Call("add", Y, Y, out=X, where=[[1], [0], [1]]),
    Call("less", X, Y, dtype=bool),
    Call("absolute", values(5, "complex64"), dtype="float64"),
    Call("isclose", values(5, "uint8"), 300),
    Call("logical_and", values(4, "uint16"), Y),
    Call("logical_or", 2**70 % 7, values(4, "int8")),
    Call("round", edge_values("float32")),
    Call("around", X, 2, X),
    Call("around", 2.5),
    Call("around", values(5, "bool")),
    Call("fix", X, X),
    Call("clip", X, None, 1),
    Call("clip", X, -1, None),
    Call("clip", X, None, None),
    Call("clip", X, min=-1, max=Y),
    Call("clip", X, 1, -1),
    Call("clip", X, nan, 1),
    Call("clip", 5, 0, 1),
    Call("clip", values((0, 4)), Y, 1),
    Call("clip", values(9, "uint8"), -1, 1000),
    Call("clip", values(9, "int32"), -1.5, 2.5),
    Call("clip", values(9, "int32"), -1, 2, dtype="float64"),
    Call("clip", X, -1, 1, dtype="int8", casting="unsafe"),
    Call("clip", X, -1, 1, out=-X, where=MASK),
    Call("sign", numpy.complex64([complex(inf, 1), complex(2, -inf), complex(-inf, nan), 0, 3j])),
    Call("sinc", X, slack=1),
    Call("angle", values(9, "complex64"), deg=True),
    Call("imag", values(9, "complex64")),
    Call("nan_to_num", numpy.float32([nan, inf, -inf]), nan=1, posinf=2, neginf=3),
    Call("isclose", edge_values("float32")[:, None], edge_values("float32"), 0.3, 0.1, True),
    Call("isclose", values(9, "uint8"), 3, atol=1),
    Call("allclose", X, X + 1e-7, atol=1e-6),
    Call("isclose", numpy.array([10**9, 10**9 + 1]), 1e9, 0, 0.5),
    Call("isclose", numpy.float16([2048]), numpy.array([2048, 2049])),
    Call("isclose", 10**9 + 1, 1e9, 0),
    Call("allclose", [1e9], numpy.array([10**9 + 1]), 0),
    Call("allclose", [nan], [nan]),
    Call("array_equal", X, X),
    Call("array_equal", X, Y),
    Call("array_equal", [1, nan], [1, nan], equal_nan=True),
)
def test_call(call):
    call.check()


@calls(
    Call("add", X, values(3)),
    Call("less", X, values(3)),
    Call("clip", X, values(3), 1),
    Call("clip", X, 0, 1, max=2),
    Call("clip", X, 0, 1, dtype="int32"),
    Call("add", X, Y, out=Y),
    Call("add", X, Y, out=(X, X)),
    Call("add", X, Y, out=[0]),
    Call("add", X, Y, out=values((3, 4), "int32")),
    Call("add", X, Y, out=X, where=values(3, "bool")),
    Call("add", X, Y, out=X, where=X),
    Call("add", X, Y, dtype="int32"),
    Call("add", X, Y, dtype="no such dtype"),
    Call("add", X, Y, casting="gently"),
    Call("add", X, Y, order="Z"),
    Call("add", X, values(4, "float64"), casting="no"),
    Call("add", values(3, "int8"), 0.5, dtype="int8"),
    Call("add", values(3, "uint8"), 256),
    Call("add", values(3, "uint8"), -1),
    Call("add", [[1], [2, 3]], 1),
    Call("add", "one", 1),
    Call("sin", None),
    Call("sin", values(3, "int32"), dtype="int32"),
    Call("float_power", X, Y, dtype="float32"),
    Call("negative", True),
    Call("power", [2], -1),
    Call("power", values(3, "int32"), numpy.int32([1, -1, 1])),
    Call("bitwise_and", values(3, "uint64"), values(3, "int64")),
    Call("around", X, 1.5),
)
def test_refusal(call):
    call.check_refused()


@cases("out", {"device": on_device, "cpu": torch.from_numpy, "numpy": lambda array: array})
def test_out_is_written_and_returned(out):
    whole = out(numpy.zeros((3, 8), "float32"))
    part = whole[:, ::2]
    assert np.multiply(X, 2, out=part, where=MASK) is part
    numpy.testing.assert_array_equal(np.asnumpy(whole)[:, ::2], numpy.where(MASK, 2 * X, 0))
    assert not np.asnumpy(whole)[:, 1::2].any()


@cases("place", {"device": on_device, "cpu": torch.from_numpy, "numpy": lambda array: array})
def test_nan_to_num_without_a_copy_writes_its_argument(place):
    x = place(numpy.float32([nan, 1]))
    assert np.nan_to_num(x, copy=False).tolist() == x.tolist() == [0, 1]


def test_out_may_overlap_an_input():
    assert_like_numpy(lambda np, x: np.add(x[:-1], x[1:], out=x[1:]), values(50))


def test_without_out_what_is_left_out_is_zero():
    result = np.exp(X, where=MASK)
    numpy.testing.assert_allclose(np.asnumpy(result), numpy.where(MASK, numpy.exp(X), 0), 1e-6)


def test_gcd_of_a_float_that_is_not_whole_is_nan():
    assert np.gcd([1.5, inf, nan, 2.0**70], 2.0).isnan().all()
    assert np.lcm([1.5, inf, nan, 2.0**70], 2.0).isnan().all()


@cases("name", ["positive", "absolute", "floor", "conj", "around", "clip", "reciprocal", "fix"])
def test_a_result_never_shares_its_inputs_memory(name):
    x = torch.ones(3, dtype=torch.uint8, device=DEVICE)
    getattr(np, name)(x).zero_()
    assert x.tolist() == [1, 1, 1]


def test_order_chooses_the_layout():
    assert np.add(X, Y, order="F").T.is_contiguous()
    assert np.sin(on_device(X).T, order="C").is_contiguous()


@cases("name", sorted(set(np.elementwise.__all__) & set(dir(numpy))))
def test_an_alias_is_the_same_function_as_in_numpy(name):
    if isinstance(ufunc := getattr(numpy, name), numpy.ufunc):
        assert getattr(np, name) is getattr(np, ufunc.__name__)
    assert pickle.loads(pickle.dumps(getattr(np, name))) is getattr(np, name)


def test_a_keyword_that_numpy_lacks_is_refused():
    with pytest.raises(TypeError, match="alpha"):
        np.add(X, Y, alpha=2)
