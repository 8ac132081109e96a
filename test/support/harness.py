"""torch_ext.testing at its strictest, and what only our tests need: settings and CPU's errors."""

import contextlib
import dataclasses
import enum
import functools
import io
import re
import warnings

import pytest
import torch
from inputs import OUTS, OUTS_OF_OTHER_DTYPE

from torch_ext import _C
from torch_ext.testing.copies import copy_to
from torch_ext.testing.difference import Tolerance, layout_difference, value_difference
from torch_ext.testing.runs import Comparison, Run
from torch_ext.testing.trees import named_tensors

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


def jit(mode):
    """The host's tier for what is launched meanwhile: "never", "hot" or "always"."""
    return _setting(_C.set_jit, mode)


def wide_indexing():
    """Makes CUDA kernels use 64-bit indices, however small the tensors."""
    return _setting(_C.set_wide_indexing, True)


def fallback(mode):
    return _setting(_C.set_fallback, mode)


def cases(names, values):
    """Like pytest.mark.parametrize, with readable ids. A dict's keys name its values."""
    if isinstance(values, dict):
        return pytest.mark.parametrize(names, values.values(), ids=values.keys())
    # An address would differ between the workers.
    return pytest.mark.parametrize(
        names, list(values), ids=lambda value: re.sub(r"torch\.| at 0x\w+| ", "", str(value))
    )


class Match(enum.Enum):
    """How near floating-point values must be. Any NaN matches any NaN; other dtypes are exact."""

    BITS = Tolerance(0, 0, signed_zeros=True)
    # For minima and maxima, where CPU's vector and scalar loops pick different ones of 0 and -0.
    VALUE = Tolerance(0, 0)
    # Within torch.testing's default tolerances.
    CLOSE = Tolerance()


def _assert_none(*differences):
    if any(differences):
        raise AssertionError("\n".join(map(str, filter(None, differences))))


def assert_same_values(actual, expected, match=Match.BITS):
    """Compares dtype, shape and values of two tensors, on whatever devices they are."""
    _assert_none(value_difference("tensor", actual, expected, match.value))


def assert_same_tensor(actual, expected, match=Match.BITS):
    """Also compares the layout."""
    assert_same_values(actual, expected, match)
    _assert_none(layout_difference("tensor", actual, expected))


def to_device(tensor):
    """Unlike Tensor.to, keeps gaps, overlaps, the offset, and the conjugate and negative bit."""
    return copy_to(tensor, DEVICE)


@dataclasses.dataclass
class _Outcome:
    run: Run
    error: Exception | None = None
    warned_of_resize: bool = False


def _run(device, function, args, kwargs):
    if kwargs.get("device") == DEVICE:
        kwargs = kwargs | {"device": device}
    outcome = _Outcome(Run(device, function, args, kwargs))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome.run.call()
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

    _assert_none(*Comparison(actual.run, expected.run, match.value, strict=True).differences())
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
    outs = tuple(OUTS[out_kind](x.shape, x.dtype) for x in named_tensors("", result).values())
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


def saved_and_loaded(value, *, weights_only=True, **save_options):
    file = io.BytesIO()
    torch.save(value, file, **save_options)
    file.seek(0)
    return torch.load(file, weights_only=weights_only)
