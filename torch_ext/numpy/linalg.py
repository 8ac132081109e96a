"""`numpy.linalg`: chains and powers of matrices, and norms."""

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import SupportsIndex

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, to_tensor, together
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import inexact, precise, widened
from torch_ext.numpy._reduction import Reduction
from torch_ext.numpy._shapes import Axes, Axis, many_axes
from torch_ext.numpy.products import dot, matmul
from torch_ext.numpy.reductions import amax, amin

__all__ = ["LinAlgError", "matmul", "matrix_power", "multi_dot", "norm"]


@contextlib.contextmanager
def _numpy_errors() -> Iterator[None]:
    try:
        yield
    except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
        raise LinAlgError(str(error)) from None


def multi_dot(arrays: Sequence[ArrayLike], *, out: Out = None) -> Tensor:
    """A chain of matrix products in the cheapest order. The first and last may be vectors."""
    if len(arrays) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1], out)
    chain = together(*arrays)
    shapes = [tuple(x.shape) for x in chain]
    if {len(shapes[0]), len(shapes[-1])} - {1, 2} or any(len(s) != 2 for s in shapes[1:-1]):
        raise LinAlgError(f"multi_dot needs matrices, with vectors only at the ends, not {shapes}")
    if any(left[-1] != right[0] for left, right in itertools.pairwise(shapes)):
        raise ValueError(f"shapes {shapes} are not aligned")
    if chain[0].dtype == torch.bool:
        return deliver(functools.reduce(dot, chain), out)
    return deliver(torch.linalg.multi_dot(chain), out)


def matrix_power(a: ArrayLike, n: SupportsIndex) -> Tensor:
    """A square matrix to a whole power. A negative one inverts it, through the CPU."""
    source, exponent = operand(a), operator.index(n)
    if source.ndim < 2 or source.shape[-1] != source.shape[-2]:
        raise LinAlgError(f"matrix_power needs square matrices, not shape {source.shape}")
    if exponent < 0:
        with _numpy_errors():
            inverse = torch.linalg.inv(to_tensor(source, precise(source.dtype)))
        return matrix_power(inverse, -exponent).to(inexact(source.dtype))
    x = to_tensor(source)
    if exponent == 0:
        return torch.eye(x.shape[-1], dtype=x.dtype, device=x.device).expand(x.shape).contiguous()
    result = x
    for bit in f"{exponent:b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, x) if bit == "1" else result
    return result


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
        with _numpy_errors():
            singular = torch.linalg.svdvals(
                x.movedim((rows, columns), (-2, -1)).to(widened(x.dtype))
            )
        values = singular[..., None].movedim((-2, -1), (rows, columns)).to(x.dtype.to_real())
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
    """A vector norm along one axis, or a matrix norm along two.

    Matrix norms of order 2, -2 and "nuc" find their singular values through the CPU.
    """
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
