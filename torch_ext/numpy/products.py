"""Products of vectors, matrices and tensors."""

import math
import operator
from collections.abc import Sequence
from typing import SupportsIndex, cast

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, together
from torch_ext.numpy._outputs import Out, deliver, destination_of
from torch_ext.numpy._promotion import (
    TO_NUMPY,
    Casting,
    DTypeLike,
    check_cast,
    chosen,
    promote,
    widened,
)
from torch_ext.numpy._shapes import (
    Axes,
    Axis,
    broadcast,
    in_order,
    many_axes,
    one_axis,
    with_ndim,
)
from torch_ext.numpy.elementwise import multiply, negative, subtract

__all__ = [
    "cross", "dot", "inner", "kron", "matmul", "matvec", "outer", "tensordot", "vdot", "vecdot",
    "vecmat",
]  # fmt: skip


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == torch.bool:
        return a.float() @ b.float() > 0
    return a @ b


def _contract(a: Tensor, b: Tensor, axes_a: Axes, axes_b: Axes) -> Tensor:
    summed = [a.shape[axis] for axis in axes_a]
    if summed != [b.shape[axis] for axis in axes_b]:
        raise ValueError(
            f"shapes {tuple(a.shape)} and {tuple(b.shape)} are not aligned "
            f"along axes {axes_a} and {axes_b}"
        )
    free_a = [axis for axis in range(a.ndim) if axis not in axes_a]
    free_b = [axis for axis in range(b.ndim) if axis not in axes_b]
    shape_a, shape_b = [a.shape[axis] for axis in free_a], [b.shape[axis] for axis in free_b]
    # A side without free axes stays a vector, which has quicker kernels.
    rows = [math.prod(shape_a)] if free_a else []
    columns = [math.prod(shape_b)] if free_b else []
    left = a.permute([*free_a, *axes_a]).reshape([*rows, math.prod(summed)])
    right = b.permute([*axes_b, *free_b]).reshape([math.prod(summed), *columns])
    return _matmul(left, right).reshape(shape_a + shape_b)


def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Tensor:
    """Sums products over the last axis of `a` and the second to last, or only, axis of `b`."""
    x, y = together(a, b)
    if (destination := destination_of(out)) is not None:
        out_dtype = operand(destination).dtype
        if not numpy.can_cast(TO_NUMPY[x.dtype], TO_NUMPY[out_dtype]):
            raise ValueError(f"an `out` of {out_dtype} cannot hold a product of {x.dtype}")
    if x.ndim == 0 or y.ndim == 0:
        return deliver(x * y, out)
    if x.ndim <= 2 and y.ndim <= 2 and x.shape[-1] == len(y):
        return deliver(_matmul(x, y), out)
    return deliver(_contract(x, y, (x.ndim - 1,), (max(y.ndim - 2, 0),)), out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """The dot product of the flattened arrays, the first one conjugated."""
    x, y = together(a, b)
    return _contract(x.conj().reshape(-1), y.reshape(-1), (0,), (0,))


def inner(a: ArrayLike, b: ArrayLike, /) -> Tensor:
    """Sums products over the last axes."""
    x, y = together(a, b)
    return x * y if x.ndim == 0 or y.ndim == 0 else _contract(x, y, (x.ndim - 1,), (y.ndim - 1,))


def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Tensor:
    """All products of two flattened arrays."""
    x, y = together(a, b)
    return multiply(x.reshape(-1, 1), y.reshape(1, -1), out)


def _factors(
    name: str,
    x1: ArrayLike,
    x2: ArrayLike,
    dtype: DTypeLike | None,
    casting: Casting,
    ndims: tuple[int, int],
) -> list[Tensor]:
    sources = operand(x1), operand(x2)
    common = chosen(dtype, promote(*(source.dtype for source in sources)))
    for source, ndim in zip(sources, ndims, strict=True):
        if dtype is not None:
            check_cast(f"an input of {name}", source.dtype, common, casting)
        if source.ndim < ndim:
            raise ValueError(f"an input of {name} has shape {source.shape}, but needs {ndim} axes")
    return together(*sources, dtype=common)


def matmul(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Out = None,
    *,
    axes: Sequence[Axis] | None = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
) -> Tensor:
    """The matrix product, broadcast over leading axes. `axes` says where the matrices are."""
    a, b = _factors("matmul", x1, x2, dtype, casting, ndims=(1, 1))
    if axes is not None:
        if len(axes) != 3:
            raise ValueError("`axes` needs an entry for each input, and one for the result")
        a, b = (x.movedim(*_core_axes(x, axis, 2)) for x, axis in zip((a, b), axes, strict=False))
    if a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"matmul: shapes {tuple(a.shape)} and {tuple(b.shape)} are not aligned")
    broadcast(a.shape[:-2], b.shape[:-2])
    result = _matmul(a, b)
    if axes is not None:
        result = result.movedim(*_core_axes(result, axes[2], (a.ndim > 1) + (b.ndim > 1))[::-1])
    return in_order(result, order) if out is None else deliver(result, out, casting)


