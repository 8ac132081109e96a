"""Chains and powers of matrices, and the array API's stricter forms of some products."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import SupportsIndex

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy import matrices as diagonals
from torch_ext.numpy import products
from torch_ext.numpy._operands import ArrayLike, operand, to_tensor, together
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import DTypeLike, inexact, precise
from torch_ext.numpy._shapes import one_axis
from torch_ext.numpy.linalg._matrices import matrices
from torch_ext.numpy.linalg._solvers import inv
from torch_ext.numpy.products import dot, matmul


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
    """A square matrix to a whole power. A negative one inverts it."""
    source, exponent = matrices(a, square=True), operator.index(n)
    if exponent < 0:
        inverse = inv(to_tensor(source, precise(source.dtype)))
        return matrix_power(inverse, -exponent).to(inexact(source.dtype))
    x = to_tensor(source)
    if exponent == 0:
        return torch.eye(x.shape[-1], dtype=x.dtype, device=x.device).expand(x.shape).contiguous()
    result = x
    for bit in f"{exponent:b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, x) if bit == "1" else result
    return result


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: SupportsIndex = -1) -> Tensor:
    """The cross product of vectors of 3 elements."""
    sizes = [shape[one_axis(axis, len(shape))] for shape in (operand(x1).shape, operand(x2).shape)]
    if sizes != [3, 3]:
        raise ValueError(
            f"Both input arrays must be (arrays of) 3-dimensional vectors, not {sizes}"
        )
    return products.cross(x1, x2, axis=axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """All products of two vectors."""
    if operand(x1).ndim != 1 or operand(x2).ndim != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return products.outer(x1, x2)


def diagonal(x: ArrayLike, /, *, offset: SupportsIndex = 0) -> Tensor:
    """A view of a diagonal of the last two axes."""
    return diagonals.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: SupportsIndex = 0, dtype: DTypeLike | None = None) -> Tensor:
    """The sum along a diagonal of the last two axes."""
    return diagonals.trace(x, offset, -2, -1, dtype)
