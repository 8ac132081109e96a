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


def _ranked(rows: Tensor, rank: int) -> Tensor:
    """Selects without a sort, where it can. NaN ranks last."""
    if rows.is_complex() or rows.dtype == torch.bool:
        return sort(rows)[..., rank]
    return rows.kthvalue(rank + 1).values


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
    half, is_odd = divmod(rows.shape[-1], 2)
    high = _ranked(rows, half)
    middle = _halfway(high if is_odd else _ranked(rows, half - 1), high)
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
        rows = sort(rows)
        last = rows.shape[-1] - 1
        lasts = ((rows == rows).sum(-1, keepdim=True) - 1).clamp(min=0) if self._skips_nan else last
        rank = shares.reshape(-1).to(rows.device) * lasts
        if _is_float32(given) and last <= _LAST_FLOAT32_RANK:
            # NumPy's rounding, by which a float32 0.1 of 10 is rank 1, and not just above it.
            rank = rank.float().double()
        rank = _METHODS[method](rank).expand(*rows.shape[:-1], -1)
        result = rows.gather(-1, rank.floor().long())
        if method in ("linear", "midpoint"):
            low, high = result.double(), rows.gather(-1, rank.ceil().long()).double()
            between = low.lerp(high, rank.frac())
            result = torch.where(low == high, low, between).to(inexact(rows.dtype))
        if rows.is_floating_point() and not self._skips_nan:
            result = result.masked_fill(rows[..., -1:].isnan(), torch.nan)
        result = result.movedim(-1, 0).reshape((*shares.shape, *reduction.kept_shape))
        return reduction.finish(result, keepdims, out)


quantile = _Quantile("quantile", whole=1, skips_nan=False)
percentile = _Quantile("percentile", whole=100, skips_nan=False)
nanquantile = _Quantile("nanquantile", whole=1, skips_nan=True)
nanpercentile = _Quantile("nanpercentile", whole=100, skips_nan=True)
