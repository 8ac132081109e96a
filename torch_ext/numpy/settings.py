"""Printing, and floating-point errors, which the device never reports."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy
import torch
from numpy import geterr
from torch import _tensor_str

__all__ = ["errstate", "geterr", "printoptions", "set_printoptions", "seterr"]


def _check_silent(actions: dict[str, str | None]) -> None:
    for error, action in actions.items():
        if action in ("raise", "call", "print", "log"):
            raise ValueError(
                f"{error}={action!r} cannot be kept: the device does not report floating-point "
                "errors. Test the result with isfinite instead."
            )


def errstate(**actions: str | None) -> numpy.errstate:
    """NumPy's own, but only for "ignore" and "warn". The device is silent under both."""
    _check_silent(actions)
    return numpy.errstate(**actions)  # type: ignore[arg-type]


def seterr(all: str | None = None, **actions: str | None) -> object:
    """As `errstate`, but lasting."""
    _check_silent({"all": all, **actions})
    return numpy.seterr(all, **actions)  # type: ignore[arg-type]


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    suppress: bool | None = None,
) -> None:
    """Sets how all tensors and NumPy arrays print."""
    numpy.set_printoptions(precision, threshold, edgeitems, linewidth, suppress)
    sci_mode = {None: _tensor_str.PRINT_OPTS.sci_mode, True: False, False: None}[suppress]
    torch.set_printoptions(precision, threshold, edgeitems, linewidth, sci_mode=sci_mode)


@contextlib.contextmanager
def printoptions(*args: Any, **kwargs: Any) -> Iterator[None]:
    """`set_printoptions`, until the block ends."""
    with numpy.printoptions(), _tensor_str.printoptions(**_tensor_str.get_printoptions()):
        set_printoptions(*args, **kwargs)
        yield
