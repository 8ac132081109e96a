"""The `out=` argument."""

from typing import Any, TypeAlias, cast

import numpy
import numpy.typing
import torch
from torch import Tensor

from torch_ext.numpy._operands import operand
from torch_ext.numpy._promotion import Casting, accumulator, check_cast, comparable

Destination: TypeAlias = Tensor | numpy.typing.NDArray[Any]
Out: TypeAlias = Destination | tuple[Destination | None] | None


def destination_of(out: Out) -> Destination | None:
    if isinstance(out, tuple):
        if len(out) != 1:
            raise ValueError(f"the `out` tuple must have one entry, not {len(out)}")
        out = out[0]
    if out is None or isinstance(out, Tensor | numpy.ndarray):
        return out
    raise TypeError(f"`out` must be a tensor or a NumPy array, not {type(out).__name__}")


def accumulator_for(dtype: torch.dtype, out: Out) -> torch.dtype:
    """What a sum or a product runs in. Integers round to a floating `out` only at the end."""
    destination = destination_of(out)
    if destination is None:
        return accumulator(dtype)
    return comparable(dtype, operand(destination).dtype)


def deliver(
    result: Tensor, out: Out, casting: Casting = "unsafe", mask: Tensor | None = None
) -> Tensor:
    """Returns the result, or `out` with the result in it. The copy joins the result's kernel."""
    destination = destination_of(out)
    if destination is None:
        return result if mask is None else torch.where(mask, result, result.new_zeros(()))
    present = operand(destination)
    if present.shape != result.shape:
        raise ValueError(f"`out` has shape {present.shape}, but the result {tuple(result.shape)}")
    check_cast("the result", result.dtype, present.dtype, casting)
    result = result.to(present.dtype)
    if mask is not None:
        result = torch.where(mask, result, present.on(result.device))
    if isinstance(destination, Tensor):
        return destination.copy_(result)
    destination[...] = result.numpy(force=True)
    return cast(Tensor, destination)
