"""Norms, condition numbers and ranks."""

import math

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._promotion import inexact, precise
from torch_ext.numpy._reduction import Reduction
from torch_ext.numpy._shapes import Axes, Axis, many_axes
from torch_ext.numpy.linalg._factors import svd, svdvals
from torch_ext.numpy.linalg._matrices import Problem, matrices
from torch_ext.numpy.reductions import amax, amin


def _vector_norm(x: Tensor, order: float, axes: Axes) -> Tensor:
    if x.numel() > 0 and axes:
        norms: Tensor = torch.linalg.vector_norm(x, order, axes, keepdim=True)
        return norms
    if order == -math.inf:
        return amin(x.abs(), axes, keepdims=True)
    sums = Reduction(x, axes, None).sum(x.abs())
    return sums.fill_(math.inf) if order < 0 else sums


def _matrix_norm(x: Tensor, order: float | str, rows: int, columns: int) -> Tensor:
    if order in (1, -1, math.inf, -math.inf):
        summed, axis = (rows, columns) if order in (1, -1) else (columns, rows)
        values = _vector_norm(x, 1, (summed,))
    elif order in (2, -2, "nuc"):
        singular = svdvals(x.movedim((rows, columns), (-2, -1)))
        values = singular[..., None].movedim((-2, -1), (rows, columns))
        axis = rows
    else:
        raise ValueError(f"invalid norm order {order!r} for matrices")
    if isinstance(order, str):
        return values.sum(axis, keepdim=True)
    if order < 0:
        return amin(values, axis, keepdims=True)
    return amax(values, axis, keepdims=True, initial=0)


def norm(
    x: ArrayLike, ord: float | str | None = None, axis: Axis = None, keepdims: bool = False
) -> Tensor:
    """A vector norm along one axis, or a matrix norm along two."""
    source = operand(x)
    values = to_tensor(source, inexact(source.dtype))
    axes = many_axes(axis, values.ndim)
    if (ord is not None or axis is not None) and len(axes) not in (1, 2):
        raise ValueError(f"a norm is over 1 or 2 axes, not {len(axes)}")
    if ord is None or (ord in ("fro", "f") and len(axes) == 2):
        result = _vector_norm(values, 2, axes)
    elif len(axes) == 2:
        result = _matrix_norm(values, ord, *axes)
    elif isinstance(ord, str):
        raise ValueError(f"invalid norm order {ord!r} for vectors")
    else:
        result = _vector_norm(values, float(ord), axes)
    return Reduction(values, axes, None).finish(result, keepdims)


def vector_norm(
    x: ArrayLike, /, *, axis: Axis = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    """The norm of the elements along any number of axes, as one vector."""
    if isinstance(ord, str):
        raise ValueError(f"invalid norm order {ord!r} for vectors")
    source = operand(x)
    values = to_tensor(source, inexact(source.dtype))
    axes = many_axes(axis, values.ndim)
    rows, along = (values, axes) if axes else (values[None], (0,))
    norms = _vector_norm(rows, 2.0 if ord is None else float(ord), along)
    return Reduction(values, axes, None).finish(norms if axes else norms[0], keepdims)


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """The norm of the matrices in the last two axes."""
    return norm(x, ord, (-2, -1), keepdims)


def cond(x: ArrayLike, p: float | str | None = None) -> Tensor:
    """The condition number in a matrix norm. It is infinite for a singular matrix."""
    by_singular_values = p in (None, 2, -2)
    problem = Problem(matrices(x, square=not by_singular_values))
    if 0 in problem.x.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    if by_singular_values:
        singular = svdvals(problem.x)
        ratio = (
            singular[..., -1] / singular[..., 0]
            if p == -2
            else singular[..., 0] / singular[..., -1]
        )
    else:
        inverse, failure = torch.linalg.inv_ex(problem.x)
        is_singular = failure > 0
        inverse = inverse.masked_fill(is_singular[..., None, None], 0)
        ratio = norm(problem.x, p, (-2, -1)) * norm(inverse, p, (-2, -1))
        ratio = ratio.masked_fill(is_singular, math.nan)
    has_nan = problem.x.isnan().any((-2, -1))
    return problem.result(ratio.masked_fill(ratio.isnan() & ~has_nan, math.inf))


def matrix_rank(
    A: ArrayLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Tensor:
    """How many singular values are above `tol`, or above `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    source = operand(A)
    if source.ndim < 2:
        return to_tensor(source, torch.bool).any().long()
    # The rounding of a float32 decomposition could pass the default limit.
    singular = svd(Problem(source, in_double=True).x, compute_uv=False, hermitian=hermitian)
    if rtol is None:
        rtol = max(source.shape[-2:]) * torch.finfo(precise(source.held_dtype)).eps
    limit = operand(rtol if tol is None else tol).on(singular.device, torch.float64)[..., None]
    ranks: Tensor = (singular > (limit * singular[..., :1] if tol is None else limit)).sum(-1)
    return ranks
