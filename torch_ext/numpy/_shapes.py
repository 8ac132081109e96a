"""Axes, shapes and memory orders, with NumPy's errors."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy
from numpy.exceptions import AxisError
from torch import Tensor

Axis: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | None
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Axes: TypeAlias = tuple[int, ...]


def integers(value: Any) -> tuple[int, ...]:
    """One integer, or a sequence of them."""
    is_sequence = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return tuple(map(operator.index, value if is_sequence else [value]))


def as_shape(shape: ShapeLike) -> tuple[int, ...]:
    sizes = integers(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"negative dimensions are not allowed, but the shape is {sizes}")
    return sizes


def one_axis(axis: SupportsIndex, ndim: int) -> int:
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise AxisError(index, ndim)
    return index % ndim


def many_axes(axis: Axis, ndim: int) -> Axes:
    """None means all."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple(one_axis(index, ndim) for index in integers(axis))
    if len(set(axes)) < len(axes):
        raise ValueError(f"repeated axis in {axis}")
    return axes


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    distinct = set(shapes) - {()}
    if len(distinct) <= 1:
        return next(iter(distinct), ())
    try:
        return numpy.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(str(tuple(shape)) for shape in shapes)
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def broadcast_to(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    if broadcast(x.shape, shape) != shape:
        raise ValueError(f"could not broadcast shape {tuple(x.shape)} to {tuple(shape)}")
    return x.expand(shape)


def cut(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    """`x[start:stop]` along an axis."""
    return x[(*[slice(None)] * axis, slice(start, stop))]


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """Lays a vector along an axis, so that it broadcasts over the others."""
    return vector.reshape([len(vector) if index == axis else 1 for index in range(ndim)])


def with_ndim(x: Tensor, ndim: int) -> Tensor:
    """Adds leading axes until there are that many."""
    return x if x.ndim >= ndim else x[(None,) * (ndim - x.ndim)]


def in_order(x: Tensor, order: str | None) -> Tensor:
    """Copies only if the tensor is not laid out so already."""
    letter = "K" if order is None else order.upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    if letter in "AK":
        return x
    if letter == "C":
        return x.contiguous()
    backwards = tuple(reversed(range(x.ndim)))
    transposed = x.permute(backwards)
    return x if transposed.is_contiguous() else transposed.contiguous().permute(backwards)
