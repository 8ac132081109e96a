"""Printing, and floating-point errors, which the device never reports."""

import numpy
import torch
from numpy import geterr

__all__ = ["errstate", "geterr", "set_printoptions", "seterr"]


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
    """Sets how all tensors print."""
    torch.set_printoptions(
        precision, threshold, edgeitems, linewidth, sci_mode=False if suppress else None
    )
