"""Calls one function in NumPy and in torch_ext.numpy, and compares results or errors."""

import operator
import warnings

import numpy
import pytest
import torch
from harness import DEVICE
from torch.utils import _pytree as pytree

import torch_ext.numpy as np

FLOATS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["bool", *INTEGERS, *FLOATS]
DTYPES = [*REALS, *COMPLEX]
# For functions that are the same few steps in every dtype.
SOME_DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex64"]

inf, nan = numpy.inf, numpy.nan

# The most specific first. NumPy's own subclasses of TypeError count as TypeError.
_ERRORS = [
    numpy.exceptions.AxisError,
    numpy.linalg.LinAlgError,
    *(IndexError, ValueError, TypeError, OverflowError, ZeroDivisionError, RuntimeError),
]
_TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


def values(shape, dtype="float32", seed=0):
    """Small enough that no integer result overflows float32's 24 bits."""
    generator = numpy.random.default_rng(seed)
    kind = numpy.dtype(dtype).kind
    if kind in "biu":
        low, high = {"b": (0, 2), "i": (-5, 6), "u": (0, 6)}[kind]
        return numpy.asarray(generator.integers(low, high, shape), dtype)
    real, imaginary = generator.uniform(-3, 3, (2, *numpy.empty(shape).shape))
    return numpy.asarray(real + 1j * imaginary if kind == "c" else real, dtype)


def edge_values(dtype):
    kind = numpy.dtype(dtype).kind
    if kind == "f":
        tiny, huge = numpy.finfo(dtype).smallest_subnormal, numpy.finfo(dtype).max
        finite = [0.0, tiny, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.25, huge]
        return numpy.array([nan, inf, -inf, *finite, *(-value for value in finite)], dtype)
    if kind in "iu":
        limits = numpy.iinfo(dtype)
        near = [limits.min, limits.min + 1, -7, -1, 0, 1, 2, 12, limits.max - 1, limits.max]
        return numpy.array([value for value in near if value >= limits.min], dtype)
    return values(8, dtype)


def with_nan(array):
    """Every third element, and all of the first row."""
    array = array.copy()
    array.flat[1::3] = array[:1] = nan
    return array


def on_device(tree):
    return pytree.tree_map_only(
        numpy.ndarray, lambda array: torch.from_numpy(array.copy()).to(DEVICE), tree
    )


def _arrays(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, numpy.ndarray)]


def _structure(tree):
    return pytree.tree_structure(tuple(tree) if hasattr(tree, "_fields") else tree)


def _assert_same_dtype(actual, expected, inputs):
    """Only the kind must agree where PyTorch's rules can choose another width."""
    dtypes = {array.dtype for array in inputs}
    if expected.kind in "fc" and dtypes != {expected}:
        assert actual.kind == expected.kind
    elif expected == "uint64" and dtypes - {numpy.dtype(bool)} == {numpy.dtype("uint8")}:
        assert actual == "int64"  # A sum or a product.
    else:
        assert actual == expected


def _assert_same_values(actual, expected, inputs, slack):
    if expected.dtype.kind not in "fc":
        numpy.testing.assert_array_equal(actual, expected.astype(actual.dtype))
        return
    inexact = [
        array.real.dtype for array in (actual, expected, *inputs) if array.dtype.kind in "fc"
    ]
    coarsest = min(inexact, key=lambda dtype: dtype.itemsize)
    tolerance = _TOLERANCES[coarsest.name]
    atol = tolerance * slack + 4 * float(numpy.finfo(coarsest).smallest_subnormal)
    expected = expected.astype(actual.dtype)
    numpy.testing.assert_allclose(actual, expected, rtol=tolerance, atol=atol)


def assert_like_numpy(function, *args, slack=0, may_refuse=False, as_given=False, **kwargs):
    """`function` is a name, or takes the module first. Returns our result.

    NumPy arrays among the arguments go to the device first, unless `as_given`. Where terms cancel,
    `slack` is their magnitude. With `may_refuse`, NumPy may raise, and then we must raise the same.
    """

    def call(module, args, kwargs):
        if isinstance(function, str):
            return operator.attrgetter(function)(module)(*args, **kwargs)
        return function(module, *args, **kwargs)

    ours = (args, kwargs) if as_given else on_device((args, kwargs))
    inputs = _arrays((args, kwargs))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = call(numpy, *pytree.tree_map_only(numpy.ndarray, numpy.copy, (args, kwargs)))
        except tuple(_ERRORS) as error:
            if not may_refuse:
                raise AssertionError("NumPy refuses this call") from error
            with pytest.raises(next(kind for kind in _ERRORS if isinstance(error, kind))):
                call(np, *ours)
                torch.ext.synchronize()  # An index on the device is checked as it is used.
            return None
        result = call(np, *ours)
        assert getattr(result, "_fields", None) == getattr(expected, "_fields", None)
        assert _structure(result) == _structure(expected)
        for tensor, array in zip(*map(pytree.tree_leaves, (result, expected)), strict=True):
            assert type(tensor) is torch.Tensor and tensor.device.type == DEVICE
            actual, array = np.asnumpy(tensor), numpy.asarray(array)
            assert actual.shape == array.shape
            _assert_same_dtype(actual.dtype, array.dtype, inputs)
            _assert_same_values(actual, array, inputs, slack)
    return result


def assert_refused_like_numpy(function, *args, **kwargs):
    assert assert_like_numpy(function, *args, may_refuse=True, **kwargs) is None, "NumPy accepts it"


class Call:
    """One row of a table of cases."""

    def __init__(self, function, *args, **kwargs):
        self.function, self.args, self.kwargs = function, args, kwargs

    def check(self, **options):
        return assert_like_numpy(self.function, *self.args, **options | self.kwargs)

    def check_refused(self):
        assert_refused_like_numpy(self.function, *self.args, **self.kwargs)


def calls(*table):
    names = [
        f"{index}-{getattr(c.function, '__name__', c.function)}" for index, c in enumerate(table)
    ]
    return pytest.mark.parametrize("call", table, ids=names)
