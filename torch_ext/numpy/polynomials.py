"""Polynomials, as coefficients from the highest power down."""

import warnings
from typing import Any

import torch
from numpy.exceptions import RankWarning
from torch import Tensor

from torch_ext.numpy._operands import (
    ArrayLike,
    Operand,
    device_of,
    operand,
    result_dtype,
    to_tensor,
    together,
)
from torch_ext.numpy._promotion import complex_of, inexact, is_inexact, promote, widened
from torch_ext.numpy._shapes import broadcast, with_ndim
from torch_ext.numpy.convolution import convolve
from torch_ext.numpy.elementwise import add, divide, multiply, subtract
from torch_ext.numpy.linalg import eigvals, inv, lstsq
from torch_ext.numpy.matrices import vander
from torch_ext.numpy.rearranging import trim_zeros
from torch_ext.numpy.sorting import sort

__all__ = [
    "poly", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub", "polyval",
    "roots",
]  # fmt: skip

# NumPy drops a remainder's leading terms up to this size.
_NEGLIGIBLE = 1e-8


def _coefficients(p: ArrayLike) -> Operand:
    source = operand(p)
    if source.ndim == 0:
        raise TypeError("coefficients must be a sequence, not a single number")
    return source


def _of_one_degree(a1: ArrayLike, a2: ArrayLike) -> list[Tensor]:
    pair = [with_ndim(p, 1) for p in together(a1, a2)]
    length = max(map(len, pair))
    return [torch.cat([p.new_zeros(length - len(p), *p.shape[1:]), p]) for p in pair]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The sum of two polynomials."""
    return add(*_of_one_degree(a1, a2))


def polysub(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The difference of two polynomials."""
    return subtract(*_of_one_degree(a1, a2))


def _without_leading_zeros(source: Operand, dtype: torch.dtype) -> Tensor:
    p = with_ndim(source.unmoved(dtype), 1)
    if p.ndim > 1:
        raise ValueError(f"a polynomial must be 1-d, but has shape {source.shape}")
    is_nonzero = p.bool().tolist()
    return p[is_nonzero.index(True) :] if True in is_nonzero else p.new_zeros(1)


def polymul(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """The product of two polynomials, without their leading zeros."""
    first, second = operand(a1), operand(a2)
    dtype = promote(first.dtype, second.dtype)
    return convolve(_without_leading_zeros(first, dtype), _without_leading_zeros(second, dtype))


def _order(m: int) -> int:
    if int(m) < 0:
        raise ValueError(f"the order must not be negative, but is {m}")
    return int(m)


def _countdown(p: Tensor) -> Tensor:
    return torch.arange(len(p), 0, -1, device=p.device)


def polyder(p: ArrayLike, m: int = 1) -> Tensor:
    """The m-th derivative."""
    result = to_tensor(_coefficients(p))
    for _ in range(_order(m)):
        result = multiply(result[:-1], _countdown(result[:-1]))
    return result


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike | None = None) -> Tensor:
    """The m-th antiderivative. `k` holds each step's constant, or one for all."""
    order, source, given = _order(m), _coefficients(p), operand(0 if k is None else k)
    if order == 0:
        return to_tensor(source)
    result, constants = together(source, given, dtype=inexact(result_dtype(source, given)))
    constants = constants.reshape(-1).expand(order) if constants.numel() == 1 else constants
    if result.ndim > 1 or constants.ndim > 1 or len(constants) < order:
        raise ValueError(f"p must be 1-d, and k one number or at least {order} of them")
    for step in range(order):
        result = torch.cat([divide(result, _countdown(result)), constants[step : step + 1]])
    return result


def polyval(p: ArrayLike, x: ArrayLike) -> Tensor:
    """The polynomial's value at each x, by Horner's rule."""
    source, points = _coefficients(p), operand(x)
    broadcast(source.shape[1:], points.shape)
    dtype = promote(source.dtype, points.dtype)
    at = points.on(device_of(source, points), widened(dtype))
    if source.ndim > 1 or at.ndim == 0:
        coefficients = source.on(at.device, at.dtype)
    elif isinstance(source.value, Tensor) and source.value.device == at.device:
        # A cast of its own would be a second kernel. Each 0-d coefficient yields to x.
        coefficients = source.value
    else:
        # Single numbers from the CPU become the kernel's arguments.
        coefficients = source.unmoved(at.dtype)
    result = torch.zeros_like(at)
    for coefficient in coefficients:
        result = result * at + coefficient
    return result.to(dtype)


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[Tensor, Tensor]:
    """The quotient, and the remainder without its leading zeros."""
    dtype = inexact(promote(operand(u).dtype, operand(v).dtype))
    rest, divisor = (with_ndim(p, 1) for p in together(u, v, dtype=promote(dtype, torch.float64)))
    terms = []
    while len(rest) >= len(divisor):
        terms.append(rest[:1] / divisor[0])
        rest = torch.cat([rest[1 : len(divisor)] - terms[-1] * divisor[1:], rest[len(divisor) :]])
    quotient = torch.cat(terms) if terms else rest.new_zeros(1)
    counts = [*(~(rest.abs() <= _NEGLIGIBLE)).tolist()[:-1], True]
    rest = rest[counts.index(True) :] if len(rest) else rest.new_zeros(1)
    return quotient.to(dtype), rest.to(dtype, copy=True)


