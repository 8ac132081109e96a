"""Copies whose elements are reversed, shifted, repeated, added or left out."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy
import numpy.typing
import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._promotion import is_inexact
from torch_ext.numpy._shapes import (
    Axis,
    ShapeLike,
    as_shape,
    assignable,
    cut,
    integers,
    many_axes,
    one_axis,
    picked,
    with_axis,
    with_ndim,
)
from torch_ext.numpy.creation import asarray, asnumpy

__all__ = [
    "delete", "flip", "fliplr", "flipud", "insert", "repeat", "resize", "roll", "rot90", "tile",
    "trim_zeros",
]  # fmt: skip

# Up to so many places, copying the stretches between them beats indexing each element.
_FEW_PLACES = 32


def flip(m: ArrayLike, axis: Axis = None) -> Tensor:
    """Reverses along the axes. This is a copy, which fuses with what reads it."""
    x = to_tensor(m)
    return x.flip(many_axes(axis, x.ndim))


def flipud(m: ArrayLike) -> Tensor:
    """Reverses the first axis."""
    return flip(m, 0)


def fliplr(m: ArrayLike) -> Tensor:
    """Reverses the second axis."""
    return flip(m, 1)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[SupportsIndex] = (0, 1)) -> Tensor:
    """Turns k times, from the first of the axes towards the second."""
    x = to_tensor(m)
    if len(axes) != 2:
        raise ValueError("len(axes) must be 2.")
    return x.rot90(int(k % 4), many_axes(axes, x.ndim))


def roll(a: ArrayLike, shift: ShapeLike, axis: Axis = None) -> Tensor:
    """Shifts along the axes, or as if flattened. What leaves one end enters at the other."""
    x = to_tensor(a)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    axes = [one_axis(index, x.ndim) for index in integers(axis)]
    totals: dict[int, int] = {}
    for step, index in zip(*numpy.broadcast_arrays(integers(shift), axes), strict=True):
        totals[int(index)] = totals.get(int(index), 0) + int(step)
    return x.roll(list(totals.values()), list(totals)) if totals else x.clone()


def tile(A: ArrayLike, reps: ShapeLike) -> Tensor:
    """Repeats the whole array, so many times along each axis."""
    counts = as_shape(reps)
    x = with_ndim(to_tensor(A), len(counts))
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, x.shape, strict=True))
    copies = x[(None, slice(None)) * x.ndim].expand(list(itertools.chain(*pairs)))
    return copies.clone(memory_format=torch.contiguous_format).view(list(map(math.prod, pairs)))


def repeat(a: ArrayLike, repeats: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """Repeats each element, or each slice along an axis."""
    x, index = with_axis(to_tensor(a), axis)
    given = operand(repeats)
    if is_inexact(given.dtype) and isinstance(repeats, Tensor | numpy.ndarray):
        raise TypeError(f"repeats must be integers, not {given.dtype}")
    counts = given.unmoved(torch.int64)
    if counts.shape not in ((), (1,), (x.shape[index],)):
        raise ValueError(f"repeats of shape {given.shape} do not fit an axis of {x.shape[index]}")
    if (counts < 0).any():
        raise ValueError("repeats may not contain negative values.")
    if counts.numel() == 1:
        return x.repeat_interleave(int(counts), index)
    return x.repeat_interleave(counts.to(x.device), index, output_size=int(counts.sum()))


def resize(a: ArrayLike, new_shape: ShapeLike) -> Tensor:
    """Fills a shape with the flattened array, over and over."""
    x, sizes = to_tensor(a).reshape(-1), as_shape(new_shape)
    if len(x) == 0:
        return x.new_zeros(sizes)
    count = math.prod(sizes)
    return tile(x[:count], -(-count // len(x)))[:count].view(sizes)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: Axis = None) -> Tensor:
    """A view without the zeros at the front, the back or both."""
    x, ends = to_tensor(filt), trim.lower()
    if ends not in ("fb", "bf", "f", "b"):
        raise ValueError(f"unexpected character(s) in `trim`: {trim!r}")
    places = x.nonzero()
    for index in many_axes(axis, x.ndim):
        if len(places) == 0:
            x = cut(x, index, 0, 0)
        else:
            first, last = map(int, places[:, index].aminmax())
            x = cut(x, index, first if "f" in ends else None, last + 1 if "b" in ends else None)
    return x


def _places(obj: slice | ArrayLike, length: int, last: int) -> numpy.typing.NDArray[Any]:
    """On the host, and counted from the front."""
    if isinstance(obj, slice):
        return numpy.arange(*obj.indices(length))
    places = asnumpy(obj)
    if places.dtype == bool:
        if places.ndim != 1:
            raise ValueError("a mask of places must be one dimensional")
        return numpy.flatnonzero(places)
    if places.size and places.dtype.kind not in "iu":
        raise IndexError(f"places must be integers or booleans, not {places.dtype}")
    places = places.astype(numpy.int64)
    if (outside := places[(places < -length) | (places > last)]).size:
        raise IndexError(f"index {outside[0]} is out of bounds for an axis with size {length}")
    return numpy.where(places < 0, places + length, places)


def delete(arr: ArrayLike, obj: slice | ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """A copy without the slices at some indices, or where a mask holds."""
    x, index = with_axis(to_tensor(arr), axis, lifts=False)
    length = x.shape[index]
    if isinstance(obj, slice):
        span = range(*obj.indices(length))
        span = span if span.step > 0 else span[::-1]
        if span.step == 1 and span:
            return torch.cat([cut(x, index, 0, span.start), cut(x, index, span.stop, None)], index)
    elif (given := operand(obj)).dtype == torch.bool:
        if given.shape != (length,):
            raise ValueError(f"a mask of shape {given.shape} does not fit an axis of {length}")
        return picked(x, index, ~given.on(x.device))
    places = _places(obj, length, length - 1).reshape(-1)
    if len(places) <= _FEW_PLACES:
        gaps = itertools.pairwise([-1, *sorted(set(places.tolist())), length])
        return torch.cat([cut(x, index, start + 1, stop) for start, stop in gaps], index)
    stays = x.new_ones(length, dtype=torch.bool)
    stays.index_fill_(0, operand(places).on(x.device), False)
    return picked(x, index, stays)


def insert(
    arr: ArrayLike, obj: slice | ArrayLike, values: ArrayLike, axis: SupportsIndex | None = None
) -> Tensor:
    """A copy with values before the given indices."""
    x, index = with_axis(to_tensor(arr), axis, lifts=False)
    length = x.shape[index]
    places, new = _places(obj, length, length), asarray(values, x.dtype, device=x.device)
    if places.ndim > 1:
        raise ValueError("the indices to insert at must be one dimensional, or one number")

    def with_length(count: int) -> tuple[int, ...]:
        return (*x.shape[:index], count, *x.shape[index + 1 :])

    if places.size == 1:
        new = with_ndim(new, x.ndim)
        new = new if places.ndim else new.movedim(0, index)
        new, place = assignable(new, with_length(new.shape[index])), places.item()
        return torch.cat([cut(x, index, 0, place), new, cut(x, index, place, None)], index)
    new, order = assignable(new, with_length(len(places))), places.argsort(kind="stable")
    if len(places) <= _FEW_PLACES:
        first, *stretches = x.tensor_split(places[order].tolist(), index)
        slices = [new.narrow(index, each, 1) for each in order.tolist()]
        return torch.cat([first, *itertools.chain(*zip(slices, stretches, strict=True))], index)
    places[order] += numpy.arange(len(places))
    result = x.new_empty(with_length(length + len(places)))
    targets = operand(places).on(x.device)
    is_old = x.new_ones(result.shape[index], dtype=torch.bool).index_fill_(0, targets, False)
    return result.index_copy_(index, targets, new).index_copy_(index, is_old.nonzero()[:, 0], x)