def _core_axes(x: Tensor, axis: Axis, count: int) -> tuple[Axes, Axes]:
    """Where a matrix's axes are, and where a product has them."""
    given, count = many_axes(axis, x.ndim), min(count, x.ndim)
    if len(given) != count:
        raise ValueError(f"`axes` has {axis} for an operand with {count} core axes")
    return given, tuple(range(x.ndim - count, x.ndim))


def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Out = None,
    *,
    axis: SupportsIndex = -1,
    keepdims: bool = False,
    casting: Casting = "same_kind",
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The dot products along an axis, the first one conjugated, broadcast over the others."""
    pair = _factors("vecdot", x1, x2, dtype, casting, ndims=(1, 1))
    a, b = (x.movedim(one_axis(axis, x.ndim), -1) for x in pair)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: vectors of {a.shape[-1]} and {b.shape[-1]} are not aligned")
    broadcast(a.shape, b.shape)
    wide = widened(a.dtype)
    sums = (a.conj().to(wide) * b.to(wide)).sum(-1, dtype=wide).to(a.dtype)
    return deliver(sums.unsqueeze(operator.index(axis)) if keepdims else sums, out, casting)


def matvec(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Out = None,
    *,
    casting: Casting = "same_kind",
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Matrices times vectors, broadcast over leading axes."""
    a, b = _factors("matvec", x1, x2, dtype, casting, ndims=(2, 1))
    return deliver(matmul(a, b[..., None]).squeeze(-1), out, casting)


def vecmat(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    out: Out = None,
    *,
    casting: Casting = "same_kind",
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Conjugated vectors times matrices, broadcast over leading axes."""
    a, b = _factors("vecmat", x1, x2, dtype, casting, ndims=(1, 2))
    return deliver(matmul(a.conj()[..., None, :], b).squeeze(-2), out, casting)


def tensordot(a: ArrayLike, b: ArrayLike, axes: SupportsIndex | Sequence[Axis] = 2) -> Tensor:
    """Sums products over pairs of axes, or over the last `axes` of `a` and the first of `b`."""
    x, y = together(a, b)
    if isinstance(axes, Sequence) or getattr(axes, "ndim", 0) > 0:
        axes_a, axes_b = cast(Sequence[Axis], axes)
    else:
        axes_a, axes_b = range(-operator.index(axes), 0), range(operator.index(axes))
    return _contract(x, y, many_axes(axes_a, x.ndim), many_axes(axes_b, y.ndim))


def kron(a: ArrayLike, b: ArrayLike) -> Tensor:
    """The Kronecker product."""
    x, y = together(a, b)
    x, y = with_ndim(x, y.ndim), with_ndim(y, x.ndim)
    blocks = x.reshape([size for outer_size in x.shape for size in (outer_size, 1)])
    within = y.reshape([size for inner_size in y.shape for size in (1, inner_size)])
    return (blocks * within).reshape(list(map(operator.mul, x.shape, y.shape)))


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: SupportsIndex = -1,
    axisb: SupportsIndex = -1,
    axisc: SupportsIndex = -1,
    axis: SupportsIndex | None = None,
) -> Tensor:
    """The cross product. A vector of 2 elements lies in the plane, and two give only z."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = together(a, b)
    if x.ndim == 0 or y.ndim == 0:
        raise ValueError("cross does not take single numbers")
    u, v = x.unbind(one_axis(axisa, x.ndim)), y.unbind(one_axis(axisb, y.ndim))
    if len(u) not in (2, 3) or len(v) not in (2, 3):
        raise ValueError(f"cross needs vectors of 2 or 3 elements, not {len(u)} and {len(v)}")

    def minor(i: int, j: int) -> Tensor:
        """u[i] v[j] - u[j] v[i]. A missing element's term is left out, as 0 * inf is NaN."""
        if i >= len(u) or j >= len(v):
            return negative(multiply(u[j], v[i]))
        if j >= len(u) or i >= len(v):
            return multiply(u[i], v[j])
        return subtract(multiply(u[i], v[j]), multiply(u[j], v[i]))

    z = minor(0, 1)
    if len(u) == len(v) == 2:
        return z
    return torch.stack([minor(1, 2), minor(2, 0), z], one_axis(axisc, z.ndim + 1))
