"""What follows from neighbouring samples: differences, slopes, areas and unwrapped phases."""

import math
import operator
from typing import SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._operands import (
    ArrayLike,
    Operand,
    device_of,
    operand,
    result_dtype,
    to_tensor,
    together,
)
from torch_ext.numpy._promotion import check_cast, inexact, is_inexact, precise, promote
from torch_ext.numpy._shapes import Axis, along, cut, many_axes, one_axis
from torch_ext.numpy.dtypes import result_type
from torch_ext.numpy.elementwise import absolute, add, divide, multiply, remainder, subtract
from torch_ext.numpy.logic import equal, greater, less, not_equal
from torch_ext.numpy.reductions import sum
from torch_ext.numpy.scans import cumsum

__all__ = ["diff", "ediff1d", "gradient", "trapezoid", "trapz", "unwrap"]


def _joined(parts: list[Tensor], main_shape: tuple[int, ...], axis: int) -> Tensor:
    """Concatenates. A single number stands for one slice."""
    one_slice = (*main_shape[:axis], 1, *main_shape[axis + 1 :])
    parts = [part if part.ndim else part.expand(one_slice) for part in parts]
    for part in parts:
        if (
            part.ndim != len(one_slice)
            or (*part.shape[:axis], 1, *part.shape[axis + 1 :]) != one_slice
        ):
            raise ValueError(f"cannot join {tuple(part.shape)} to {main_shape} along axis {axis}")
    return torch.cat(parts, axis) if len(parts) > 1 else parts[0]


