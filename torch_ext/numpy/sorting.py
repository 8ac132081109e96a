"""Sorts and partitions. Every sort is stable, and NaN comes last."""

from collections.abc import Sequence
from typing import SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy import _complex_order
from torch_ext.numpy._operands import ArrayLike, each_on_device, to_tensor
from torch_ext.numpy._promotion import complex_of
from torch_ext.numpy._shapes import ShapeLike, integers, one_axis, with_axis

__all__ = ["argpartition", "argsort", "lexsort", "partition", "sort", "sort_complex"]

# Selecting beats sorting where the ranks lie within this share of a row from one of its ends.
_NEAR_AN_END = 1 / 16


def _check_no_fields(order: object) -> None:
    if order is not None:
        raise ValueError("Cannot specify order when the array has no fields.")


def _check_sort(kind: str | None, order: object, stable: bool | None) -> None:
    _check_no_fields(order)
    if kind is not None and stable is not None:
        raise ValueError("`kind` and `stable` can't be provided at the same time.")
    if kind is not None and kind[:1].lower() not in ("q", "m", "h", "s"):
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")


def sort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """A sorted copy."""
    _check_sort(kind, order, stable)
    x, index = with_axis(to_tensor(a), axis, lifts=False)
    if x.is_complex():
        return x.gather(index, argsort(x, index, descending=descending))
    return x.sort(stable=True, dim=index, descending=descending).values


def argsort(
    a: ArrayLike,
    axis: SupportsIndex | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """The indices that would sort the array."""
    _check_sort(kind, order, stable)
    x, index = with_axis(to_tensor(a), axis)
    return _complex_order.order_by([x], index, descending)


def lexsort(keys: Sequence[ArrayLike] | Tensor, axis: SupportsIndex = -1) -> Tensor:
    """The indices that sort by the last key, then by the one before it, and so on."""
    columns = each_on_device(*keys)
    if not columns:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    if len({column.shape for column in columns}) > 1:
        raise ValueError("all keys need to be the same shape")
    if columns[0].ndim == 0 and axis in (0, -1):
        return torch.zeros_like(columns[0], dtype=torch.int64)
    return _complex_order.order_by(columns, one_axis(axis, columns[0].ndim))


def sort_complex(a: ArrayLike) -> Tensor:
    """A copy as complex numbers, sorted along the last axis."""
    x = sort(a)
    return x if x.is_complex() else x.to(complex_of(x.dtype))


def _with_end_sorted(rows: Tensor, contents: Tensor, count: int, is_back: bool) -> Tensor:
    """Swaps the `count` extremes of each row to its front or back, but in `contents`."""
    start = rows.shape[-1] - count if is_back else 0
    chosen = rows.detach().topk(count, largest=is_back).indices
    chosen = chosen.flip(-1) if is_back else chosen
    is_there = (chosen >= start) & (chosen < start + count)
    stays = is_there.new_zeros((*rows.shape[:-1], count + 1))
    stays.scatter_(-1, torch.where(is_there, chosen - start, count), True)
    # As many leave the end as come to it. The pairs after those write within the end.
    leaving = stays[..., :count].argsort(stable=True) + start
    holes = chosen.gather(-1, is_there.argsort(stable=True))
    result = contents.scatter(-1, holes, contents.gather(-1, leaving))
    result.narrow(-1, start, count).copy_(contents.gather(-1, chosen))
    return result


def _around_rank(rows: Tensor, contents: Tensor, rank: int) -> Tensor:
    """Moves what is less than a row's element of that rank to the front, and more to the back."""
    rows, length = rows.detach(), rows.shape[-1]
    pivot = rows.kthvalue(rank + 1, keepdim=True).values
    is_less = (rows < pivot) | (pivot.isnan() & ~rows.isnan())
    is_more = (rows > pivot) | (rows.isnan() & ~pivot.isnan())
    counter = torch.int32 if length < 2**31 else torch.int64
    less, more = is_less.cumsum(-1, dtype=counter), is_more.cumsum(-1, dtype=counter)
    equal = torch.arange(length, dtype=counter, device=rows.device) - less - more + less[..., -1:]
    places = torch.where(is_less, less - 1, torch.where(is_more, length - more, equal))
    return contents.new_empty(contents.shape).scatter_(-1, places.long(), contents)


def _partitioned(x: Tensor, axis: int, kth: ShapeLike, gives_indices: bool) -> Tensor:
    length, ranks = x.shape[axis], integers(kth)
    if x.numel() and (outside := [rank for rank in ranks if not -length <= rank < length]):
        raise ValueError(f"kth(={outside[0]}) out of bounds ({length})")
    if ranks and x.numel() and not x.is_complex() and x.dtype != torch.bool:
        front = max(rank % length for rank in ranks) + 1
        back = length - min(rank % length for rank in ranks)
        rows = x.movedim(axis, -1)
        contents = torch.arange(length, device=x.device).expand_as(rows) if gives_indices else rows
        if min(front, back) <= length * _NEAR_AN_END:
            return _with_end_sorted(rows, contents, min(front, back), back < front).movedim(
                -1, axis
            )
        if len(ranks) == 1:
            return _around_rank(rows, contents, front - 1).movedim(-1, axis)
    return argsort(x, axis) if gives_indices else sort(x, axis)


def _check_partition(kind: str, order: object) -> None:
    _check_no_fields(order)
    if kind != "introselect":
        raise ValueError(f"select kind must be 'introselect' (got {kind!r})")


def partition(
    a: ArrayLike,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Tensor:
    """A copy whose k-th elements are where a sort would put them, with no larger one before."""
    _check_partition(kind, order)
    return _partitioned(*with_axis(to_tensor(a), axis, lifts=False), kth, gives_indices=False)


def argpartition(
    a: ArrayLike,
    kth: ShapeLike,
    axis: SupportsIndex | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Tensor:
    """The indices that would partition the array."""
    _check_partition(kind, order)
    return _partitioned(*with_axis(to_tensor(a), axis), kth, gives_indices=True)
