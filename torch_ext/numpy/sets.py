"""Distinct values, and arrays as sets. The results are always sorted."""

import math
from typing import Any, NamedTuple, SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._complex_order import order_by
from torch_ext.numpy._operands import ArrayLike, operand, to_tensor, together
from torch_ext.numpy._promotion import Kind, comparable, is_inexact, kind_of
from torch_ext.numpy._shapes import one_axis
from torch_ext.numpy.sorting import sort

__all__ = [
    "intersect1d", "isin", "setdiff1d", "setxor1d", "union1d", "unique", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip

# Below this many elements, a sort costs less than reading their range back.
_WORTH_A_TABLE = 1 << 12


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _table_for(values: Tensor, work: int) -> tuple[int, int] | None:
    """The lowest value and the size of a table with an entry for each integer up to the highest.

    None if that would not pay for so many elements.
    """
    if kind_of(values.dtype) != Kind.INTEGER or values.dtype == torch.uint64:
        return None
    if work < _WORTH_A_TABLE or values.numel() == 0:
        return None
    low, high = torch.stack(values.aminmax()).tolist()
    return (low, high - low + 1) if high - low < work else None


def _counted(
    x: Tensor, low: int, size: int, with_index: bool, with_inverse: bool, with_counts: bool
) -> list[Tensor]:
    entries = x.reshape(-1).long() - low
    counts = entries.bincount(minlength=size)
    used = counts.nonzero()[:, 0]
    results = [(used + low).to(x.dtype)]
    if with_index:
        places = torch.arange(len(entries), device=x.device)
        firsts = counts.new_full((size,), len(entries)).scatter_reduce_(0, entries, places, "amin")
        results.append(firsts[used])
    if with_inverse:
        results.append(((counts > 0).cumsum(0) - 1)[entries].view(x.shape))
    return [*results, counts[used]] if with_counts else results


def _after_a_true(differs: Tensor, count: int) -> Tensor:
    """From whether each item differs from the one before it, to whether it begins a run."""
    return torch.cat([differs.new_ones(min(count, 1)), differs])


def _runs_of_elements(x: Tensor, equal_nan: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The sorted items, where each stood, and whether it is the first of its value."""
    items, order = (x[order := order_by([x], 0)], order) if x.is_complex() else x.sort(stable=True)
    differs = items[1:] != items[:-1]
    if equal_nan and is_inexact(x.dtype):
        differs &= ~items[:-1].isnan()
    return items, order, _after_a_true(differs, len(x))


def _runs_of_slices(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    rows = x.detach().reshape(len(x), math.prod(x.shape[1:]))
    rows = torch.view_as_real(rows.resolve_conj()).flatten(1) if x.is_complex() else rows
    groups = rows.new_zeros(len(x), dtype=torch.int64)
    if rows.numel():
        groups = rows.unique(dim=0, return_inverse=True)[1]
    groups, order = groups.sort(stable=True)
    return x[order], order, _after_a_true(groups[1:] != groups[:-1], len(x))


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: SupportsIndex | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along an axis.

    Also on request: where each first stands, the indices that rebuild the array, and the counts.
    """
    x = to_tensor(ar)
    index = 0 if axis is None else one_axis(axis, x.ndim)
    by_element = axis is None or x.ndim == 1
    if by_element and (table := _table_for(x, x.numel())):
        results = _counted(x, *table, return_index, return_inverse, return_counts)
        return tuple(results) if len(results) > 1 else results[0]
    if by_element:
        items, order, is_first = _runs_of_elements(x.reshape(-1), equal_nan)
    else:
        items, order, is_first = _runs_of_slices(x.movedim(index, 0))
    starts = is_first.nonzero()[:, 0]
    results = [items.index_select(0, starts).movedim(0, index)]
    if return_index:
        results.append(order.index_select(0, starts))
    if return_inverse:
        inverse = torch.empty_like(order).scatter_(0, order, is_first.cumsum(0) - 1)
        results.append(inverse.view(x.shape) if axis is None else inverse)
    if return_counts:
        results.append(starts.diff(append=starts.new_full((1,), len(items))))
    return tuple(results) if len(results) > 1 else results[0]


def unique_values(x: ArrayLike) -> Tensor:
    """The distinct elements, where every NaN is distinct."""
    values: Tensor = unique(x, equal_nan=False)
    return values


def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    """`unique_values`, and the indices into them that rebuild the array."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ArrayLike) -> UniqueAllResult:
    """`unique_values`, where each first stands, the inverse indices, and the counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def _is_member(x: Tensor, members: Tensor) -> Tensor:
    if x.is_complex():
        groups = unique_inverse(torch.cat([x.reshape(-1), members.reshape(-1)])).inverse_indices
        x, members = groups[: x.numel()].view(x.shape), groups[x.numel() :]
    elif x.dtype == torch.bool:
        x, members = x.byte(), members.byte()
    if table := _table_for(members, x.numel()):
        low, size = table
        marks = x.new_zeros(size, dtype=torch.bool).index_fill_(
            0, members.flatten().long() - low, True
        )
        nearest = x.long().clamp(low, low + size - 1)
        return marks.take(nearest - low) & (nearest == x.long())
    return torch.isin(x.detach(), members.detach())


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Tensor:
    """Whether each element is one of the test elements."""
    if kind not in (None, "sort", "table"):
        raise ValueError(f"Invalid kind: {kind!r}. Please use None, 'sort' or 'table'.")
    sources = operand(element), operand(test_elements)
    dtype = comparable(*(source.dtype for source in sources))
    if is_inexact(dtype) and not any(is_inexact(source.dtype) for source in sources):
        # No dtype holds both uint64 and int64. They can agree only where the top bit is clear.
        x, members = together(*sources, dtype=torch.int64)
        found = _is_member(x, members) & (x >= 0)
    else:
        found = _is_member(*together(*sources, dtype=dtype))
    return ~found if invert else found


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Tensor:
    """The values that are in either array."""
    values: Tensor = unique(torch.cat([x.reshape(-1) for x in together(ar1, ar2)]))
    return values


def _distinct(x: Tensor, assume_unique: bool) -> Tensor:
    return x.reshape(-1) if assume_unique else unique(x)


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The values that are in both arrays, and on request where they first stand in each."""
    (first, first_places), (second, second_places) = (
        unique(x, return_index=True) for x in together(ar1, ar2)
    )
    items, order, is_first = _runs_of_elements(torch.cat([first, second]), equal_nan=False)
    pairs = (~is_first[1:]).nonzero()[:, 0]
    if not return_indices:
        return items[pairs]
    return items[pairs], first_places[order[pairs]], second_places[order[pairs + 1] - len(first)]


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """The values that are in just one of the arrays."""
    items = sort(torch.cat([_distinct(x, assume_unique) for x in together(ar1, ar2)]))
    is_first = _after_a_true(items[1:] != items[:-1], len(items))
    return items[is_first & is_first.roll(-1)]


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Tensor:
    """The values of the first array that the second lacks. `assume_unique` keeps their order."""
    values = _distinct(to_tensor(ar1), assume_unique)
    return values[isin(values, ar2, invert=True)]
