"""The `out=` argument, and arrays that are updated in place."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import numpy
import numpy.typing
import torch
from torch import Tensor

from torch_ext.numpy._operands import operand, to_tensor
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


@contextlib.contextmanager
def updating(target: Destination, flat: bool = False) -> Iterator[Tensor]:
    """The target on the device, perhaps as a vector. If that took a copy, it is written back."""
    if not isinstance(target, Tensor | numpy.ndarray):
        raise TypeError(f"only a tensor or a NumPy array can be updated, not {type(target)}")
    x = to_tensor(target)
    yield (updated := x.reshape(-1) if flat else x)
    if x is not target or (flat and not x.is_contiguous()):
        deliver(updated.view(x.shape).clone(), target)


def apart_from(target: Tensor, x: Tensor) -> Tensor:
    """PyTorch refuses to update a tensor from a view of itself."""
    return x.clone() if x.untyped_storage() is target.untyped_storage() else x
