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


def is_sequence(value: object) -> bool:
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def integers(value: Any) -> tuple[int, ...]:
    """One integer, or a sequence of them."""
    if type(value) is int:
        return (value,)
    value = value.tolist() if isinstance(value, Tensor) else value
    return tuple(map(operator.index, value if is_sequence(value) else [value]))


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


def assignable(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """As on the right of an assignment, where extra leading axes of size 1 do no harm."""
    while x.ndim > len(shape) and len(x) == 1:
        x = x[0]
    return broadcast_to(x, shape)


def with_axis(x: Tensor, axis: SupportsIndex | None, lifts: bool = True) -> tuple[Tensor, int]:
    """None means the flattened array. With `lifts`, a single number counts as a vector."""
    if axis is None:
        return x.reshape(-1), 0
    x = with_ndim(x, 1) if lifts else x
    return x, one_axis(axis, x.ndim)


def cut(x: Tensor, axis: int, start: int | None, stop: int | None) -> Tensor:
    """`x[start:stop]` along an axis."""
    return x[(*[slice(None)] * axis, slice(start, stop))]


def picked(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """`x[index]` along an axis."""
    key: list[slice | Tensor] = [*[slice(None)] * axis, index]
    return x[tuple(key)]


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """Lays a vector along an axis, so that it broadcasts over the others."""
    return vector.reshape([len(vector) if index == axis else 1 for index in range(ndim)])


def with_ndim(x: Tensor, ndim: int) -> Tensor:
    """Adds leading axes until there are that many."""
    return x if x.ndim >= ndim else x[(None,) * (ndim - x.ndim)]


def reversed_axes(x: Tensor) -> Tensor:
    return x.permute(tuple(reversed(range(x.ndim))))


def order_letter(order: str | None, letters: str) -> str:
    """None means the first."""
    letter = letters[0] if order is None else order.upper()
    if len(letter) != 1 or letter not in letters:
        raise ValueError(f"order must be one of {', '.join(map(repr, letters))}, not {order!r}")
    return letter


def in_order(x: Tensor, order: str | None) -> Tensor:
    """Copies only if the tensor is not laid out so already."""
    letter = order if order == "K" else order_letter(order, "KACF")
    if letter in "AK":
        return x
    if letter == "C":
        return x.contiguous()
    transposed = reversed_axes(x)
    return x if transposed.is_contiguous() else reversed_axes(transposed.contiguous())
