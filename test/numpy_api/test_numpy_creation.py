"""torch_ext.numpy's dtypes, the inputs that it takes, and the arrays that it makes."""

import itertools
import math

import numpy
import pytest
import torch
from forked import output_of
from harness import DEVICE, cases
from inputs import ALL_DTYPES, WIDE_UNSIGNED
from numpy_harness import DTYPES, Call, assert_like_numpy, calls, inf, nan, values

import torch_ext.numpy as np

X = values((3, 4))
TORCH_DTYPES = [*ALL_DTYPES, torch.complex64, torch.complex128]


@cases("name", DTYPES)
def test_a_dtype_has_many_spellings(name):
    theirs = numpy.dtype(name)
    assert getattr(np, "bool_" if name == "bool" else name) is getattr(torch, name)
    for spelling in (name, theirs, theirs.type, theirs.char, theirs.str, getattr(torch, name)):
        assert np.zeros(2, spelling).dtype == getattr(torch, name)


@cases(
    "spelling, dtype",
    [
        (float, torch.float32),
        ("float", torch.float32),
        (int, torch.int64),
        ("int", torch.int64),
        (bool, torch.bool),
        (complex, torch.complex64),
        ("bfloat16", torch.bfloat16),
        (">f8", torch.float64),
        (numpy.ulonglong, torch.uint64),
    ],
)
def test_other_spellings(spelling, dtype):
    assert np.array([1], spelling).dtype == np.dtype(spelling) == dtype


@cases("spelling", ["U3", object, numpy.longdouble, "datetime64[s]", "floot", 3])
def test_other_dtypes_are_refused(spelling):
    with pytest.raises(TypeError):
        np.zeros(2, spelling)


def numpy_dtype(dtype):
    return numpy.dtype(str(dtype).removeprefix("torch."))


@cases("first", TORCH_DTYPES)
def test_promotion_is_pytorchs_and_else_numpys(first):
    for second in TORCH_DTYPES:
        inexact = [
            dtype for dtype in (first, second) if dtype.is_floating_point or dtype.is_complex
        ]
        if not {first, second} & set(WIDE_UNSIGNED):
            expected = torch.promote_types(first, second)
        elif inexact:
            expected = inexact[0]
        else:
            expected = np.dtype(numpy.promote_types(numpy_dtype(first), numpy_dtype(second)))
        assert np.promote_types(first, second) == np.result_type(first, second) == expected
        assert np.add(np.ones(0, first), np.ones(0, second)).dtype == expected


@cases("dtype", [torch.bool, torch.uint8, torch.int32, torch.bfloat16, torch.float64])
def test_numbers_and_0d_tensors_yield_as_in_pytorch(dtype):
    zero_dims = [torch.ones((), dtype=each) for each in (torch.int64, torch.float16, torch.float64)]
    for x, other in itertools.product(
        [np.ones(0, dtype), np.ones((), dtype)], [True, 1, 1.5, *zero_dims]
    ):
        assert (
            np.multiply(x, other).dtype == np.result_type(other, x) == torch.result_type(x, other)
        )


@cases(
    "arguments, dtype",
    {
        "float": ((1.0,), torch.float32),
        "int": ((1,), torch.int64),
        "numbers": ((1, 1.0, True), torch.float32),
        "huge": ((2**63,), torch.uint64),
        "list": (([[1], [2.0]],), torch.float32),
        "empty_list": (([],), torch.float32),
        "numpy_floats_in_a_list": (([numpy.float64(1), 2.0],), torch.float64),
        "half_with_complex": ((np.float16, 1j), torch.complex64),
        "type": ((np.int8, int), torch.int64),
        "three": (("uint64", "int64", "float16"), torch.float16),
        "numpy_float": ((np.float32, numpy.float64(1)), torch.float32),
        "numpy_integer": ((np.uint8, numpy.int64(1)), torch.int64),
        "wide_unsigned_0d": ((np.uint16, torch.tensor(-1)), torch.int64),
    },
)
def test_result_type(arguments, dtype):
    assert np.result_type(*arguments) == dtype


