"""Sums, products, extremes and truth along axes."""

import operator
from collections.abc import Callable
from typing import SupportsIndex, TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy._complex_order import index_of_extreme
from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike
from torch_ext.numpy._outputs import Out, accumulator_for
from torch_ext.numpy._promotion import DTypeLike, chosen, is_inexact, widened
from torch_ext.numpy._reduction import Reduction, initial_like
from torch_ext.numpy._shapes import Axis
from torch_ext.numpy.elementwise import fmax, fmin, maximum, minimum, subtract

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "max", "min", "nanargmax",
    "nanargmin", "nanmax", "nanmin", "nanprod", "nansum", "prod", "ptp", "sum",
]  # fmt: skip

_Combine: TypeAlias = Callable[[Reduction, Tensor, Tensor | None], Tensor]


def _add_up(reduction: Reduction, x: Tensor, start: Tensor | None) -> Tensor:
    total = reduction.sum(x)
    return total if start is None else total + start


def _multiply_up(reduction: Reduction, x: Tensor, start: Tensor | None) -> Tensor:
    product = reduction.product(x.to(widened(x.dtype)))
    return (product if start is None else product * start).to(x.dtype)


class _Total(Function):
    """A sum or a product."""

    def __init__(self, name: str, combine: _Combine, skips_nan: bool = False) -> None:
        super().__init__(name)
        self._combine = combine
        self._skips_nan = skips_nan

    def __call__(
        self,
        a: ArrayLike,
        axis: Axis = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor:
        reduction = Reduction.of(a, axis, where, dtype)
        reduction = reduction.without_nan() if self._skips_nan else reduction
        x = reduction.x.to(chosen(dtype, accumulator_for(reduction.x.dtype, out)))
        result = self._combine(reduction, x, initial_like(x, initial))
        return reduction.finish(result, keepdims, out)


sum = _Total("sum", _add_up)
prod = _Total("prod", _multiply_up)
nansum = _Total("nansum", _add_up, skips_nan=True)
nanprod = _Total("nanprod", _multiply_up, skips_nan=True)


def _extreme(reduction: Reduction, x: Tensor, largest: bool) -> Tensor:
    if x.is_complex():
        rows = reduction.rows(x)
        return rows.gather(-1, index_of_extreme(rows, largest)).squeeze(-1)
    return reduction.over_axes(torch.amax if largest else torch.amin, x)


def _losing(dtype: torch.dtype, largest: bool) -> complex:
    """The value that any other replaces as the extreme."""
    limit = -torch.inf if largest else torch.inf
    return complex(limit, limit) if dtype.is_complex else limit


def _extreme_in_one_pass(reduction: Reduction, x: Tensor, largest: bool) -> Tensor:
    """Skips NaN by comparing floats as integers, which has no gradient."""
    limits = torch.finfo(x.dtype)
    integer = getattr(torch, f"int{limits.bits}")

    def in_order(bits: Tensor) -> Tensor:
        """Negative floats count backwards. This is its own inverse."""
        return bits ^ ((bits >> (limits.bits - 1)) & torch.iinfo(integer).max)

    # The NaNs lie beyond both infinities. This shift wraps those that would win to the other end.
    shift = (int(1 / limits.eps) - 1) * (1 if largest else -1)
    best = _extreme(reduction, in_order(x.view(integer)) + shift, largest)
    return in_order(best - shift).view(x.dtype)


def _extreme_of_numbers(reduction: Reduction, x: Tensor, largest: bool) -> Tensor:
    """NaN only where there is nothing else."""
    if x.is_floating_point() and not x.requires_grad:
        return _extreme_in_one_pass(reduction, x.resolve_neg(), largest)
    is_nan = x.isnan()
    extreme = _extreme(reduction, x.masked_fill(is_nan, _losing(x.dtype, largest)), largest)
    return extreme.masked_fill(reduction.over_axes(torch.all, is_nan), torch.nan)


class _Extreme(Function):
    """A minimum or a maximum."""

    def __init__(self, name: str, largest: bool, skips_nan: bool = False) -> None:
        super().__init__(name)
        self._largest = largest
        self._skips_nan = skips_nan
        self._of_two = ((fmin, fmax) if skips_nan else (minimum, maximum))[largest]

    def __call__(
        self,
        a: ArrayLike,
        axis: Axis = None,
        out: Out = None,
        keepdims: bool = False,
        initial: ArrayLike | None = None,
        where: ArrayLike = True,
    ) -> Tensor:
        reduction = Reduction.of(a, axis, where)
        x = reduction.x
        start = initial_like(x, initial)
        if start is None:
            if reduction.mask is not None:
                raise ValueError(f"{self.__name__} has no identity, so `where` needs `initial`")
            if reduction.length == 0:
                raise ValueError(f"zero-size array to {self.__name__}, which has no identity")
            result = self._reduce(reduction, x)
        elif reduction.length == 0:
            result = start.expand(reduction.kept_shape).clone()
        else:
            result = self._of_two(self._reduce(reduction, reduction.filled(x, start)), start)
        return reduction.finish(result, keepdims, out)

    def _reduce(self, reduction: Reduction, x: Tensor) -> Tensor:
        skips_nan = self._skips_nan and is_inexact(x.dtype)
        return (_extreme_of_numbers if skips_nan else _extreme)(reduction, x, self._largest)


amin = min = _Extreme("amin", largest=False)
amax = max = _Extreme("amax", largest=True)
nanmin = _Extreme("nanmin", largest=False, skips_nan=True)
nanmax = _Extreme("nanmax", largest=True, skips_nan=True)


class _IndexOfExtreme(Function):
    """Where the first minimum or maximum is."""

    def __init__(self, name: str, largest: bool, skips_nan: bool = False) -> None:
        super().__init__(name)
        self._largest = largest
        self._skips_nan = skips_nan

    def __call__(
        self,
        a: ArrayLike,
        axis: SupportsIndex | None = None,
        out: Out = None,
        *,
        keepdims: bool = False,
    ) -> Tensor:
        reduction = Reduction.of(a, None if axis is None else operator.index(axis))
        if reduction.length == 0:
            raise ValueError(f"attempt to get {self.__name__} of an empty sequence")
        x = reduction.x.detach()
        if self._skips_nan and is_inexact(x.dtype):
            if reduction.over_axes(torch.all, x.isnan()).any():
                raise ValueError("All-NaN slice encountered")
            x = x.masked_fill(x.isnan(), _losing(x.dtype, self._largest))
        if x.is_complex():
            index = index_of_extreme(reduction.rows(x), self._largest)
        else:
            search = torch.argmax if self._largest else torch.argmin
            along = reduction.axes[0] if len(reduction.axes) == 1 else None
            index = search(x.byte() if x.dtype == torch.bool else x, along)
        return reduction.finish(index.reshape(reduction.kept_shape), keepdims, out)


argmin = _IndexOfExtreme("argmin", largest=False)
argmax = _IndexOfExtreme("argmax", largest=True)
nanargmin = _IndexOfExtreme("nanargmin", largest=False, skips_nan=True)
nanargmax = _IndexOfExtreme("nanargmax", largest=True, skips_nan=True)


def ptp(a: ArrayLike, axis: Axis = None, out: Out = None, keepdims: bool = False) -> Tensor:
    """The maximum minus the minimum."""
    x = Reduction.of(a, axis).x
    return subtract(amax(x, axis, keepdims=keepdims), amin(x, axis, keepdims=keepdims), out)


def count_nonzero(a: ArrayLike, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return sum(Reduction.of(a, axis).x.bool(), axis, keepdims=keepdims)


def all(
    a: ArrayLike,
    axis: Axis = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor:
    """Whether no element is zero."""
    reduction = Reduction.of(a, axis, where)
    truths = reduction.filled(reduction.x.bool(), True)
    return reduction.finish(reduction.over_axes(torch.all, truths), keepdims, out)


def any(
    a: ArrayLike,
    axis: Axis = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Tensor:
    """Whether some element is not zero."""
    return sum(a, axis, torch.bool, out, keepdims, where=where)
