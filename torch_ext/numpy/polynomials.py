"""Polynomials, as coefficients from the highest power down."""

import torch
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
from torch_ext.numpy._promotion import inexact, promote, widened
from torch_ext.numpy._shapes import broadcast, with_ndim
from torch_ext.numpy.convolution import convolve
from torch_ext.numpy.elementwise import add, divide, multiply, subtract

__all__ = ["polyadd", "polyder", "polyint", "polymul", "polysub", "polyval"]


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