def poly(seq_of_zeros: ArrayLike) -> Tensor:
    """The polynomial with these roots, or a square matrix's characteristic one."""
    source = operand(seq_of_zeros)
    dtype = inexact(source.dtype)
    zeros = with_ndim(to_tensor(source, promote(dtype, torch.float64)), 1)
    if zeros.ndim == 2 and 0 < len(zeros) == zeros.shape[1]:
        zeros = eigvals(zeros)
    if zeros.ndim != 1:
        raise ValueError("input must be 1d or non-empty square 2d array.")
    if len(zeros) == 0:
        return zeros.new_ones((), dtype=dtype.to_real())
    result, nothing = zeros.new_ones(1), zeros.new_zeros(1)
    for zero in zeros:
        result = torch.cat([result, nothing]) - zero * torch.cat([nothing, result])
    if zeros.is_complex() and not sort(zeros).equal(sort(zeros.conj())):
        return result.to(complex_of(dtype.to_real()))
    return result.real.to(dtype.to_real(), copy=True)


def roots(p: ArrayLike) -> Tensor:
    """The zeros, as the eigenvalues of the companion matrix."""
    source = operand(p)
    if source.ndim > 1:
        raise ValueError("Input must be a rank-1 array.")
    dtype = inexact(source.dtype)
    leading = trim_zeros(with_ndim(to_tensor(source, promote(dtype, torch.float64)), 1), "f")
    core = trim_zeros(leading, "b")
    found = core.real[:0]
    if len(core) > 1:
        companion = core.new_ones(len(core) - 2).diag_embed(-1)
        companion[0] = -core[1:] / core[0]
        found = eigvals(companion)
    found = torch.cat([found, found.new_zeros(len(leading) - len(core))])
    return found.to(complex_of(dtype.to_real()) if found.is_complex() else dtype.to_real())


def _check_samples(x: Operand, y: Operand, weights: list[Operand]) -> None:
    if x.ndim != 1 or x.shape == (0,):
        raise TypeError("expected a non-empty 1D vector for x")
    if y.ndim not in (1, 2):
        raise TypeError("expected 1D or 2D array for y")
    if y.shape[:1] != x.shape or any(each.shape != x.shape for each in weights):
        raise TypeError("expected x, y and w to have the same length")


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of least squared error, computed in double precision."""
    terms = _order(deg) + 1
    sources = [operand(value) for value in (x, y, w) if value is not None]
    _check_samples(sources[0], sources[1], sources[2:])
    dtype = widened(inexact(promote(*(source.dtype for source in sources))))
    points, heights, *weights = together(*sources, dtype=promote(dtype, torch.float64))
    if rcond is None:
        held = sources[0].held_dtype
        rcond = len(points) * torch.finfo(held if is_inexact(held) else torch.float64).eps
    powers, columns = vander(points, terms), heights if heights.ndim == 2 else heights[:, None]
    if weights:
        powers, columns = powers * weights[0][:, None], columns * weights[0][:, None]
    scale = torch.linalg.vector_norm(powers, dim=0)
    powers = powers / scale
    fitted, residuals, rank, singular = lstsq(powers, columns, rcond)
    fitted = (fitted / scale[:, None]).view(terms, *heights.shape[1:]).to(dtype)
    if full:
        real = dtype.to_real()
        return (
            fitted,
            residuals.to(real),
            rank,
            singular.to(real),
            points.new_tensor(rcond, dtype=real),
        )
    if rank != terms:
        warnings.warn("Polyfit may be poorly conditioned", RankWarning, stacklevel=2)
    if not cov:
        return fitted
    covariance = inv(powers.T @ powers) / scale.outer(scale)
    covariance = covariance if heights.ndim == 1 else covariance[:, :, None]
    if cov != "unscaled":
        if len(points) <= terms:
            raise ValueError("the number of data points must exceed order to scale the covariance")
        covariance = multiply(covariance, residuals / (len(points) - terms))
    return fitted, covariance.to(dtype)
