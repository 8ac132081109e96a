"""Means, variances and covariances."""

import functools
import math
from typing import Literal, overload

import torch
from torch import Tensor

from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike, Operand, device_of, operand
from torch_ext.numpy._outputs import Out, destination_of
from torch_ext.numpy._promotion import (
    DTypeLike,
    chosen,
    inexact,
    is_inexact,
    precise,
    promote,
    widened,
)
from torch_ext.numpy._reduction import Reduction
from torch_ext.numpy._shapes import Axes, Axis, broadcast_to, many_axes, with_ndim
from torch_ext.numpy.elementwise import subtract

__all__ = ["average", "corrcoef", "cov", "mean", "nanmean", "nanstd", "nanvar", "std", "var"]


def _begin(
    a: ArrayLike, axis: Axis, dtype: DTypeLike | None, out: Out, where: ArrayLike, skips_nan: bool
) -> tuple[Reduction, torch.dtype]:
    """The reduction, and the dtype that it gives."""
    reduction = Reduction.of(a, axis, where, dtype)
    destination = destination_of(out)
    out_dtype = reduction.x.dtype if destination is None else operand(destination).dtype
    result_dtype = chosen(dtype, inexact(promote(reduction.x.dtype, out_dtype)))
    if not skips_nan or not is_inexact(reduction.x.dtype):
        if where is True:
            many_axes(axis, reduction.x.ndim)  # Unlike a sum, this finds no axis in one number.
        return reduction, result_dtype
    if not is_inexact(result_dtype) or not is_inexact(out_dtype):
        raise TypeError("if `a` is inexact, then `dtype` and `out` must be inexact")
    return reduction.without_nan(), result_dtype


def _steps_dtype(x: Tensor, result_dtype: torch.dtype) -> torch.dtype:
    """An integer `dtype=` truncates each step, as in NumPy."""
    return promote(precise(x.dtype), result_dtype) if is_inexact(result_dtype) else result_dtype


def _mean(reduction: Reduction, values: Tensor, ddof: float = 0) -> Tensor:
    """The sum over the count less `ddof`, in the dtype of the values."""
    if reduction.mask is None and ddof == 0 and is_inexact(values.dtype):
        return reduction.over_axes(torch.mean, values)
    dtype = precise(values.dtype)
    freedom = (reduction.count().double() - ddof).clamp(min=0).to(dtype.to_real())
    return (reduction.sum(values).to(dtype) / freedom).to(values.dtype)


def _squared_magnitude(x: Tensor) -> Tensor:
    return x.real * x.real + x.imag * x.imag if x.is_complex() else x * x


class _Mean(Function):
    def __init__(self, name: str, skips_nan: bool) -> None:
        super().__init__(name)
        self._skips_nan = skips_nan

    def __call__(
        self,
        a: ArrayLike,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
    ) -> Tensor:
        reduction, result_dtype = _begin(a, axis, dtype, out, where, self._skips_nan)
        result = _mean(reduction, reduction.x.to(_steps_dtype(reduction.x, result_dtype)))
        return reduction.finish(result.to(result_dtype), keepdims, out)


class _Spread(Function):
    """A variance or its root."""

    def __init__(self, name: str, takes_root: bool, skips_nan: bool) -> None:
        super().__init__(name)
        self._takes_root = takes_root
        self._skips_nan = skips_nan

    def __call__(
        self,
        a: ArrayLike,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
        mean: ArrayLike | None = None,
        correction: float | None = None,
    ) -> Tensor:
        if correction is not None and ddof != 0:
            raise ValueError("`ddof` and `correction` are one option, so give only one")
        ddof = ddof if correction is None else correction
        reduction, result_dtype = _begin(a, axis, dtype, out, where, self._skips_nan)
        steps_dtype = _steps_dtype(reduction.x, result_dtype)
        result = self._spread(reduction, steps_dtype, ddof, mean)
        if self._skips_nan and is_inexact(reduction.x.dtype):
            result = result.masked_fill(reduction.count() <= ddof, torch.nan)
        result_dtype = result_dtype.to_real() if dtype is None else result_dtype
        return reduction.finish(result.to(result_dtype), keepdims, out)

    def _spread(
        self, reduction: Reduction, dtype: torch.dtype, ddof: float, mean: ArrayLike | None
    ) -> Tensor:
        x = reduction.x.to(dtype)
        is_plain = reduction.mask is None and mean is None and dtype.is_floating_point
        if is_plain and reduction.axes and x.numel() > 0 and reduction.length > ddof:
            native = torch.std if self._takes_root else torch.var
            return reduction.over_axes(native, x, correction=ddof)
        if mean is None:
            centre = _mean(reduction, x)
        else:
            centre = broadcast_to(operand(mean).on(x.device, dtype), x.shape)
        # Filling before the square keeps what is masked out of the gradient.
        deviation = reduction.filled(subtract(reduction.x, centre), 0)
        variance = _mean(reduction, _squared_magnitude(deviation).to(dtype.to_real()), ddof)
        return variance.to(precise(variance.dtype)).sqrt() if self._takes_root else variance


