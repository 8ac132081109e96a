"""Linear systems, inverses and determinants."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, each_on_device, operand, to_tensor
from torch_ext.numpy._promotion import precise
from torch_ext.numpy._shapes import broadcast, many_axes
from torch_ext.numpy.linalg._factors import qr, svd
from torch_ext.numpy.linalg._matrices import Problem, matrices, numpy_errors
from torch_ext.numpy.reshaping import reshape


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def det(a: ArrayLike) -> Tensor:
    """The determinant."""
    problem = Problem(matrices(a, square=True))
    return problem.result(torch.linalg.det(problem.x))


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    problem = Problem(matrices(a, square=True))
    return SlogdetResult(*map(problem.result, torch.linalg.slogdet(problem.x)))


@numpy_errors()
def inv(a: ArrayLike) -> Tensor:
    """The inverse."""
    problem = Problem(matrices(a, square=True))
    return problem.result(torch.linalg.inv(problem.x))


@numpy_errors()
def solve(a: ArrayLike, b: ArrayLike) -> Tensor:
    """The x of `a @ x = b`. Only a `b` with one axis is a vector."""
    problem = Problem(matrices(a, square=True), operand(b))
    left, right = problem.inputs
    columns = right[:, None] if right.ndim == 1 else right
    if right.ndim == 0 or columns.shape[-2] != left.shape[-1]:
        raise ValueError(f"solve: shapes {tuple(left.shape)} and {tuple(right.shape)} do not fit")
    batch = broadcast(left.shape[:-2], columns.shape[:-2])
    # With all its batch axes, PyTorch cannot take it for a stack of vectors.
    x = torch.linalg.solve(left, columns.expand(*batch, -1, -1))
    return problem.result(x.squeeze(-1) if right.ndim == 1 else x)


def tensorinv(a: ArrayLike, ind: int = 2) -> Tensor:
    """The inverse under `tensordot` over `ind` axes."""
    x = to_tensor(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    inverse = inv(reshape(x, (math.prod(x.shape[ind:]), -1)))
    return inverse.reshape(x.shape[ind:] + x.shape[:ind])


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Tensor:
    """The x of `tensordot(a, x, x.ndim) = b`. `axes` of `a` move to its end first."""
    left, right = each_on_device(a, b)
    if axes is not None:
        left = left.movedim(many_axes(axes, left.ndim), tuple(range(-len(axes), 0)))
    shape = left.shape[right.ndim - left.ndim :]
    if left.numel() != (count := math.prod(shape)) ** 2:
        raise LinAlgError("Input arrays must satisfy prod(a.shape[b.ndim:]) == prod(b.shape)")
    return solve(left.reshape(count, count), right.reshape(-1)).reshape(shape)


def _reciprocals_above(singular: Tensor, share: Tensor | float) -> Tensor:
    """Zero for the values up to that share of the largest."""
    counts = singular > share * singular[..., :1]
    return singular.masked_fill(~counts, math.inf).reciprocal()


_NOT_GIVEN = -1.0


def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = _NOT_GIVEN,
) -> Tensor:
    """The pseudo-inverse. Its default cutoff needs double precision."""
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    source = matrices(a)
    problem = Problem(source, in_double=True)
    if rcond is None:
        by_size = max(source.shape[-2:]) * torch.finfo(precise(source.held_dtype)).eps
        rcond = 1e-15 if rtol is _NOT_GIVEN else by_size if rtol is None else rtol
    u, singular, vh = svd(problem.x, full_matrices=False, hermitian=hermitian)
    share = operand(rcond).on(u.device, torch.float64)[..., None]
    return problem.result(vh.mH @ (_reciprocals_above(singular, share)[..., None] * u.mH))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The smallest x of least `|a @ x - b|`, the squared residuals, the rank, the singular values.

    Its default cutoff needs double precision.
    """
    problem = Problem(operand(a), operand(b), in_double=True)
    left, given = problem.inputs
    right = given[:, None] if given.ndim == 1 else given
    if left.ndim != 2 or right.ndim != 2 or len(left) != len(right):
        raise LinAlgError(f"lstsq: shapes {tuple(left.shape)} and {tuple(given.shape)} do not fit")
    rows, unknowns = left.shape
    eps = torch.finfo(torch.float64).eps
    share = eps * max(rows, unknowns) if rcond is None else rcond if 0 < rcond < 1 else eps / 2
    if rows > 2 * (unknowns + right.shape[1]) and not (left.requires_grad or right.requires_grad):
        # The triangular factor of both is a small problem with the same answers.
        left, right = qr(torch.cat([left.mT, right.mT]).mT, "r").tensor_split([unknowns], 1)
    u, singular, vh = svd(left, full_matrices=False)
    reciprocals = _reciprocals_above(singular, share)
    x = vh.mH @ (reciprocals[:, None] * (u.mH @ right))
    rank = reciprocals.count_nonzero().int()
    residuals = singular.new_empty(0)
    if rows > unknowns and rank == unknowns:
        residuals = torch.linalg.vector_norm(left @ x - right, dim=0).square()
    x = x.squeeze(1) if given.ndim == 1 else x
    return problem.result(x), problem.result(residuals), rank, problem.result(singular)
