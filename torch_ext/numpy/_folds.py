"""A function of two arguments, applied over and over: the work of a ufunc's methods."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy._reduction import Reduction

Combine: TypeAlias = Callable[[Tensor, Tensor], Tensor]


@dataclasses.dataclass(frozen=True)
class Fold:
    """What is known of a function whose arguments may be taken in any order."""

    identity: float | None
    # PyTorch's operators for the same work, on the dtypes that they take.
    reduce: Callable[[Reduction, Tensor], Tensor] | None = None
    scan: Callable[[Tensor, int], Tensor] | None = None
    scatter: str | None = None
    takes: Callable[[torch.dtype], bool] = lambda dtype: True


def _is_real(dtype: torch.dtype) -> bool:
    return not dtype.is_complex


def _is_number(dtype: torch.dtype) -> bool:
    return dtype != torch.bool


def _over(reducer: Callable[..., Tensor]) -> Callable[[Reduction, Tensor], Tensor]:
    return lambda reduction, x: reduction.over_axes(reducer, x)


FOLDS = {
    "add": Fold(0, Reduction.sum, lambda x, axis: x.cumsum(axis, dtype=x.dtype), "sum", _is_number),
    "multiply": Fold(
        1, Reduction.product, lambda x, axis: x.cumprod(axis, dtype=x.dtype), "prod", _is_number
    ),
    "minimum": Fold(None, _over(torch.amin), lambda x, axis: x.cummin(axis)[0], "amin", _is_real),
    "maximum": Fold(None, _over(torch.amax), lambda x, axis: x.cummax(axis)[0], "amax", _is_real),
    "logical_and": Fold(True, _over(torch.all), lambda x, axis: (~x).cumsum(axis) == 0, "amin"),
    "logical_or": Fold(False, _over(torch.any), lambda x, axis: x.cumsum(axis) > 0, "amax"),
    "logical_xor": Fold(
        False,
        lambda reduction, x: reduction.sum(x.byte()) & 1 == 1,
        lambda x, axis: x.cumsum(axis, dtype=torch.uint8) & 1 == 1,
    ),
    "logaddexp": Fold(-math.inf, _over(torch.logsumexp), torch.logcumsumexp),
    "logaddexp2": Fold(-math.inf),
    "bitwise_and": Fold(-1),
    **dict.fromkeys(["bitwise_or", "bitwise_xor", "gcd", "hypot"], Fold(0)),
    **dict.fromkeys(["fmin", "fmax"], Fold(None)),
}


def reduce_in_pairs(combine: Combine, rows: Tensor) -> Tensor:
    """Along the last axis, which each step halves."""
    while (length := rows.shape[-1]) > 1:
        half = length // 2
        pairs = combine(rows[..., :half], rows[..., half : 2 * half])
        rows = torch.cat([pairs, rows[..., -1:]], -1) if length % 2 else pairs
    return rows[..., 0].clone()


def scan_by_doubling(combine: Combine, x: Tensor) -> Tensor:
    """Along the first axis. Each step doubles the stretch that a result covers."""
    covered = 1
    while covered < len(x):
        later = combine(x[:-covered], x[covered:])
        x, covered = torch.cat([x[:covered], later]), 2 * covered
    return x.clone()


def reduce_in_order(
    combine: Combine, x: Tensor, start: Tensor | None, mask: Tensor | None
) -> Tensor:
    """Along the first axis, with a call for each slice."""
    if start is None:
        return functools.reduce(combine, x[1:], x[0].clone())
    result = start.expand(x.shape[1:]).clone()
    for index, item in enumerate(x):
        step = combine(result, item)
        result = step if mask is None else torch.where(mask[index], step, result)
    return result


def update_in_rounds(
    function: Callable[..., Tensor], flat: Tensor, places: Tensor, values: list[Tensor]
) -> None:
    """flat[place] = function(flat[place], value) in order. No round has a place twice."""
    ordered, order = places.sort(stable=True)
    turns = torch.arange(len(places), device=flat.device) - torch.searchsorted(ordered, ordered)
    by_turn = order[turns.argsort(stable=True)]
    for chosen in by_turn.split(turns.bincount().tolist()):
        here = places[chosen]
        flat[here] = function(flat[here], *(each[chosen] for each in values)).to(flat.dtype)
