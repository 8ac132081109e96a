"""Other shapes and orders of axes. The results are views wherever NumPy's are."""

import math
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import torch
from numpy.exceptions import AxisError
from torch import Tensor

from torch_ext.numpy import _shapes
from torch_ext.numpy._operands import ArrayLike, each_on_device, operand, to_tensor
from torch_ext.numpy._shapes import (
    Axis,
    ShapeLike,
    as_shape,
    broadcast,
    integers,
    many_axes,
    one_axis,
    order_letter,
    reversed_axes,
    with_ndim,
)

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_shapes",
    "broadcast_to", "expand_dims", "isfortran", "matrix_transpose", "moveaxis", "ndim",
    "permute_dims", "ravel", "reshape", "rollaxis", "shape", "size", "squeeze", "swapaxes",
    "transpose",
]  # fmt: skip


def shape(a: ArrayLike) -> tuple[int, ...]:
    """The sizes of the axes."""
    return operand(a).shape


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return operand(a).ndim


def size(a: ArrayLike, axis: Axis = None) -> int:
    """The number of elements, in all or along some axes."""
    sizes = shape(a)
    return math.prod(sizes[index] for index in many_axes(axis, len(sizes)))


def isfortran(a: ArrayLike) -> bool:
    """Whether it is contiguous in column-major order, and not in row-major order."""
    x = to_tensor(a)
    return not x.is_contiguous() and reversed_axes(x).is_contiguous()


def _resolved(sizes: tuple[int, ...], count: int) -> tuple[int, ...]:
    """Works out the size that is given as negative."""
    known = [each for each in sizes if each >= 0]
    if len(known) < len(sizes) - 1:
        raise ValueError("can only specify one unknown dimension")
    rest = count // max(math.prod(known), 1)
    resolved = tuple(rest if each < 0 else each for each in sizes)
    if math.prod(resolved) != count or (0 in known and len(known) < len(sizes)):
        raise ValueError(f"cannot reshape array of size {count} into shape {sizes}")
    return resolved


def reshape(
    a: ArrayLike, /, shape: ShapeLike, order: str | None = "C", *, copy: bool | None = None
) -> Tensor:
    """The same elements in another shape, of which one size may be -1."""
    x, letter = to_tensor(a), order_letter(order, "CFA")
    sizes = _resolved(integers(shape), x.numel())
    if letter == "F" or (letter == "A" and isfortran(x)):
        return reversed_axes(reshape(reversed_axes(x), sizes[::-1], copy=copy))
    if copy is None:
        return x.reshape(sizes)
    if copy:
        return x.clone(memory_format=torch.contiguous_format).view(sizes)
    try:
        return x.view(sizes)
    except RuntimeError:
        raise ValueError("Unable to avoid creating a copy while reshaping.") from None


def ravel(a: ArrayLike, order: str | None = "C") -> Tensor:
    """All elements in one contiguous vector."""
    x, letter = to_tensor(a), order_letter(order, "CFAK")
    if letter == "K":
        x, letter = x.permute(sorted(range(x.ndim), key=lambda axis: -x.stride()[axis])), "C"
    return reshape(x, -1, letter).contiguous()


def transpose(a: ArrayLike, axes: Axis = None) -> Tensor:
    """Puts the axes in the given order, or else reverses them."""
    x = to_tensor(a)
    if axes is None:
        return reversed_axes(x)
    if len(integers(axes)) != x.ndim:
        raise ValueError(f"axes {axes} don't match an array of {x.ndim} dimensions")
    return x.permute(many_axes(axes, x.ndim))


permute_dims = transpose


def matrix_transpose(x: ArrayLike, /) -> Tensor:
    """Swaps the last two axes."""
    matrices = to_tensor(x)
    if matrices.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {matrices.ndim}")
    return matrices.mT


def swapaxes(a: ArrayLike, axis1: SupportsIndex, axis2: SupportsIndex) -> Tensor:
    """Swaps two axes."""
    x = to_tensor(a)
    return x.transpose(one_axis(axis1, x.ndim), one_axis(axis2, x.ndim))


def moveaxis(a: ArrayLike, source: ShapeLike, destination: ShapeLike) -> Tensor:
    """Moves some axes. The others keep their order."""
    x = to_tensor(a)
    old, new = many_axes(source, x.ndim), many_axes(destination, x.ndim)
    if len(old) != len(new):
        raise ValueError("`source` and `destination` must have the same number of elements")
    return x.movedim(old, new)


def rollaxis(a: ArrayLike, axis: SupportsIndex, start: SupportsIndex = 0) -> Tensor:
    """Moves an axis until it lies before `start`."""
    x, before = to_tensor(a), operator.index(start)
    moved = one_axis(axis, x.ndim)
    if not -x.ndim <= before <= x.ndim:
        raise AxisError(before, x.ndim + 1, "start")
    before += x.ndim * (before < 0)
    return x.movedim(moved, before - (moved < before))


def squeeze(a: ArrayLike, axis: Axis = None) -> Tensor:
    """Drops axes of size 1."""
    x = to_tensor(a)
    if axis is None or (x.ndim == 0 and axis in (0, -1)):
        return x.squeeze()
    axes = many_axes(axis, x.ndim)
    if any(x.shape[index] != 1 for index in axes):
        raise ValueError(f"cannot squeeze out axis {axis} of shape {tuple(x.shape)}: it is not 1")
    return x.squeeze(axes)


def expand_dims(a: ArrayLike, axis: ShapeLike = 0) -> Tensor:
    """Adds axes of size 1, at these places in the result."""
    x = to_tensor(a)
    for index in sorted(many_axes(axis, x.ndim + len(integers(axis)))):
        x = x.unsqueeze(index)
    return x


def _one_or_each(function: Callable[[Tensor], Tensor], arrays: tuple[ArrayLike, ...]) -> Any:
    results = tuple(function(to_tensor(array)) for array in arrays)
    return results[0] if len(results) == 1 else results


def atleast_1d(*arys: ArrayLike) -> Any:
    """Each argument with at least one axis."""
    return _one_or_each(lambda x: with_ndim(x, 1), arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    """Each argument with at least two axes."""
    return _one_or_each(lambda x: with_ndim(x, 2), arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    """Each argument with at least three axes."""
    return _one_or_each(torch.atleast_3d, arys)


def broadcast_shapes(*args: ShapeLike) -> tuple[int, ...]:
    """The shape that these broadcast to."""
    return broadcast(*map(as_shape, args))


def broadcast_to(array: ArrayLike, shape: ShapeLike, subok: bool = False) -> Tensor:
    """A view that repeats the elements."""
    return _shapes.broadcast_to(to_tensor(array), as_shape(shape))


def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Tensor, ...]:
    """Views of one shape."""
    tensors = each_on_device(*args)
    common = broadcast(*(x.shape for x in tensors))
    return tuple(x.expand(common) for x in tensors)
