"""What the database's entries must do on the device, and how their calls are compared with CPU."""

import contextlib
import dataclasses
import fnmatch
import functools
import re

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, error_on
from inputs import OUTS
from opinfo_checks import no_further_from_float64
from opinfo_exceptions import checks_for
from opinfo_factors import as_exact_as_cpu_on_the_whole
from opinfo_products import with_exact_products
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ext.opinfo import (
    DTYPES,
    ENTRIES,
    NATIVE,
    WIDE_UNSIGNED,
    Call,
    dtypes_of,
    tensors_in,
)

ELEMENTWISE = (UnaryUfuncInfo, BinaryUfuncInfo)


def matching(patterns, names=NATIVE):
    return [name for name in names if any(fnmatch.fnmatchcase(name, p) for p in patterns.split())]


def with_dtypes(names, dtypes=DTYPES):
    return [(name, dtype) for name in names for dtype in dtypes_of(name) if dtype in dtypes]


def main_dtype(name, preferred=torch.float32):
    supported = dtypes_of(name)
    return next(d for d in (preferred, torch.int64, torch.complex64, *supported) if d in supported)


def relaid(kind):
    """Gives a tensor the layout of one of `inputs.OUTS`, and keeps its values."""
    return lambda x: OUTS[kind](x.shape, x.dtype).copy_(x)


def with_gaps(name, call):
    return call.map(relaid("strided")) if call.tensors() else None


def transposed(name, call):
    has_matrix = any(x.dim() > 1 for x in call.tensors())
    return call.map(relaid("reversed_dims")) if has_matrix else None


def in_place(name, call, layout=torch.clone):
    variant = ENTRIES[name].inplace_variant
    if not variant or not torch.is_tensor(call.args[0]):
        return None
    return Call(variant, (layout(call.args[0]), *call.args[1:]), call.kwargs)


def scrambled(x):
    """Both transposed and sliced."""
    reverse = tuple(reversed(range(x.dim())))
    return relaid("strided")(x.permute(reverse)).permute(reverse)


def with_out(name, call, kind):
    if not ENTRIES[name].supports_out or "out" in call.kwargs:
        return None
    # CPU computes the results' shapes and dtypes, which it can for uint8 if not for the wider.
    wide = [x.dtype for x in call.tensors() if x.dtype in WIDE_UNSIGNED]
    try:
        result = (call.retyped({wide[0]: torch.uint8}) if wide else call).run("cpu")
    except Exception:
        result = next(iter(call.tensors()), torch.empty(0))
    dtypes = {torch.uint8: wide[0]} if wide else {}
    outs = [OUTS[kind](x.shape, dtypes.get(x.dtype, x.dtype)) for x in tensors_in(result)]
    out = outs[0] if torch.is_tensor(result) else tuple(outs)
    return dataclasses.replace(call, kwargs=call.kwargs | {"out": out})


# Each gives another form of a call, or None if there is no such form.
FORMS = {
    "with gaps": with_gaps,
    "transposed": transposed,
    "in place": in_place,
    "in place, transposed and sliced": functools.partial(in_place, layout=scrambled),
    "out= empty": functools.partial(with_out, kind="empty"),
    "out= transposed": functools.partial(with_out, kind="reversed_dims"),
    "out= sliced": functools.partial(with_out, kind="strided"),
}