@cases(
    "name", ["sin", "rint", "mean", "std", "average", "median", "cov", "gradient", "trapz", "norm"]
)
def test_integers_give_float32(name):
    assert getattr(np, name)(np.arange(3)).dtype == torch.float32


def test_a_python_float_follows_the_default_dtype():
    torch.set_default_dtype(torch.float64)
    try:
        assert np.sqrt(2).item() == math.sqrt(2)
        assert np.array([0.1]).item() == 0.1
    finally:
        torch.set_default_dtype(torch.float32)


@cases("name", ["add", "hypot", "floor_divide", "sum", "nanvar", "dot", "convolve", "polyval"])
def test_bfloat16(name):
    x = np.array([1, 2, 4], "bfloat16")
    arguments = [x] if name in ("sum", "nanvar") else [x, x]
    result = getattr(np, name)(*arguments)
    assert result.dtype == torch.bfloat16
    expected = getattr(numpy, name)(*map(np.asnumpy, arguments))
    numpy.testing.assert_allclose(np.asnumpy(result), expected, 2**-8)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def field_of_records(array):
    records = numpy.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


FORMS = {
    "cpu_tensor": torch.from_numpy,
    "parameter": lambda x: torch.nn.Parameter(torch.from_numpy(x)),
    "list": lambda x: x.tolist(),
    "tuple_of_arrays": tuple,
    "lists_of_scalars": lambda x: [list(row) for row in x],
    "list_of_tensors": lambda x: list(torch.from_numpy(x).to(DEVICE)),
    "mixed_list": lambda x: [x[0].tolist(), x[1], [*torch.from_numpy(x[2]).to(DEVICE)]],
    "negative_strides": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "fortran": numpy.asfortranarray,
    "read_only": read_only,
    "big_endian": lambda x: x.astype(">f4"),
    "unaligned": field_of_records,
    "memoryview": memoryview,
}


@pytest.mark.filterwarnings("error")
@cases("form", FORMS)
def test_forms_of_input(form):
    for result in (np.asarray(form(X)), np.add(form(X), 0), np.sum(form(X), ())):
        assert (type(result), result.device.type) == (torch.Tensor, DEVICE)
        numpy.testing.assert_array_equal(np.asnumpy(result), X, strict=True)


def test_data_is_read_at_the_call():
    array, number = numpy.ones(3, "float32"), numpy.ones((), "float32")
    results = [np.asarray(array), np.multiply(array, number), np.polyval(array, np.ones(1))]
    array[:] = number[...] = 0
    assert [result.sum().item() for result in results] == [3, 3, 3]


def test_array_copies_and_asarray_does_not():
    x = np.ones(3)
    assert np.asarray(x) is np.asarray(x, "float32") is np.array(x, copy=False) is x
    np.array(x).zero_()
    np.asarray(x, copy=True).zero_()
    assert x.tolist() == [1, 1, 1]


def test_asnumpy():
    x = np.asarray(X).requires_grad_()
    numpy.testing.assert_array_equal(np.asnumpy(x.T), X.T, strict=True)
    numpy.testing.assert_array_equal(np.asnumpy(np.array([1j]).conj()), [-1j])
    assert np.asnumpy(X) is X
    assert np.asnumpy([1, 2]).tolist() == [1, 2]


def test_fortran_order():
    made = [np.zeros((2, 3), order="F"), np.full((2, 3), 1, order="f"), np.array(X, order="F")]
    assert all(x.T.is_contiguous() for x in made)


def test_host_data_joins_the_other_arguments_device():
    code = """
import torch_ext.numpy as np
x = np.arange(3, device="ext:1")
results = [np.add([1, 2, 3], x), np.dot([1, 2, 3], x), np.sum([1, 2, 3], where=x > 0),
           np.interp(0.5, x, [1, 2, 3]), np.histogram([1, 2, 3], x)[0], np.average(x, 0, [1, 2, 3])]
print({result.device.index for result in results})
"""
    assert output_of(code, TORCH_EXT_TARGET="host", TORCH_EXT_HOST_DEVICES="2") == "{1}"


