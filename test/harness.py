"""Runs one function on CPU and on the device, and compares all that a caller could observe."""

import contextlib
import dataclasses
import enum
import functools
import re
import warnings

import pytest
import torch
from inputs import OUTS, OUTS_OF_OTHER_DTYPE
from torch.utils import _pytree as pytree

from torch_ext import _C

DEVICE = "ext"

# CPU's messages that name its kernel, or that do not say what is wrong.
_MESSAGES_NOT_TO_COPY = [
    '" not implemented for',
    "Could this error message be improved",
    "numel: integer multiplication overflow",
]


@contextlib.contextmanager
def _setting(exchange, value):
    earlier = exchange(value)
    try:
        yield
    finally:
        exchange(earlier)


def fusion(enabled):
    return _setting(_C.set_fusion, enabled)


def wide_indexing():
    """Makes CUDA kernels use 64-bit indices, however small the tensors."""
    return _setting(_C.set_wide_indexing, True)


def fallback(mode):
    return _setting(_C.set_fallback, mode)


def cases(names, values):
    """Like pytest.mark.parametrize, with readable ids. A dict's keys name its values."""
    if isinstance(values, dict):
        return pytest.mark.parametrize(names, values.values(), ids=values.keys())
    return pytest.mark.parametrize(
        names, list(values), ids=lambda value: str(value).replace("torch.", "").replace(" ", "")
    )


class Match(enum.Enum):
    """How near floating-point values must be. Any NaN matches any NaN; other dtypes are exact."""

    BITS = enum.auto()
    # For minima and maxima, where CPU's vector and scalar loops pick different ones of 0 and -0.
    VALUE = enum.auto()
    # Within torch.testing's default tolerances.
    CLOSE = enum.auto()


def assert_same_values(actual, expected, match=Match.BITS):
    """Compares dtype, shape and values of two tensors, on whatever devices they are."""
    actual, expected = actual.detach().cpu(), expected.detach().cpu()
    tolerances = {} if match is Match.CLOSE else {"rtol": 0, "atol": 0}
    torch.testing.assert_close(actual, expected, equal_nan=True, **tolerances)
    if match is Match.BITS and expected.is_floating_point():
        zeros = expected == 0
        assert torch.equal(actual[zeros].signbit(), expected[zeros].signbit()), "signs of zeros"


def assert_same_tensor(actual, expected, match=Match.BITS):
    """Also compares the layout."""
    assert_same_values(actual, expected, match)
    assert actual.stride() == expected.stride()
    assert actual.storage_offset() == expected.storage_offset()


def _storage_id(tensor):
    return tensor.untyped_storage()._cdata


def _whole_storage(tensor):
    return tensor.as_strided((tensor.untyped_storage().nbytes() // tensor.itemsize,), (1,), 0)


def to_device(tensor):
    """Unlike Tensor.to, keeps gaps, overlaps and the storage offset."""
    return _view_like(tensor, _whole_storage(tensor).to(DEVICE, copy=True))


def _view_like(tensor, storage):
    return storage.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _tensors(tree):
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


@dataclasses.dataclass
class _Outcome:
    arguments: list
    storages: list
    result: object = None
    error: Exception | None = None
    warned_of_resize: bool = False

    def aliasing(self):
        """For each result and argument: are they one object, and do they share memory?"""
        return [
            (result is argument, _storage_id(result) == _storage_id(argument))
            for result in _tensors(self.result)
            for argument in self.arguments
        ]


def _run(device, function, args, kwargs):
    storages = {}

    def twin(tensor):
        if _storage_id(tensor) not in storages:
            storages[_storage_id(tensor)] = _whole_storage(tensor).to(device, copy=True)
        return _view_like(tensor, storages[_storage_id(tensor)])

    args, kwargs = pytree.tree_map_only(torch.Tensor, twin, (args, kwargs))
    if kwargs.get("device") == DEVICE:
        kwargs["device"] = device
    outcome = _Outcome(_tensors((args, kwargs)), list(storages.values()))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome.result = function(*args, **kwargs)
        except (RuntimeError, IndexError, ValueError, TypeError, OverflowError) as error:
            outcome.error = error
    outcome.warned_of_resize = any("was resized" in str(warning.message) for warning in caught)
    return outcome


def _assert_same_error(actual, expected):
    assert type(actual) is type(expected), f"CPU raised {expected!r}, the device {actual!r}"
    if not re.search("|".join(_MESSAGES_NOT_TO_COPY), str(expected)):
        assert str(actual) == str(expected)


def assert_matches_cpu(function, *args, match=Match.BITS, may_refuse=False, **kwargs):
    """Calls the function on CPU copies and on device copies of its tensor arguments.

    The copies keep layout and aliasing, and `device=DEVICE` becomes "cpu" for the reference. To
    pass the device a CPU tensor, close over it. The arguments' whole storages are compared
    afterwards, so a stray write shows. With `may_refuse`, CPU may raise, and then the device must
    raise the same at the call.
    """
    expected = _run("cpu", function, args, kwargs)
    if expected.error and not may_refuse:
        raise AssertionError("CPU refuses this call") from expected.error
    actual = _run(DEVICE, function, args, kwargs)
    if expected.error:
        _assert_same_error(actual.error, expected.error)
        return
    if actual.error:
        raise actual.error

    results = pytree.tree_leaves(actual.result), pytree.tree_leaves(expected.result)
    for result, reference in zip(*results, strict=True):
        if isinstance(reference, torch.Tensor):
            assert result.device.type == DEVICE
            assert_same_tensor(result, reference, match)
        else:
            # Unlike ==, repr tells 1 from 1.0 and True, and equates NaNs.
            assert repr(result) == repr(reference)
    for storage, reference in zip(actual.storages, expected.storages, strict=True):
        assert_same_values(storage, reference, match)
    assert actual.aliasing() == expected.aliasing()
    assert actual.warned_of_resize == expected.warned_of_resize


def error_on(device, function, args, kwargs):
    return _run(device, function, args, kwargs).error


def assert_refused_like_cpu(function, *args, **kwargs):
    expected = error_on("cpu", function, args, kwargs)
    assert expected, "CPU accepts this call"
    _assert_same_error(error_on(DEVICE, function, args, kwargs), expected)


def assert_out_matches_cpu(out_kind, function, *args, match=Match.BITS, **kwargs):
    """Compares the out= form, for one of `inputs.OUTS`."""
    result = function(*args, **kwargs)
    outs = tuple(OUTS[out_kind](tensor.shape, tensor.dtype) for tensor in _tensors(result))
    assert_matches_cpu(
        function,
        *args,
        out=outs if len(outs) > 1 else outs[0],
        match=match,
        may_refuse=out_kind in OUTS_OF_OTHER_DTYPE,
        **kwargs,
    )


def operator(name, **options):
    """`torch.<name>`, with out= even where only the ATen operator offers it."""
    out_is_hidden = name in ("relu", "isnan", "isinf")
    return functools.partial(getattr(torch.ops.aten if out_is_hidden else torch, name), **options)


def in_place(name, **options):
    return functools.partial(getattr(torch.Tensor, f"{name}_"), **options)
