"""Counting values into bins."""

import math
import operator
from collections.abc import Sequence, Sized
from typing import Any, SupportsIndex, TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy import _bin_widths
from torch_ext.numpy._operands import ArrayLike, Operand, device_of, operand, to_tensor
from torch_ext.numpy._promotion import comparable, inexact, is_inexact, promote, widened
from torch_ext.numpy._search import positions_among_numbers
from torch_ext.numpy._shapes import along, with_ndim

__all__ = ["bincount", "histogram", "histogram2d", "histogram_bin_edges", "histogramdd"]

Range: TypeAlias = Sequence[float] | Tensor | None

_SHORTEST_STRETCH = 4096
_LARGEST_INDEX = 2**63 - 1


def _tally(slots: Tensor, size: int, weights: Tensor | None) -> Tensor:
    """Adds up in int64 or in double precision. Unlike torch.bincount, reads nothing back."""
    if weights is None:
        weights = slots.new_ones(()).expand(slots.shape)
    elif is_inexact(weights.dtype):
        weights = weights.to(promote(weights.dtype, torch.float64))
    else:
        weights = weights.long()
    # Stretches of a long input fill rows of their own, and so run side by side.
    rows = max(len(slots) // max(16 * size, _SHORTEST_STRETCH), 1)
    whole = len(slots) - len(slots) % rows
    totals = weights.new_zeros(rows, size)
    totals.scatter_add_(1, *(x[:whole].reshape(rows, whole // rows) for x in (slots, weights)))
    return totals.sum(0).index_add(0, slots[whole:], weights[whole:])


def bincount(
    x: ArrayLike, /, weights: ArrayLike | None = None, minlength: SupportsIndex = 0
) -> Tensor:
    """How often each whole number from 0 up occurs, or the sum of its weights."""
    source, size = operand(x), operator.index(minlength)
    if source.ndim != 1:
        raise ValueError(f"x must be 1-d, but has shape {source.shape}")
    if is_inexact(source.dtype) and not (isinstance(x, list | tuple) and not x):
        raise TypeError(f"bincount needs integers, not {source.dtype}")
    if size < 0:
        raise ValueError("minlength must not be negative")
    slots = source.unmoved(torch.int64)
    if len(slots) > 0:
        # One pass finds the highest value, or else a negative one.
        highest = int(slots.masked_fill(slots < 0, _LARGEST_INDEX).max())
        if highest == _LARGEST_INDEX:
            raise ValueError("x must have no negative elements")
        size = max(size, highest + 1)
    if weights is None:
        return _tally(to_tensor(slots), size, None)
    given = operand(weights)
    if given.shape != source.shape:
        raise ValueError(f"weights have shape {given.shape}, but x {source.shape}")
    if given.dtype.is_complex:
        raise TypeError("bincount needs real weights")
    device = device_of(source, given)
    sums = _tally(slots.to(device), size, given.on(device, torch.float64))
    return sums.float() if given.dtype == torch.float32 else sums


def _device_among(*values: object) -> torch.device:
    return device_of(*(operand(value) for value in values if isinstance(value, Tensor)))


def _data(source: Operand, device: torch.device) -> Tensor:
    """Python's floats keep their digits, so that each lands in the bin where NumPy puts it."""
    if source.dtype.is_complex:
        raise TypeError("histograms need real numbers")
    return source.on(device, torch.uint8 if source.dtype == torch.bool else source.held_dtype)


def _weights(weights: ArrayLike, device: torch.device) -> Tensor:
    """Python's floats keep their digits, since the counts may be float64."""
    source = operand(weights)
    return source.on(device, source.held_dtype)


def _limits(x: Tensor, given: Range) -> tuple[float, float]:
    if given is not None:
        low, high = map(float, given)
        if low > high:
            raise ValueError("max must be larger than min in range parameter")
    else:
        low, high = torch.stack(x.detach().aminmax()).tolist() if len(x) else (0, 1)
    if not (math.isfinite(low) and math.isfinite(high)):
        origin = "autodetected" if given is None else "supplied"
        raise ValueError(f"{origin} range of [{low}, {high}] is not finite")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _even_edges(x: Tensor, count: int, given: Range) -> Tensor:
    """On the CPU, like all that follows from numbers alone, and rounded step by step as NumPy's."""
    if count < 1:
        raise ValueError(f"the number of bins must be positive, not {count}")
    dtype = x.dtype if x.is_floating_point() and given is None and len(x) else torch.float64
    low, high = torch.tensor(_limits(x, given), dtype=dtype, device="cpu")
    edges: Tensor = torch.arange(count + 1, device="cpu").to(dtype) * ((high - low) / count) + low
    edges[-1] = high
    return edges


def _given_edges(bins: Operand, x: Tensor) -> Tensor:
    if bins.ndim != 1 or bins.shape == (0,):
        raise ValueError(f"bins must be a number or 1-d edges, but have shape {bins.shape}")
    # Python's floats take on the precision of the data.
    dtype = promote(bins.dtype, torch.float64 if not x.is_floating_point() else x.dtype)
    edges = bins.unmoved(dtype if is_inexact(bins.dtype) else bins.dtype)
    ordered = edges.double() if edges.dtype != torch.int64 else edges
    if (ordered[:-1] > ordered[1:]).any():
        raise ValueError("bins must increase monotonically")
    return edges


def _shown_dtype(bins: Operand, data: Operand) -> torch.dtype:
    return promote(bins.dtype, data.dtype) if is_inexact(bins.dtype) else bins.dtype


def _slots(x: Tensor, edges: Tensor) -> Tensor:
    """0 is below the first bin, and len(edges) above the last one, which is closed."""
    dtype = comparable(x.dtype, edges.dtype)
    x, edges = x.to(dtype), edges.to(x.device, dtype)
    return positions_among_numbers(edges, x, right=True) - (x == edges[-1]).long()


def _even_slots(x: Tensor, edges: Tensor) -> Tensor:
    """`_slots` without a search: arithmetic finds the bin or a neighbour, and the edges decide."""
    count, low, high = len(edges) - 1, float(edges[0]), float(edges[-1])
    x, edges = x.detach().to(edges.dtype), edges.to(x.device)
    guess = ((x.double() - low) / (high - low) * count).nan_to_num(0).clamp(0, count - 1).long()
    passed = (x >= edges.take(guess)).byte() + (x >= edges[1:].take(guess)) - (x == high).byte()
    return guess + passed


def _counts(x: Tensor, edges: Tensor, weights: Tensor | None, are_even: bool) -> Tensor:
    slots = _even_slots(x, edges) if are_even else _slots(x, edges)
    return _tally(slots, len(edges) + 1, weights)[1:-1]


def _edges_like_data(x: Tensor, count: int, given: Range) -> Tensor:
    edges = _even_edges(x, count, given).to(x.dtype if x.is_floating_point() else torch.float64)
    if (edges[:-1] >= edges[1:]).any():
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _estimated_count(x: Tensor, rule: str, given: Range) -> int:
    low, high = _limits(x, given)
    inside = x.detach() if given is None else x.detach()[(x.double() >= low) & (x.double() <= high)]
    if len(inside) == 0:
        return 1
    if rule == "stone":
        width = _bin_widths.stone(
            inside.double(), lambda count: histogram(inside, count, (low, high))[0]
        )
    else:
        width = _bin_widths.RULES[rule](inside.double())
    if width == 0:
        return 1
    return math.ceil((high - low) / (width if x.is_floating_point() else max(width, 1)))


def _prepare(
    a: ArrayLike, bins: ArrayLike, given: Range, weights: ArrayLike | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The flat data, the edges to count with, and the edges to return."""
    source = operand(a)
    if weights is not None and operand(weights).shape != source.shape:
        raise ValueError("weights should have the same shape as a")
    x = _data(source, _device_among(a, bins, weights)).reshape(-1)
    if isinstance(bins, str):
        rules = [*_bin_widths.RULES, "stone"]
        if bins not in rules:
            raise ValueError(f"{bins!r} is not a valid estimator for bins: {', '.join(rules)}")
        if weights is not None:
            raise TypeError("the number of bins cannot be estimated for weighted data")
        bins = _estimated_count(x, bins, given)
    if (choice := operand(bins)).ndim > 0:
        return x, _given_edges(choice, x), choice.on(x.device, _shown_dtype(choice, source))
    edges = _edges_like_data(x, _bin_count(bins), given)
    return x, edges, edges.to(x.device, inexact(source.dtype))


def _bin_count(bins: Any) -> int:
    try:
        return operator.index(bins)
    except TypeError:
        raise TypeError(f"the number of bins must be an integer, not {bins!r}") from None


def histogram_bin_edges(
    a: ArrayLike, bins: ArrayLike = 10, range: Range = None, weights: ArrayLike | None = None
) -> Tensor:
    """The edges that `histogram` would use."""
    return _prepare(a, bins, range, weights)[2]


def _widths(edges: Tensor, device: torch.device) -> Tensor:
    return edges.to(device, torch.float64).diff()


def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: Range = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor]:
    """The counts and the edges. `bins` is a number, the edges, or the name of a rule."""
    x, edges, shown_edges = _prepare(a, bins, range, weights)
    factors = None if weights is None else _weights(weights, x.device).reshape(-1)
    counts = _counts(x, edges, factors, are_even=isinstance(bins, str) or operand(bins).ndim == 0)
    dtype = torch.int64 if weights is None else operand(weights).dtype
    if not density:
        return counts.to(dtype), shown_edges
    result = counts / _widths(edges, x.device) / counts.sum()
    return result.to(widened(inexact(promote(dtype, shown_edges.dtype)))), shown_edges


def _columns(sample: ArrayLike) -> list[Operand]:
    """An array has a row for each point, but a list an entry for each coordinate."""
    if isinstance(sample, list | tuple) and sample and operand(sample[0]).ndim == 1:
        columns = [operand(column) for column in sample]
        if len({column.shape for column in columns}) > 1:
            raise ValueError(f"the coordinates differ in shape: {[c.shape for c in columns]}")
        return columns
    source = operand(sample)
    if source.ndim > 2:
        raise ValueError(f"sample must have at most 2 dimensions, but has shape {source.shape}")
    table = _data(source, device_of(source))
    rows = table.T if table.ndim == 2 else with_ndim(table, 2)
    return [Operand(row, source.dtype, source.tier) for row in rows]


def _has_entries(bins: Any) -> bool:
    return isinstance(bins, Sized) and getattr(bins, "ndim", 1) > 0


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """The counts in a grid, and each axis's edges. `bins` is a number, or one entry an axis."""
    columns = _columns(sample)
    choices = bins if _has_entries(bins) else [bins] * len(columns)
    ranges = [None] * len(columns) if range is None else range
    if not len(choices) == len(ranges) == len(columns) > 0:
        raise ValueError(f"bins and range need an entry for each of the {len(columns)} dimensions")
    device = _device_among(*(column.value for column in columns), *choices, weights)
    dtype = inexact(promote(*(column.dtype for column in columns)))
    factors = None if weights is None else _weights(weights, device)
    if factors is not None and factors.shape != columns[0].shape:
        raise ValueError(
            f"weights have shape {tuple(factors.shape)}, for {columns[0].shape} points"
        )

    slots = torch.zeros(columns[0].shape, dtype=torch.int64, device=device)
    all_edges, shown_edges = [], []
    for column, choice, given in zip(columns, choices, ranges, strict=True):
        x = _data(column, device)
        if operand(choice).ndim == 0:
            edges = _even_edges(x, _bin_count(choice), given)
            shown_edges.append(edges.to(device, dtype))
        else:
            edges = _given_edges(operand(choice), x)
            shown_edges.append(operand(choice).on(device, _shown_dtype(operand(choice), column)))
        slots = slots * (len(edges) + 1) + _slots(x, edges)
        all_edges.append(edges)

    grid = [len(edges) + 1 for edges in all_edges]
    counts = _tally(slots, math.prod(grid), factors).view(grid)[(slice(1, -1),) * len(grid)]
    if density:
        counts = counts.double() / counts.sum()
        for axis, edges in enumerate(all_edges):
            counts = counts / along(_widths(edges, device), axis, len(grid))
    dtype = dtype if weights is None else promote(dtype, operand(weights).dtype)
    return counts.to(widened(dtype)).contiguous(), shown_edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Sequence[Range] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The counts in a grid, and the edges along x and y. One `bins` may serve both."""
    if operand(x).ndim != 1:
        raise ValueError(f"x must be 1-d, but has shape {operand(x).shape}")
    if _has_entries(bins) and len(bins) > 2:
        bins = [bins, bins]
    counts, (x_edges, y_edges) = histogramdd([x, y], bins, range, density, weights)
    return counts, x_edges, y_edges
