"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`, for every ufunc."""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._folds import (
    FOLDS,
    Fold,
    reduce_in_order,
    reduce_in_pairs,
    scan_by_doubling,
    update_in_rounds,
)
from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike, operand, result_dtype
from torch_ext.numpy._outputs import Out, accumulator_for, apart_from, deliver, updating
from torch_ext.numpy._promotion import DTypeLike, as_dtype, is_inexact, kind_of
from torch_ext.numpy._reduction import Reduction, initial_like
from torch_ext.numpy._shapes import Axes, Axis, along, assignable, broadcast, one_axis

_NOT_GIVEN: Any = object()


class UfuncMethods(Function):
    nin: int
    nout = 1
    __call__: Callable[..., Tensor]

    def _loop_for(self, dtype: torch.dtype) -> torch.dtype:
        """The dtype that the function computes in."""
        raise NotImplementedError

    def _folding_dtype(self, dtype: torch.dtype) -> torch.dtype:
        """A dtype that the function both takes and gives."""
        return self._loop_for(dtype)

    @property
    def identity(self) -> float | None:
        return FOLDS[self.__name__].identity if self.__name__ in FOLDS else None

    def _check_binary(self, method: str) -> None:
        if self.nin != 2:
            raise ValueError(f"{method} only supported for binary functions")

    def _to_fold(self, x: Tensor, dtype: DTypeLike | None, out: Out) -> Tensor:
        if dtype is not None:
            return x.to(self._folding_dtype(as_dtype(dtype)))
        if self.__name__ in ("add", "multiply"):
            return x.to(accumulator_for(x.dtype, out))
        return x.to(self._folding_dtype(x.dtype))

    def _native(self, dtype: torch.dtype) -> Fold:
        fold = FOLDS.get(self.__name__)
        return fold if fold and fold.takes(dtype) else Fold(None)

    def _identity_like(self, x: Tensor) -> Tensor | None:
        if self.identity is None:
            return None
        return torch.tensor(self.identity, device=x.device).to(x.dtype)

    def reduce(
        self,
        array: ArrayLike,
        /,
        axis: Axis = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
        keepdims: bool = False,
        initial: ArrayLike | None = _NOT_GIVEN,
        where: ArrayLike = True,
    ) -> Tensor:
        """Combines the elements along the axes."""
        self._check_binary("reduce")
        reduction = Reduction.of(array, axis, where, dtype)
        x, name = self._to_fold(reduction.x, dtype, out), self.__name__
        if name not in FOLDS and len(reduction.axes) > 1:
            raise ValueError(f"{name} is not reorderable, so at most one axis may be specified")
        is_given = initial is not _NOT_GIVEN
        start = initial_like(x, initial) if is_given else self._identity_like(x)
        if start is None and reduction.mask is not None:
            raise ValueError(f"{name} has no identity, so `where` needs `initial`")
        if reduction.length == 0:
            if start is None:
                raise ValueError(f"zero-size array to {name}.reduce, which has no identity")
            result = start.expand(reduction.kept_shape).clone()
        elif name == "subtract":
            terms = -x if start is not None else _as_terms(x, reduction.axes)
            result = reduction.sum(terms) if start is None else start + reduction.sum(terms)
        elif name not in FOLDS:
            mask = None if reduction.mask is None else reduction.rows(reduction.mask).movedim(-1, 0)
            result = reduce_in_order(self, reduction.rows(x).movedim(-1, 0), start, mask)
        else:
            if start is not None and reduction.mask is not None:
                neutral = self._identity_like(x)
                x = reduction.filled(x, start if neutral is None else neutral)
            native = self._native(x.dtype).reduce
            result = native(reduction, x) if native else reduce_in_pairs(self, reduction.rows(x))
            result = result if start is None else self(start, result)
        return reduction.finish(result, keepdims, out)

    def _along(
        self, method: str, array: ArrayLike, axis: SupportsIndex, dtype: DTypeLike | None
    ) -> tuple[Tensor, int]:
        self._check_binary(method)
        x = Reduction.of(array, None, dtype=dtype).x
        if x.ndim == 0:
            raise TypeError(f"cannot {method} on a scalar")
        if axis is None and x.ndim > 1:
            raise ValueError(f"{method} does not allow multiple axes")
        return x, one_axis(axis or 0, x.ndim)

    def accumulate(
        self,
        array: ArrayLike,
        /,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Tensor:
        """The running results along an axis."""
        x, index = self._along("accumulate", array, axis, dtype)
        x = self._to_fold(x, dtype, out)
        if native := self._native(x.dtype).scan:
            return deliver(native(x, index), out)
        if self.__name__ == "subtract":
            return deliver(_as_terms(x, (index,)).cumsum(index, dtype=x.dtype), out)
        slices = x.movedim(index, 0)
        if self.__name__ in FOLDS or len(slices) == 0:
            return deliver(scan_by_doubling(self, slices).movedim(0, index), out)
        return deliver(torch.stack(list(itertools.accumulate(slices, self)), index), out)

    def reduceat(
        self,
        array: ArrayLike,
        /,
        indices: ArrayLike,
        axis: SupportsIndex = 0,
        dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Tensor:
        """Reduces from each index up to the next. Where that is no larger, takes one slice."""
        x, index = self._along("reduceat", array, axis, dtype)
        slices, given = x.movedim(index, 0), operand(indices)
        if given.ndim != 1:
            raise ValueError(f"indices must be 1-d, but have shape {given.shape}")
        if is_inexact(given.dtype) and given.shape != (0,):
            raise TypeError(f"indices must be integers, not {given.dtype}")
        starts = given.unmoved(torch.int64)
        if ((starts < 0) | (starts >= len(slices))).any():
            raise IndexError(f"an index of {self.__name__}.reduceat is not in [0, {len(slices)})")
        slices = self._to_fold(slices, dtype, out)
        if len(starts) == 0:
            return deliver(slices[:0].clone().movedim(0, index), out)
        lengths = starts.diff(append=starts.new_full((1,), len(slices))).clamp(min=1)
        return deliver(self._stretches(slices, starts, lengths).movedim(0, index), out)

    def _stretches(self, x: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
        if self.__name__ not in FOLDS:
            spans = zip(starts.tolist(), lengths.tolist(), strict=True)
            return torch.stack([reduce_in_order(self, x.narrow(0, *s), None, None) for s in spans])
        total, longest, last = torch.stack([lengths.sum(), lengths.max(), lengths[-1]]).tolist()
        starts, lengths = starts.to(x.device), lengths.to(x.device)
        if longest > 1 and total - last == longest * (len(starts) - 1):
            # All but the last are whole rows, which need no mask.
            rows = x.unfold(0, longest, 1).index_select(0, starts[:-1])
            rest = self._short_stretches(x, starts[-1:], lengths[-1:], last)
            return torch.cat([self.reduce(rows, -1, x.dtype, initial=None), rest])
        if longest * len(starts) <= 2 * total:
            return self._short_stretches(x, starts, lengths, longest)
        # Uneven stretches are cut into pieces, whose results are stretches again.
        width = max(total // len(starts), 2)
        counts = (lengths + (width - 1)) // width
        owners, firsts = torch.repeat_interleave(counts), counts.cumsum(0) - counts
        offsets = (torch.arange(len(owners), device=x.device) - firsts[owners]) * width
        pieces = self._short_stretches(
            x, starts[owners] + offsets, lengths[owners] - offsets, width
        )
        return self._stretches(pieces, firsts, counts)

    def _short_stretches(self, x: Tensor, starts: Tensor, lengths: Tensor, width: int) -> Tensor:
        """Up to `width` slices of each, as the rows of one reduction."""
        firsts, origins = x[starts], starts.clamp(max=len(x) - width)
        starts, lengths = (along(each, 0, x.ndim) for each in (starts - origins, lengths))
        steps = torch.arange(width, device=x.device) - starts[..., None]
        # A function without an identity is not changed by a repeat.
        neutral = self._identity_like(x)
        rows = torch.where(
            (steps >= 0) & (steps < lengths[..., None]),
            x.unfold(0, width, 1).index_select(0, origins),
            firsts[..., None] if neutral is None else neutral,
        )
        return torch.where(lengths == 1, firsts, self.reduce(rows, -1, x.dtype, initial=None))

    def outer(self, A: ArrayLike, B: ArrayLike, /, **kwargs: Any) -> Tensor:
        """The function of every pair of elements."""
        self._check_binary("outer")
        first, second = operand(A), operand(B)
        if isinstance(first.value, Tensor):
            first = dataclasses.replace(first, value=first.value[(..., *[None] * second.ndim)])
        return self(first, second, **kwargs)

    def at(self, a: Tensor, indices: Any, b: ArrayLike | None = None, /) -> None:
        """`a[indices] = f(a[indices], b)` in place, once for each time that an index occurs."""
        if (b is None) != (self.nin == 1):
            raise ValueError(f"{self.__name__}.at takes {self.nin} operands")
        with updating(a) as x:
            given = indices if isinstance(indices, tuple) else (indices,)
            key = tuple(_usable_index(index, x) for index in given)
            sources = [] if b is None else [operand(b)]
            dtype = result_dtype(operand(x.new_empty(0)), *sources)
            subtracts = self.__name__ == "subtract" and self._loop_for(dtype) == dtype
            how = "sum" if subtracts else self._native(dtype).scatter
            # Converting them first lets values of any width take one scatter.
            if kind_of(dtype) == kind_of(x.dtype) and (is_inexact(dtype) or how in ("sum", "prod")):
                dtype = x.dtype
            values = [apart_from(x, source.on(x.device, dtype)) for source in sources]
            if not dtype == x.dtype == self._loop_for(dtype):
                how = None
            elif subtracts:
                values = [-values[0]]
            if how == "sum" and key and all(getattr(i, "dtype", None) == torch.int64 for i in key):
                # This needs no place for each element of the target.
                shape = broadcast(*(index.shape for index in key)) + x.shape[len(key) :]
                x.index_put_(key, assignable(values[0], shape), accumulate=True)
                return
            places = torch.arange(x.numel(), device=x.device).view(x.shape)[key]
            values = [assignable(each, places.shape).flatten() for each in values]
            with updating(x, flat=True) as flat:
                if how:
                    flat.scatter_reduce_(0, places.flatten(), values[0], how)
                elif places.numel():
                    update_in_rounds(self, flat, places.flatten(), values)


def _as_terms(x: Tensor, axes: Axes) -> Tensor:
    """What adds up to the first slice less the others, along one axis or none."""
    if not axes:
        return x
    is_first = along(torch.arange(x.shape[axes[0]], device=x.device) == 0, axes[0], x.ndim)
    return torch.where(is_first, x, -x)


def _usable_index(index: Any, target: Tensor) -> Any:
    if not isinstance(index, list | tuple | Tensor | numpy.ndarray):
        return index
    source = operand(index)
    if is_inexact(source.dtype) and 0 not in source.shape:
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    dtype = torch.bool if source.dtype == torch.bool else torch.int64
    return apart_from(target, source.on(target.device, dtype))