mean = _Mean("mean", skips_nan=False)
nanmean = _Mean("nanmean", skips_nan=True)
var = _Spread("var", takes_root=False, skips_nan=False)
std = _Spread("std", takes_root=True, skips_nan=False)
nanvar = _Spread("nanvar", takes_root=False, skips_nan=True)
nanstd = _Spread("nanstd", takes_root=True, skips_nan=True)


def _aligned_weights(weights: Tensor, shape: tuple[int, ...], axis: Axis, axes: Axes) -> Tensor:
    if weights.shape == shape:
        return weights
    if axis is None:
        raise TypeError("`axis` must be given when the shapes of `a` and `weights` differ")
    if weights.shape != tuple(shape[index] for index in axes):
        raise ValueError(f"weights of shape {tuple(weights.shape)} do not fit {shape} along {axis}")
    return with_ndim(weights, len(shape)).movedim(tuple(range(-len(axes), 0)), axes)


def _check_weight_sums(sums: Tensor) -> None:
    if (sums == 0).any():
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")


@overload
def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike | None = None,
    returned: Literal[False] = False,
    *,
    keepdims: bool = False,
) -> Tensor: ...
@overload
def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike | None = None,
    *,
    returned: Literal[True],
    keepdims: bool = False,
) -> tuple[Tensor, Tensor]: ...
def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """The weighted mean, and with `returned` also the sum of the weights."""
    source = operand(a)
    axes = many_axes(axis, source.ndim)
    if weights is None:
        result = mean(a, axis, keepdims=keepdims)
        count = math.prod(source.shape[index] for index in axes)
        total = torch.tensor(count, device=result.device)
    else:
        given = operand(weights)
        dtype = promote(source.dtype, given.dtype)
        values = Reduction(source.on(device_of(source, given), precise(dtype)), axes, None)
        factors = _aligned_weights(given.unmoved(precise(dtype)), source.shape, axis, axes)
        total = values.sum(factors)
        _check_weight_sums(total)
        factors, total = factors.to(values.x.device), total.to(values.x.device)
        result = values.finish(values.sum(values.x * factors) / total, keepdims).to(inexact(dtype))
        total = values.finish(total, keepdims)
    return (result, total.expand(result.shape).to(result.dtype, copy=True)) if returned else result


def _observation_weights(name: str, weights: ArrayLike, count: int) -> Tensor:
    values = operand(weights).unmoved(torch.float64)
    if name == "fweights" and (values != values.round()).any():
        raise TypeError("fweights must be integer")
    if values.shape != (count,):
        raise RuntimeError(f"{name} has shape {tuple(values.shape)}, for {count} observations")
    if (values < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return values


def _variables(sources: list[Operand], rowvar: bool, dtype: torch.dtype) -> Tensor:
    """One row for each variable."""
    blocks: list[Tensor] = []
    for name, source in zip("my", sources, strict=False):
        if source.ndim > 2:
            raise ValueError(f"{name} has more than 2 dimensions")
        block = with_ndim(source.on(device_of(*sources), dtype), 2)
        is_one_row = source.ndim == 1 or (name == "y" and len(block) == 1)
        blocks.append(block if rowvar or is_one_row else block.T)
    if len(blocks) == 1 or len(blocks[0]) == 0:
        return blocks[0]
    if blocks[0].shape[1] != blocks[1].shape[1]:
        raise ValueError(f"m has {blocks[0].shape[1]} observations, but y {blocks[1].shape[1]}")
    return torch.cat(blocks)


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The covariance matrix."""
    if ddof is None:
        ddof = 0 if bias else 1
    elif ddof != int(ddof):
        raise ValueError("ddof must be integer")
    sources = [operand(value) for value in (m, y) if value is not None]
    common = promote(*(source.dtype for source in sources))
    result_dtype = chosen(dtype, widened(inexact(common)))
    rows = _variables(sources, rowvar, promote(precise(common), result_dtype))
    count = rows.shape[1]
    named = {"fweights": fweights, "aweights": aweights}
    factors = {
        name: _observation_weights(name, weights, count)
        for name, weights in named.items()
        if weights is not None
    }
    if not factors:
        weighted = centred = rows - rows.mean(1, keepdim=True)
        freedom: Tensor | float = max(count - ddof, 0)
    else:
        if any(not factor.is_cpu for factor in factors.values()):
            factors = {name: factor.to(rows.device) for name, factor in factors.items()}
        weights = functools.reduce(torch.mul, factors.values())
        total = weights.sum()
        _check_weight_sums(total)
        lost = ddof * (weights * factors.get("aweights", 1)).sum() / total
        freedom = (total - lost).clamp(min=0).to(rows.device, rows.dtype.to_real())
        weights = weights.to(rows.device, rows.dtype.to_real())
        centred = rows - (rows * weights).sum(1, keepdim=True) / weights.sum()
        weighted = centred * weights
    return (centred @ weighted.mH / freedom).to(result_dtype).squeeze()


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Pearson's correlation coefficients."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    deviations = covariance.diagonal().real.sqrt()
    result = covariance / deviations[:, None] / deviations
    # Rounding can pass 1.
    if result.is_complex():
        return torch.complex(result.real.clamp(-1, 1), result.imag.clamp(-1, 1))
    return result.clamp(-1, 1)
