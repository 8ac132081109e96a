"""Coordinates of grids, ranges on a logarithmic scale, and arrays written as slices."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsIndex

import torch
from numpy import index_exp, ndindex, s_
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, each_on_device, operand, result_dtype, together
from torch_ext.numpy._promotion import DTypeLike, as_dtype, chosen, inexact, promote
from torch_ext.numpy._shapes import along, as_shape, broadcast, one_axis, with_ndim
from torch_ext.numpy.creation import arange, linspace
from torch_ext.numpy.elementwise import sign
from torch_ext.numpy.joining import joined

__all__ = [
    "c_", "fromfunction", "geomspace", "index_exp", "indices", "ix_", "logspace", "meshgrid",
    "mgrid", "ndindex", "ogrid", "r_", "s_",
]  # fmt: skip


def _open_grid(vectors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(along(vector, axis, len(vectors)) for axis, vector in enumerate(vectors))


def _dense_grid(vectors: Sequence[Tensor]) -> Tensor:
    return torch.stack(torch.broadcast_tensors(*_open_grid(vectors)))


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[Tensor, ...]:
    """Each vector's coordinate at every point of their grid."""
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    grids = _open_grid([x.reshape(-1) for x in each_on_device(*xi)])
    if indexing == "xy" and len(grids) > 1:
        grids = tuple(grid.transpose(0, 1) for grid in grids)
    grids = grids if sparse or not grids else torch.broadcast_tensors(*grids)
    return tuple(x.clone(memory_format=torch.contiguous_format) if copy else x for x in grids)


def indices(dimensions: Sequence[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The index along each axis, of every element of that shape."""
    vectors = [arange(size).to(as_dtype(dtype)) for size in as_shape(dimensions)]
    if sparse:
        return _open_grid(vectors)
    return _dense_grid(vectors) if vectors else arange(0, dtype=dtype)


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """Calls the function once, with the indices along each axis."""
    return function(*meshgrid(*indices(shape, dtype, sparse=True), indexing="ij"), **kwargs)


def ix_(*args: ArrayLike) -> tuple[Tensor, ...]:
    """Indices that select the crossings of these indices or masks."""
    vectors = each_on_device(*args)
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    # An empty list holds floats.
    vectors = [
        x if len(x) or hasattr(given, "dtype") else x.long()
        for x, given in zip(vectors, args, strict=True)
    ]
    return _open_grid([x.nonzero()[:, 0] if x.dtype == torch.bool else x for x in vectors])


def _range_of(span: slice, dtype: torch.dtype | None = None) -> Tensor:
    """An imaginary step is a count of points, the last of which is the stop."""
    start = 0 if span.start is None else span.start
    if span.step is not None and operand(span.step).dtype.is_complex:
        return linspace(start, span.stop, int(abs(span.step)), dtype=dtype)
    return arange(start, span.stop, span.step, dtype)


class _Grid:
    """`mgrid[0:4, -1:1:50j]` is the grid of these ranges, and `ogrid` one that broadcasts to it."""

    def __init__(self, is_open: bool) -> None:
        self._is_open = is_open

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _range_of(key)
        ends = [end for span in key for end in (span.start, span.stop, span.step)]
        dtype = promote(*(operand(end).dtype.to_real() for end in ends if end is not None))
        vectors = [_range_of(span, dtype) for span in key]
        return _open_grid(vectors) if self._is_open else _dense_grid(vectors)


mgrid = _Grid(is_open=False)
ogrid = _Grid(is_open=True)


class _Joiner:
    """`r_[0, 2:5, x]` joins along the first axis, and `c_` joins columns.

    Text in front gives the axis, the least number of axes, and where those of a smaller array go.
    """

    def __init__(self, *settings: int) -> None:
        self._settings = settings

    def __getitem__(self, key: Any) -> Tensor:
        items, given = list(key) if isinstance(key, tuple) else [key], []
        if items and isinstance(items[0], str):
            text = items.pop(0)
            if not all(part.strip().lstrip("-").isdigit() for part in text.split(",")):
                raise ValueError(f"unknown special directive {text!r}")
            given = [int(part) for part in text.split(",")][:3]
        axis, ndim, place = *given, *self._settings[len(given) :]
        if any(isinstance(item, str) for item in items):
            raise ValueError("special directives must be the first entry.")
        sources = [operand(_range_of(item) if isinstance(item, slice) else item) for item in items]
        dtype = result_dtype(*sources)
        for index, item in enumerate(items):
            if isinstance(item, slice) and dtype.to_real() == torch.float64:
                sources[index] = operand(_range_of(item, torch.float64))

        def raised(x: Tensor) -> Tensor:
            if not 0 < x.ndim < ndim:
                return with_ndim(x, ndim)
            first = one_axis(place, ndim - x.ndim + 1)
            return x.reshape((1,) * first + x.shape + (1,) * (ndim - x.ndim - first))

        return joined([raised(x) for x in together(*sources, dtype=dtype)], axis)


r_ = _Joiner(0, 1, -1)
c_ = _Joiner(-1, 2, 0)


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
) -> Tensor:
    """Powers of the base with evenly spaced exponents, computed in double precision."""
    sources = [operand(value) for value in (start, stop, base)]
    natural, ndim = inexact(result_dtype(*sources)), len(broadcast(*(s.shape for s in sources)))
    first, last, bases = together(*sources, dtype=promote(natural, torch.float64))
    powers = bases ** linspace(with_ndim(first, ndim), last, num, endpoint)
    return powers.to(chosen(dtype, natural)).movedim(0, one_axis(axis, ndim + 1))


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
) -> Tensor:
    """A geometric progression from `start` to `stop`, computed in double precision."""
    ends = operand(start), operand(stop)
    if not all(end.unmoved(torch.bool).all() for end in ends):
        raise ValueError("Geometric sequence cannot include zero")
    result_type = chosen(dtype, inexact(result_dtype(*ends)))
    first, last = together(*ends, dtype=promote(result_dtype(*ends), result_type, torch.float64))
    direction = sign(first)
    exponents = linspace((first / direction).log10(), (last / direction).log10(), num, endpoint)
    values = direction * 10.0**exponents
    values[:1] = first
    if endpoint and len(values) > 1:
        values[-1] = last
    return values.to(result_type).movedim(0, one_axis(axis, values.ndim))
