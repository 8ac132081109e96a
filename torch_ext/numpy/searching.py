"""Finding places: in sorted sequences, between samples, and in flattened arrays."""

import math
from collections.abc import Sequence
from typing import Literal, overload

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
from torch_ext.numpy._promotion import (
    Kind,
    comparable,
    inexact,
    is_inexact,
    kind_of,
    promote,
    widened,
)
from torch_ext.numpy._search import positions, positions_among_numbers
from torch_ext.numpy._shapes import ShapeLike, as_shape, broadcast
from torch_ext.numpy.elementwise import remainder

__all__ = ["digitize", "interp", "ravel_multi_index", "searchsorted", "where"]


@overload
def where(condition: ArrayLike, /) -> tuple[Tensor, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Tensor: ...
def where(
    condition: ArrayLike, x: ArrayLike | None = None, y: ArrayLike | None = None, /
) -> Tensor | tuple[Tensor, ...]:
    """Chooses x where the condition holds and else y. Without them, the indices where it holds."""
    test = operand(condition)
    if x is None and y is None:
        if test.ndim == 0:
            raise ValueError("a single number has no indices")
        return to_tensor(test, torch.bool).nonzero(as_tuple=True)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    first, second = operand(x), operand(y)
    broadcast(test.shape, first.shape, second.shape)
    device, dtype = device_of(test, first, second), result_dtype(first, second)
    return torch.where(
        test.on(device, torch.bool), first.on(device, dtype), second.on(device, dtype)
    )


def _vector(name: str, value: ArrayLike) -> Operand:
    source = operand(value)
    if source.ndim != 1:
        raise ValueError(f"{name} must be 1-d, but has shape {source.shape}")
    return source


def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: Literal["left", "right"] = "left",
    sorter: ArrayLike | None = None,
) -> Tensor:
    """Where each value of v would go to keep `a` sorted."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    source, sought = _vector("a", a), operand(v)
    sequence, values = together(source, sought, dtype=comparable(source.dtype, sought.dtype))
    if sorter is not None:
        order = operand(sorter)
        if order.ndim != 1 or (kind_of(order.dtype) != Kind.INTEGER and order.shape != (0,)):
            raise TypeError("sorter must be a 1-d array of integers")
        indices = order.unmoved(torch.int64)
        if order.shape != source.shape or ((indices < 0) | (indices >= len(sequence))).any():
            raise ValueError(f"sorter must hold {len(sequence)} indices into `a`")
        sequence = sequence[indices.to(sequence.device)]
    return positions(sequence, values, right=side == "right")


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Tensor:
    """The bin that each value falls in. The edges may rise or fall."""
    source, edges = operand(x), _vector("bins", bins)
    if source.dtype.is_complex or edges.dtype.is_complex:
        raise TypeError("digitize needs real numbers")
    rough = edges.unmoved(torch.float64)
    falls = bool((rough[1:] < rough[:-1]).any())
    if falls and (rough[1:] > rough[:-1]).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    sequence, values = together(edges, source, dtype=comparable(edges.dtype, source.dtype))
    if falls:
        return len(sequence) - positions(sequence.flip(0), values, right=not right)
    return positions(sequence, values, right=not right)


def _one_period(knots: Tensor, heights: Tensor, period: float) -> tuple[Tensor, Tensor]:
    """The samples in order from 0 to the period, and one more beyond each end."""
    knots, order = remainder(knots, period).sort(stable=True)
    heights = heights[order]
    return (
        torch.cat([knots[-1:] - period, knots, knots[:1] + period]),
        torch.cat([heights[-1:], heights, heights[:1]]),
    )


def _piecewise_linear(
    points: Tensor, knots: Tensor, heights: Tensor, left: Tensor, right: Tensor
) -> Tensor:
    """Everything is real, and heights are at least as precise as the result."""
    # The last knot begins a flat piece of its own, and pieces without width are never found.
    next_knots, ends = (torch.cat([x[1:], x[-1:]]) for x in (knots, heights))
    widths = next_knots.double() - knots.double()
    slopes = ((ends.double() - heights) / widths.masked_fill(widths == 0, 1)).to(heights.dtype)
    # An infinite knot or height makes NaN of a piece from its start, but perhaps not from its end.
    from_end = ends - torch.where(next_knots.isinf(), slopes.detach() * torch.inf, slopes)
    from_end = torch.where(heights == ends, heights, from_end)

    piece = (positions_among_numbers(knots, points, right=True) - 1).clamp(min=0)
    start, height = knots.take(piece), heights.take(piece)
    line = slopes.take(piece) * (points - start).to(heights.dtype) + height
    rescued = torch.where(points == start, height, from_end.take(piece))
    # One knot has no piece in which NaN could spread.
    is_sound = ~line.isnan() | (points.isnan() & (len(knots) > 1))
    result = torch.where(is_sound, line, rescued)
    return torch.where(points < knots[0], left, torch.where(points > knots[-1], right, result))


def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: float | None = None,
) -> Tensor:
    """Linear interpolation between the samples (xp, fp), for rising xp."""
    at, known, values = operand(x), _vector("xp", xp), _vector("fp", fp)
    if period == 0:
        raise ValueError("period must be a non-zero value")
    if known.shape != values.shape:
        raise ValueError(f"xp has {known.shape[0]} elements, but fp {values.shape[0]}")
    if at.dtype.is_complex or known.dtype.is_complex:
        raise TypeError("x and xp must be real")
    dtype = widened(inexact(promote(at.dtype, known.dtype, values.dtype)))
    device = device_of(at, known, values)
    if known.shape == (0,):
        raise ValueError("array of sample points is empty")
    axis_dtype = widened(comparable(at.dtype, known.dtype))
    if period is not None or not is_inexact(axis_dtype) or dtype.to_real() == torch.float64:
        axis_dtype = torch.float64
    points, knots = at.on(device, axis_dtype), known.on(device, axis_dtype)
    heights = values.on(device, dtype)
    if period is not None:
        points = remainder(points, abs(period))
        knots, heights = _one_period(knots, heights, abs(period))
        left = right = None
    before = heights[0] if left is None else operand(left).on(device, dtype)
    after = heights[-1] if right is None else operand(right).on(device, dtype)
    if before.ndim or after.ndim:
        raise TypeError("left and right must be single numbers")
    real = _piecewise_linear(points, knots, heights.real, before.real, after.real)
    if not dtype.is_complex:
        return real
    imaginary = _piecewise_linear(points, knots, heights.imag, before.imag, after.imag)
    return torch.complex(real, imaginary)


def _within(index: Operand, size: int, mode: str, device: torch.device) -> Tensor:
    if is_inexact(index.dtype):
        raise TypeError(f"only integer indices are permitted, not {index.dtype}")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise":
        given = index.unmoved(torch.int64)
        if ((given < 0) | (given >= size)).any():
            raise ValueError(f"invalid entry in coordinates array, for an axis of size {size}")
        return given.to(device)
    values = index.on(device, torch.int64)
    return values % max(size, 1) if mode == "wrap" else values.clamp(0, size - 1)


def ravel_multi_index(
    multi_index: Sequence[ArrayLike] | Tensor,
    dims: ShapeLike,
    mode: str | Sequence[str] = "raise",
    order: Literal["C", "F"] = "C",
) -> Tensor:
    """Turns one index for each axis into indices into the flattened array."""
    sizes, indices = as_shape(dims), [operand(index) for index in multi_index]
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if len(indices) != len(sizes) or len(modes) != len(sizes):
        raise ValueError(f"multi_index and mode need one entry for each of the dims {sizes}")
    if order.upper() not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    if math.prod(sizes) >= 2**63:
        raise ValueError(f"an array of dims {sizes} is larger than the maximum possible size")
    shape = broadcast(*(index.shape for index in indices))
    if 0 in sizes and 0 not in shape:
        raise ValueError(f"an array of dims {sizes} is empty, and has no index")
    device = device_of(*indices)
    axes = list(zip(indices, sizes, modes, strict=True))
    flat = torch.zeros(shape, dtype=torch.int64, device=device)
    for index, size, axis_mode in axes if order.upper() == "C" else reversed(axes):
        flat = flat * size + _within(index, size, axis_mode, device)
    return flat
