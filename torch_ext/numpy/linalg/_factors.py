"""Factorizations, eigenvalues and singular values."""

from typing import Any, NamedTuple

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike
from torch_ext.numpy.linalg._matrices import Problem, matrices, numpy_errors


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


@numpy_errors()
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """The triangular factor of a positive definite matrix."""
    problem = Problem(matrices(a, square=True))
    return problem.result(torch.linalg.cholesky(problem.x, upper=upper))


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """An orthonormal and a triangular factor. Mode "r" gives the second, "raw" the reflectors."""
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"Unrecognized mode {mode!r}")
    problem = Problem(matrices(a))
    if mode == "raw":
        reflectors, scales = torch.geqrf(problem.x)
        return problem.result(reflectors.mT), problem.result(scales)
    # The gradient of R needs Q.
    factors = torch.linalg.qr(
        problem.x, "reduced" if mode == "r" and problem.x.requires_grad else mode
    )
    return problem.result(factors.R) if mode == "r" else QRResult(*map(problem.result, factors))


def _finite_problem(a: ArrayLike) -> Problem:
    problem = Problem(matrices(a, square=True))
    if not problem.x.isfinite().all():
        raise LinAlgError("Array must not contain infs or NaNs")
    return problem


def _real_if_possible(problem: Problem, values: Tensor, *others: Tensor) -> list[Tensor]:
    is_real = not problem.x.is_complex() and not values.imag.any()
    return [problem.result(x.real.clone() if is_real else x) for x in (values, *others)]


@numpy_errors()
def eig(a: ArrayLike) -> EigResult:
    """Eigenvalues and right eigenvectors. They are real if the matrix and all values are."""
    problem = _finite_problem(a)
    return EigResult(*_real_if_possible(problem, *torch.linalg.eig(problem.x)))


@numpy_errors()
def eigvals(a: ArrayLike) -> Tensor:
    """The eigenvalues of `eig`."""
    problem = _finite_problem(a)
    return _real_if_possible(problem, torch.linalg.eigvals(problem.x))[0]


def _triangle(letter: str) -> str:
    if letter.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return letter.upper()


@numpy_errors()
def eigh(a: ArrayLike, UPLO: str = "L") -> EigResult:
    """Rising eigenvalues and their vectors, of the Hermitian matrix that a triangle stands for."""
    triangle, problem = _triangle(UPLO), Problem(matrices(a, square=True))
    return EigResult(*map(problem.result, torch.linalg.eigh(problem.x, triangle)))


@numpy_errors()
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    triangle, problem = _triangle(UPLO), Problem(matrices(a, square=True))
    return problem.result(torch.linalg.eigvalsh(problem.x, triangle))


@numpy_errors()
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition, or without `compute_uv` only the falling values."""
    problem = Problem(matrices(a, square=hermitian))
    x = problem.x
    if hermitian:
        x = x.tril() + x.tril(-1).mH
    if not compute_uv:
        return problem.result(torch.linalg.svdvals(x))
    return SVDResult(*map(problem.result, torch.linalg.svd(x, bool(full_matrices))))


def svdvals(x: ArrayLike, /) -> Tensor:
    """The singular values, from the largest down."""
    values: Tensor = svd(x, compute_uv=False)
    return values