def test_constants():
    for name in ("pi", "e", "euler_gamma", "inf", "nan", "newaxis"):
        assert repr(getattr(np, name)) == repr(getattr(numpy, name))
    assert (np.finfo("f4").eps, np.iinfo(np.uint16).max) == (2**-23, 65535)


@calls(
    Call("array", 3),
    Call("array", range(4)),
    Call("array", [[], []]),
    Call("array", [True, 2]),
    Call("array", [2**64 - 1]),
    Call("array", [0.1], "float64"),
    Call("array", [1.7, -1.7], "int32"),
    Call("array", [2**62 + 1, 0.0], "int64"),
    Call("array", X, "int8", ndmin=4),
    Call("array", numpy.ulonglong(7)),
    Call("asarray", numpy.broadcast_to(X, (2, 3, 4)), as_given=True),
    Call("zeros", ()),
    Call("zeros", (2, 0), int),
    Call("ones", 3, bool),
    Call("ones", numpy.array([2, 3]), "uint16"),
    Call("full", (2, 3), 7),
    Call("full", 2, nan),
    Call("full", 2, 2.7, "int8"),
    Call("full", 2, 0.1, "float64"),
    Call("full", (2, 4), X[0]),
    Call("zeros_like", X),
    Call("ones_like", [1, 2], "float16", shape=(3, 1)),
    Call("full_like", 1, 2.5),
    Call("eye", 3),
    Call("eye", 2, 4, -1, "int8"),
    Call("eye", 2, k=5),
    Call("arange", 5),
    Call("arange", 5.0),
    Call("arange", -3),
    Call("arange", 5, 1),
    Call("arange", 5, 1, -2),
    Call("arange", stop=5, step=2),
    Call("arange", 0, 1, 0.1),
    Call("arange", 1, 1.3, 0.1, "float64"),
    Call("arange", 0, 1, inf),
    Call("arange", -3, 3, 0.5, "int32"),
    Call("arange", 0.5, 5, 1.5, "int64"),
    Call("arange", 9, 0, -2, "uint8"),
    Call("arange", 2**60, 2**60 + 3),
    Call("arange", 2**63, 2**63 + 3, dtype="uint64"),
    Call("arange", 2, dtype=bool),
    Call("arange", 3, dtype="complex64"),
    Call("arange", numpy.array(4)),
    Call("linspace", 0, 1),
    Call("linspace", 2, 3, 0),
    Call("linspace", 2, 3, 1, retstep=True),
    Call("linspace", 2, 3, 1, False, True),
    Call("linspace", 0.1, -7, 9, False, True, "float64"),
    Call("linspace", -5, 5, 8, dtype=int),
    Call("linspace", 0, 1j, 3),
    Call("linspace", 0, inf, 3),
    Call("linspace", X, [1, 2, 3, 4], 5, retstep=True, axis=-1, slack=3),
    Call("linspace", X[0], 9, 1, axis=1),
    Call("linspace", X[0, 0, ...], 9, 4),
)
def test_call(call):
    call.check()


@calls(
    Call("array", [[1], [2, 3]]),
    Call("array", [X, X[0]]),
    Call("array", [300], "uint8"),
    Call("array", -1, "uint8"),
    Call("array", nan, "int32"),
    Call("array", 1j, "float32"),
    Call("asarray", [1], copy=False),
    Call("zeros", -1),
    Call("zeros", 2.0),
    Call("zeros", 2, order="K"),
    Call("ones", 2, device="cuda"),
    Call("full", 2, X),
    Call("arange"),
    Call("arange", 0, 1, 0),
    Call("arange", inf),
    Call("arange", nan),
    Call("arange", 3, dtype=bool),
    Call("linspace", 0, 1, -1),
    Call("linspace", 0, 1, 2.5),
    Call("linspace", 0, 1, axis=1),
    Call("linspace", X, X.T),
    Call("result_type"),
)
def test_refusal(call):
    call.check_refused()


def test_linspace_ends_exactly():
    assert_like_numpy(lambda np: np.equal(np.linspace(0.1, 0.7, 7, dtype="float64")[-1], 0.7))