def in_forms(name, dtype, calls, in_turn=False):
    """Labels each call, and adds its other forms.

    A form changes addresses, and a dtype what is computed there. So calls may take the forms in
    turn: each call has each form in some dtype, and each dtype has each form in several calls.
    """
    dtypes = [d for d in dtypes_of(name) if d not in WIDE_UNSIGNED or d == dtype]
    period = max(1, min(len(calls) // 3, len(dtypes))) if in_turn else 1
    for index, call in enumerate(calls):
        yield f"input {index}", call
        for turn, (label, form) in enumerate(FORMS.items(), dtypes.index(dtype)):
            if (index + turn) % period == 0 and (variant := form(name, call)):
                yield f"input {index}, {label}", variant


# The device finds these while a kernel runs, and words them in its own way.
ERROR_IN_THE_DATA = re.compile(
    r"ind(ex|ices).* out of (DATA )?(bounds|range)|out of range: tried|ZeroDivision"
    r"|Expected idx >= 0|setStorage.* storage of size 0"
    r"|target -?\d+ is out of bounds|should be between 0 and 1",
    re.I,
)
DEVICE_IN_MESSAGE = re.compile(r"\b(ext(:\d+|\.)?|cpu|CPU|PrivateUse1)")


def completed(function):
    """Waits for deferred errors, and takes out of a message what may depend on the device."""

    def run(*args, **kwargs):
        try:
            result = function(*args, **kwargs)
            torch.ext.synchronize()
        except (RuntimeError, IndexError) as error:
            if "TORCH_EXT_FALLBACK" in str(error):
                raise
            in_data = ERROR_IN_THE_DATA.search(str(error))
            message = "an error in the data" if in_data else DEVICE_IN_MESSAGE.sub("", str(error))
            # One about overloads goes on to print the arguments.
            message = message.partition(" failed to match any schema")[0]
            # One call can find more than one error in its data, and the next must not see it.
            with contextlib.suppress(RuntimeError, IndexError):
                torch.ext.synchronize()
            raise type(error)(re.sub(r"torch\.(\w+)Tensor", r"\1Type", message)) from error
        except (AssertionError, AttributeError) as error:
            raise RuntimeError(f"{type(error).__name__}: {error}") from error
        return result

    return run


def lacks_kernel(error):
    return isinstance(error, NotImplementedError) or "not implemented for" in str(error)


class ThroughInt64(TorchDispatchMode):
    """Stands in for the uint16/32/64 kernels that CPU lacks, step by step, so that each wraps."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = dtype

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        call = Call(function, args, kwargs or {})
        try:
            return function(*args, **call.kwargs)
        except RuntimeError as error:
            if not lacks_kernel(error):
                raise

        def narrowed(model, values):
            dtype = self.dtype if model.dtype == torch.uint8 else model.dtype
            return torch.empty_like(model, dtype=dtype).copy_(values)

        # uint8 gives the errors, dtypes and strides, and int64 the values. But only for int64 does
        # arange cut the fractions off its arguments before it counts.
        wide = torch.int32 if function.overloadpacket is torch.ops.aten.arange else torch.int64
        models, values = (call.retyped({self.dtype: d}).run("cpu") for d in (torch.uint8, wide))
        if not function._schema.is_mutable:
            return pytree.tree_map(narrowed, models, values) if tensors_in(models) else values
        outs = [call.kwargs[x.name] for x in function._schema.arguments if x.is_out] or args[:1]
        for out, result in zip(tensors_in(outs), tensors_in(values), strict=True):
            (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
        return outs[0] if len(outs) == 1 else tuple(outs)


def assert_matches_int64(call, dtype):
    # Under a dispatch mode, matmul takes a path that refuses some of the outs that it accepts.
    narrow = call.retyped({dtype: torch.uint8})
    is_accepted = not error_on("cpu", narrow.function, narrow.args, narrow.kwargs)
    options = {key: x for key, x in call.kwargs.items() if key != "out" or not is_accepted}
    try:
        with ThroughInt64(dtype):
            expected = Call(call.function, call.args, options).run("cpu")
    except (RuntimeError, IndexError) as refusal:
        error = error_on(DEVICE, call.function, call.args, call.kwargs)
        assert type(error) is type(refusal), f"CPU raised {refusal!r}, the device {error!r}"
        return
    for result, reference in zip(
        *map(pytree.tree_leaves, (call.run(DEVICE), expected)), strict=True
    ):
        if torch.is_tensor(reference):
            assert_same_values(result, reference, Match.CLOSE)
        else:
            assert result == reference


def assert_call_matches(call, dtype, checks, match):
    function = completed(call.function)
    for check in checks:
        function = check(function)
    if dtype in WIDE_UNSIGNED and lacks_kernel(error_on("cpu", function, call.args, call.kwargs)):
        assert_matches_int64(Call(function, call.args, call.kwargs), dtype)
    else:
        assert_matches_cpu(function, *call.args, match=match, may_refuse=True, **call.kwargs)


def describe(value):
    if isinstance(value, dict):
        return ", ".join(f"{key}={describe(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return f"({', '.join(map(describe, value))})"
    if not torch.is_tensor(value):
        return repr(value)
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    text += "" if value.is_contiguous() else f" strides {value.stride()}"
    text += " conj" * value.is_conj() + " neg" * value.is_neg()
    return text + (f" {value.flatten().tolist()}" if 0 < value.numel() <= 4 else "")


def failure_of(call, dtype, checks, match):
    try:
        assert_call_matches(call, dtype, checks, match)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


@contextlib.contextmanager
def seeding_no_other_accelerator():
    """Some entries seed at each call, and each unused accelerator would format a stack trace."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (torch.cuda, torch.mtia, torch.xpu):
            patch.setattr(module, "manual_seed_all", lambda seed: None, raising=False)
        yield


@seeding_no_other_accelerator()
def assert_calls_match(name, dtype, labelled_calls, match=Match.CLOSE, checks=None):
    """Runs all calls, and reports the first of each sort of failure."""
    checks = checks_for(name, dtype) if checks is None else checks
    # These cost time, so only a call whose values differ gets them.
    costly = (no_further_from_float64, with_exact_products, as_exact_as_cpu_on_the_whole)
    usual = [check for check in checks if check not in costly]
    failures, total = {}, 0
    for label, call in labelled_calls:
        total += 1
        failure = failure_of(call, dtype, usual, match)
        has_reference = dtype not in WIDE_UNSIGNED or as_exact_as_cpu_on_the_whole in checks
        if failure and "elements differ" in failure and has_reference:
            excused = usual != checks
            again = failure_of(
                call, dtype, checks if excused else [*usual, no_further_from_float64], match
            )
            if excused and not again:
                continue
            failure += f"\nAs an exception: {again or 'no further from float64 than CPU'}"
        if failure:
            sort = re.sub(r"[^A-Za-z]", "", failure.partition("\n")[0])[:60]
            failures.setdefault(sort, []).append((label, call, failure))
    reports = [
        f"{len(group)} of {total} calls like {label}: {describe(call.args)} {describe(call.kwargs)}"
        f"\n    {' | '.join(filter(None, failure.splitlines()))[:600]}"
        for group in failures.values()
        for label, call, failure in group[:1]
    ]
    if reports:
        pytest.fail("\n".join(reports[:5]), pytrace=False)