def diff(
    a: ArrayLike,
    n: int = 1,
    axis: SupportsIndex = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Tensor:
    """The n-th differences along an axis."""
    source = operand(a)
    if n == 0:
        return to_tensor(source)
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if source.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    index = one_axis(axis, source.ndim)
    parts = together(*(part for part in (prepend, source, append) if part is not None))
    x = _joined(parts, source.shape, index)
    difference = not_equal if x.dtype == torch.bool else subtract
    for _ in range(n):
        x = difference(cut(x, index, 1, None), cut(x, index, None, -1))
    return x


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Tensor:
    """The differences of the flattened array, with values to put around them."""
    x = to_tensor(ary).reshape(-1)

    def edge(name: str, values: ArrayLike | None) -> list[Tensor]:
        if values is None:
            return []
        source = operand(values)
        check_cast(f"`{name}`", source.dtype, x.dtype, "same_kind")
        return [source.on(x.device, x.dtype).reshape(-1)]

    parts = [*edge("to_begin", to_begin), subtract(x[1:], x[:-1]), *edge("to_end", to_end)]
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _slope_of_parabola(y: Tensor, axis: int, left: Tensor, right: Tensor, at: int) -> Tensor:
    """For each three neighbours, `left` and `right` apart, the slope at the one numbered `at`."""
    # From the point of interest to each of the three.
    here = torch.zeros_like(left)
    to = [(here, left, left + right), (-left, here, right), (-left - right, -right, here)][at]
    first = -(to[1] + to[2]) / (left * (left + right))
    second = (to[0] + to[2]) / (left * right)
    third = -(to[0] + to[1]) / (right * (left + right))
    middle = cut(y, axis, 1, -1)
    if at == 1:
        # With even steps the middle has no part, even if it is NaN.
        middle = middle.masked_fill((left == right).all(), 0)
    return first * cut(y, axis, None, -2) + second * middle + third * cut(y, axis, 2, None)


def _derivative(y: Tensor, axis: int, spacing: Operand, edge_order: int) -> Tensor:
    length = y.shape[axis]
    if spacing.shape not in ((), (length,)):
        raise ValueError(f"spacing has shape {spacing.shape}, for an axis of length {length}")
    if length < edge_order + 1:
        raise ValueError(f"a gradient needs {edge_order + 1} elements along axis {axis}")
    if spacing.ndim == 0:
        step = spacing.on(y.device, y.dtype.to_real())
        interior = (cut(y, axis, 2, None) - cut(y, axis, None, -2)) / (2 * step)
        steps = along(step.expand(length - 1), axis, y.ndim)
    else:
        positions = spacing.on(y.device, torch.float64)
        steps = along((positions[1:] - positions[:-1]).to(y.dtype.to_real()), axis, y.ndim)
        left, right = cut(steps, axis, None, -1), cut(steps, axis, 1, None)
        interior = _slope_of_parabola(y, axis, left, right, at=1)

    def edge(start: int, at: int) -> Tensor:
        values, gaps = y.narrow(axis, start, edge_order + 1), steps.narrow(axis, start, edge_order)
        if edge_order == 1:
            return values.diff(dim=axis) / gaps
        return _slope_of_parabola(values, axis, cut(gaps, axis, 0, 1), cut(gaps, axis, 1, 2), at)

    return torch.cat([edge(0, at=0), interior, edge(length - edge_order - 1, at=2)], axis)


def gradient(
    f: ArrayLike, *varargs: ArrayLike, axis: Axis = None, edge_order: int = 1
) -> Tensor | tuple[Tensor, ...]:
    """Central differences along each axis. `varargs` are steps or coordinates."""
    source, spacings = operand(f), [operand(spacing) for spacing in varargs or [1.0]]
    axes = many_axes(axis, source.ndim)
    if len(spacings) == 1 and spacings[0].ndim == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient got {len(spacings)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order must be 1 or 2, not {edge_order}")
    y = source.on(device_of(source, *spacings), precise(source.dtype))
    results = tuple(
        _derivative(y, index, spacing, operator.index(edge_order)).to(inexact(source.dtype))
        for index, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: SupportsIndex = -1
) -> Tensor:
    """Integrates by the trapezoidal rule."""
    source, given = operand(y), operand(dx if x is None else x)
    index = one_axis(axis, source.ndim)
    dtype = result_dtype(source, given) if is_inexact(source.dtype) else source.dtype
    heights = source.on(device_of(source, given), dtype)
    widths = dx
    if x is not None:
        # Python's floats would lose their last digits, and with them their differences.
        positions = given.on(heights.device, given.held_dtype)
        widths = diff(positions, axis=0 if given.ndim == 1 else axis)
        widths = widths.to(promote(given.dtype, source.dtype))
        widths = along(widths, index, source.ndim) if given.ndim == 1 else widths
    doubled = multiply(widths, add(cut(heights, index, 1, None), cut(heights, index, None, -1)))
    return sum(divide(doubled, 2), axis)


trapz = trapezoid


def unwrap(
    p: ArrayLike,
    discont: float | None = None,
    axis: SupportsIndex = -1,
    *,
    period: float = 2 * math.pi,
) -> Tensor:
    """Adds whole periods, so that no jump is larger than `discont` or half a period."""
    source = operand(p)
    dtype = result_type(p, period)
    x = to_tensor(source, source.held_dtype)
    jumps = diff(x, axis=axis)
    index = one_axis(axis, x.ndim)
    if is_inexact(dtype) and not is_inexact(x.dtype):
        jumps = jumps.double()
    half = period / 2 if is_inexact(dtype) else period // 2
    wrapped = subtract(remainder(add(jumps, half), period), half)
    if is_inexact(dtype) or period % 2 == 0:
        # A jump of just half a period keeps its direction.
        wrapped = torch.where(equal(wrapped, -half) & greater(jumps, 0), -wrapped, wrapped)
    is_small = less(absolute(jumps), period / 2 if discont is None else discont)
    corrections = subtract(wrapped, jumps).masked_fill(is_small, 0)
    shifted = add(cut(x, index, 1, None), cumsum(corrections, index))
    return torch.cat([cut(x, index, 0, 1).to(dtype), shifted.to(dtype)], index)
