"""Running sums and products."""

from collections.abc import Callable
from typing import SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._outputs import Out, accumulator_for, deliver
from torch_ext.numpy._promotion import DTypeLike, chosen, is_inexact, promote
from torch_ext.numpy._shapes import one_axis, with_ndim

__all__ = ["cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "nancumprod", "nancumsum"]


def _running_sum(x: Tensor, axis: int) -> Tensor:
    return x.cumsum(axis) > 0 if x.dtype == torch.bool else x.cumsum(axis, dtype=x.dtype)


def _running_product(x: Tensor, axis: int) -> Tensor:
    return (~x).cumsum(axis) == 0 if x.dtype == torch.bool else x.cumprod(axis, dtype=x.dtype)


class _Scan(Function):
    def __init__(
        self, name: str, scan: Callable[[Tensor, int], Tensor], in_place_of_nan: int | None = None
    ) -> None:
        super().__init__(name)
        self._scan = scan
        self._in_place_of_nan = in_place_of_nan

    def __call__(
        self,
        a: ArrayLike,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Tensor:
        source = operand(a)
        result_dtype = chosen(dtype, accumulator_for(source.dtype, out))
        if self._in_place_of_nan is not None and is_inexact(source.dtype):
            x = to_tensor(source, promote(source.dtype, result_dtype))
            source = operand(x.masked_fill(x.isnan(), self._in_place_of_nan))
        x = to_tensor(source, result_dtype)
        x = x.reshape(-1) if axis is None else with_ndim(x, 1)
        return deliver(self._scan(x, 0 if axis is None else one_axis(axis, x.ndim)), out)


cumsum = _Scan("cumsum", _running_sum)
cumprod = _Scan("cumprod", _running_product)
nancumsum = _Scan("nancumsum", _running_sum, in_place_of_nan=0)
nancumprod = _Scan("nancumprod", _running_product, in_place_of_nan=1)


class _StandardScan(Function):
    """The array API's form, which can begin with the result of no elements."""

    def __init__(self, name: str, scan: _Scan, identity: int) -> None:
        super().__init__(name)
        self._scan = scan
        self._identity = identity

    def __call__(
        self,
        x: ArrayLike,
        /,
        *,
        axis: SupportsIndex | None = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> Tensor:
        if axis is None and operand(x).ndim > 1:
            raise ValueError("For arrays which have more than one dimension `axis` is required.")
        if not include_initial:
            return self._scan(x, axis, dtype, out)
        running = self._scan(x, axis, chosen(dtype, accumulator_for(operand(x).dtype, out)))
        index = one_axis(axis or 0, running.ndim)
        shape = (*running.shape[:index], 1, *running.shape[index + 1 :])
        return deliver(torch.cat([running.new_full(shape, self._identity), running], index), out)


cumulative_sum = _StandardScan("cumulative_sum", cumsum, 0)
cumulative_prod = _StandardScan("cumulative_prod", cumprod, 1)
