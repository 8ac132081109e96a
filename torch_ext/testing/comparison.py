"""Runs a whole function on CPU and on a device, and compares what a caller could observe."""

from collections.abc import Callable
from typing import Any

import torch

from torch_ext.testing.copies import DeviceLike, parse_device
from torch_ext.testing.difference import Tolerance
from torch_ext.testing.locations import UNKNOWN, user_line
from torch_ext.testing.record import Mismatch, TensorInfo
from torch_ext.testing.report import MismatchError, Report
from torch_ext.testing.runs import Comparison, Run
from torch_ext.testing.trees import named_tensors


def compare(
    fn: Callable[..., Any],
    /,
    *args: Any,
    device: DeviceLike = "ext",
    rtol: float | None = None,
    atol: float | None = None,
    gradients: bool = False,
    strict: bool = False,
    **kwargs: Any,
) -> Report:
    """Calls a function or module on copies of the arguments, on CPU and on the device.

    Compares the outputs, and afterwards the arguments and the module's parameters and buffers.
    `gradients` adds those of the parameters, and of the arguments that require one, or else of all
    floating-point ones. `strict` adds strides, offsets, aliasing and the arguments' whole storages.
    """
    device, tolerance = parse_device(device), Tolerance(rtol, atol)
    expected, actual = (Run(side, fn, args, kwargs, gradients) for side in ("cpu", device))
    for run in (expected, actual):
        # What the function draws on CPU is then the same in both runs.
        with torch.random.fork_rng(devices=[], device_type="cpu"):
            if run.state():
                run.call()
            else:
                # With no tensor to follow, it would run on CPU twice.
                with run.device:
                    run.call()

    differences = Comparison(actual, expected, tolerance, strict).differences()
    inputs = [
        TensorInfo(name, tuple(x.shape), x.stride(), int(x.storage_offset()), x.dtype, str(device))
        for name, x in (named_tensors("args", args) | named_tensors("kwargs", kwargs)).items()
        if x.layout == torch.strided and not x.is_nested
    ]
    op = getattr(fn, "original_name", None) or getattr(fn, "__name__", type(fn).__name__)
    location = user_line() or UNKNOWN
    mismatches = [
        Mismatch(op=op, step=1, location=location, inputs=inputs, **vars(difference))
        for difference in differences
    ]
    return Report(str(device), checked=1, mismatches=mismatches)


def assert_matches_cpu(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Like `compare`, but raises a MismatchError, whose `report` it is, unless all is equal."""
    __tracebackhide__ = True
    report = compare(fn, *args, **kwargs)
    if not report.ok:
        raise MismatchError(report)
    return report
