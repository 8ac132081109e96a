"""Medians and quantiles."""

from collections.abc import Callable

import torch
from torch import Tensor

from torch_ext.numpy._complex_order import sort
from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike, Operand, operand
from torch_ext.numpy._outputs import Out
from torch_ext.numpy._promotion import inexact, precise
from torch_ext.numpy._reduction import Reduction
from torch_ext.numpy._shapes import Axis, many_axes

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

# How each method moves a fractional rank. Ranks that stay fractional are interpolated.
_METHODS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda rank: rank,
    "midpoint": lambda rank: (rank.floor() + rank.ceil()) / 2,
    "lower": torch.floor,
    "higher": torch.ceil,
    "nearest": torch.round,
}
_LAST_FLOAT32_RANK = 1 << 24
# For so few quantiles of rows so long, selecting each beats one sort.
_FEW_QUANTILES, _LONG_ROW = 4, 1024


def _is_float32(q: Operand) -> bool:
    """Python's floats are not, as they keep their digits."""
    return isinstance(q.value, Tensor) and q.value.dtype == torch.float32


def _rows(a: ArrayLike, axis: Axis) -> tuple[Reduction, Tensor]:
    """NaN stands in for a row that is empty."""
    reduction = Reduction.of(a, axis)
    many_axes(axis, reduction.x.ndim)  # Unlike a sum, a median finds no axis in a single number.
    rows = reduction.rows(reduction.x)
    if reduction.length == 0:
        return reduction, rows.new_full((*rows.shape[:-1], 1), torch.nan, dtype=inexact(rows.dtype))
    return reduction, rows


def _ranked(rows: Tensor, rank: int, is_between: bool) -> tuple[Tensor, Tensor]:
    """The element of a rank, and the next or the same again. Any will do for a row with NaN."""
    if rows.is_complex() or rows.dtype == torch.bool:
        rows = sort(rows)
        return rows[..., rank], rows[..., rank + is_between]
    low = rows.kthvalue(rank + 1).values
    if not is_between:
        return low, low
    if rows.requires_grad or rows.shape[-1] < _LONG_ROW:
        return low, rows.kthvalue(rank + 2).values
    # One pass finds the next, where a selection takes several.
    largest = torch.inf if rows.is_floating_point() else torch.iinfo(rows.dtype).max
    is_passed = rows <= low[..., None]
    above = torch.where(is_passed, operand(largest).on(rows.device, rows.dtype), rows).amin(-1)
    return low, torch.where(is_passed.sum(-1) > rank + 1, low, above)


def _around(rows: Tensor, ranks: Tensor) -> tuple[Tensor, Tensor]:
    """The elements at or below, and at or above, each fractional rank. NaN ranks last."""
    is_long = rows.shape[-1] >= _LONG_ROW and rows.dtype != torch.bool
    if is_long and ranks.is_cpu and 0 < len(ranks) <= _FEW_QUANTILES:
        pairs = [_ranked(rows, int(rank), rank % 1 > 0) for rank in ranks.tolist()]
        lows, highs = zip(*pairs, strict=True)
        return torch.stack(lows, -1), torch.stack(highs, -1)
    rows, ranks = sort(rows), ranks.to(rows.device).expand(*rows.shape[:-1], -1)
    return rows.gather(-1, ranks.floor().long()), rows.gather(-1, ranks.ceil().long())


def _halfway(low: Tensor, high: Tensor) -> Tensor:
    dtype = precise(low.dtype)
    middle = torch.where(low == high, low.to(dtype), (low.to(dtype) + high.to(dtype)) * 0.5)
    return middle.to(inexact(low.dtype))


def median(
    a: ArrayLike,
    axis: Axis = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """The middle value, or the mean of the two middle ones."""
    reduction, rows = _rows(a, axis)
    middle = _halfway(*_ranked(rows, (rows.shape[-1] - 1) // 2, rows.shape[-1] % 2 == 0))
    return reduction.finish(middle.masked_fill(rows.isnan().any(-1), torch.nan), keepdims, out)


def nanmedian(
    a: ArrayLike,
    axis: Axis = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Tensor:
    """The median of the values that are not NaN."""
    reduction, rows = _rows(a, axis)
    rows = sort(rows)
    count = (rows == rows).sum(-1, keepdim=True)
    middle = _halfway(rows.gather(-1, (count - 1).clamp(min=0) // 2), rows.gather(-1, count // 2))
    return reduction.finish(middle.squeeze(-1), keepdims, out)


class _Quantile(Function):
    """The values below which the shares `q` of the data lie. The axes of `q` come first."""

    def __init__(self, name: str, whole: int, skips_nan: bool) -> None:
        super().__init__(name)
        self._whole = whole
        self._skips_nan = skips_nan

    def __call__(
        self,
        a: ArrayLike,
        q: ArrayLike,
        axis: Axis = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Tensor:
        if method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}")
        given = operand(q)
        shares = given.unmoved(torch.float32 if _is_float32(given) else torch.float64)
        shares = (shares / self._whole).double()
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError("quantiles must be from 0 to 1, and percentiles from 0 to 100")
        if operand(a).dtype.is_complex:
            raise TypeError("quantiles need real numbers")
        reduction, rows = _rows(a, axis)
        last = rows.shape[-1] - 1
        if self._skips_nan:
            lasts = ((rows == rows).sum(-1, keepdim=True) - 1).clamp(min=0)
            rank = shares.reshape(-1).to(rows.device) * lasts
        else:
            rank = shares.reshape(-1) * last
        if _is_float32(given) and last <= _LAST_FLOAT32_RANK:
            # NumPy's rounding, by which a float32 0.1 of 10 is rank 1, and not just above it.
            rank = rank.float().double()
        rank = _METHODS[method](rank)
        result, upper = _around(rows, rank)
        if method in ("linear", "midpoint"):
            low, high = result.double(), upper.double()
            between = low.lerp(high, rank.frac().to(rows.device))
            result = torch.where(low == high, low, between).to(inexact(rows.dtype))
        if rows.is_floating_point() and not self._skips_nan:
            result = result.masked_fill(rows.isnan().any(-1, keepdim=True), torch.nan)
        result = result.movedim(-1, 0).reshape((*shares.shape, *reduction.kept_shape))
        return reduction.finish(result, keepdims, out)


quantile = _Quantile("quantile", whole=1, skips_nan=False)
percentile = _Quantile("percentile", whole=100, skips_nan=False)
nanquantile = _Quantile("nanquantile", whole=1, skips_nan=True)
nanpercentile = _Quantile("nanpercentile", whole=100, skips_nan=True)
