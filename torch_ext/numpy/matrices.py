"""Diagonals and triangles."""

import operator
from collections.abc import Callable
from typing import SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._operands import CURRENT_DEVICE, ArrayLike, operand, to_tensor
from torch_ext.numpy._outputs import Out, updating
from torch_ext.numpy._promotion import DTypeLike, accumulator
from torch_ext.numpy._shapes import as_shape, many_axes
from torch_ext.numpy.creation import arange, asarray, eye, ones
from torch_ext.numpy.rearranging import resize
from torch_ext.numpy.reductions import sum

__all__ = [
    "diag", "diag_indices", "diag_indices_from", "diagflat", "diagonal", "fill_diagonal",
    "identity", "mask_indices", "trace", "tri", "tril", "tril_indices", "tril_indices_from", "triu",
    "triu_indices", "triu_indices_from", "vander",
]  # fmt: skip


def identity(n: int, dtype: DTypeLike | None = None) -> Tensor:
    """A square matrix with ones on its diagonal."""
    return eye(n, dtype=dtype)


def diagonal(
    a: ArrayLike, offset: SupportsIndex = 0, axis1: SupportsIndex = 0, axis2: SupportsIndex = 1
) -> Tensor:
    """A view of a diagonal, as the last axis."""
    x = to_tensor(a)
    if x.ndim < 2:
        raise ValueError("a diagonal requires an array of at least two dimensions")
    return x.diagonal(operator.index(offset), *many_axes((axis1, axis2), x.ndim))


def trace(
    a: ArrayLike,
    offset: SupportsIndex = 0,
    axis1: SupportsIndex = 0,
    axis2: SupportsIndex = 1,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Tensor:
    """The sum along a diagonal."""
    return sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


def diagflat(v: ArrayLike, k: SupportsIndex = 0) -> Tensor:
    """A matrix with the flattened array on its k-th diagonal."""
    return to_tensor(v).reshape(-1).diag_embed(operator.index(k))


def diag(v: ArrayLike, k: SupportsIndex = 0) -> Tensor:
    """A matrix's k-th diagonal, or the matrix that has a vector there."""
    x = to_tensor(v)
    if x.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return diagflat(x, k) if x.ndim == 1 else diagonal(x, k)


def _check_cube(shape: tuple[int, ...]) -> None:
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"the array needs two or more axes of one length, but has shape {shape}")


def fill_diagonal(a: Tensor, val: ArrayLike, wrap: bool = False) -> None:
    """Writes values, over and over, on the main diagonal. With `wrap` it goes on in tall ones."""
    with updating(a) as x:
        if x.ndim != 2:
            _check_cube(tuple(x.shape))
        values = asarray(val, x.dtype, device=x.device)
        if values.numel() == 0 or x.numel() == 0:
            return
        if wrap and x.ndim == 2:
            places = torch.arange(0, x.numel(), x.shape[1] + 1, device=x.device)
            x.put_(places, resize(values, len(places)))
        else:
            line = x
            while line.ndim > 1:
                line = line.diagonal()
            line.copy_(resize(values, len(line)))


def diag_indices(n: int, ndim: int = 2) -> tuple[Tensor, ...]:
    """The indices of the main diagonal."""
    return (arange(n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[Tensor, ...]:
    """`diag_indices` for the shape of an array."""
    _check_cube(shape := operand(arr).shape)
    return diag_indices(shape[0], len(shape))


def _matrices(m: ArrayLike) -> Tensor:
    """A vector stands for each row of a square."""
    x = to_tensor(m)
    if x.ndim == 0:
        raise TypeError("a single number has no triangle")
    return x.expand(len(x), -1) if x.ndim == 1 else x


def tril(m: ArrayLike, k: SupportsIndex = 0) -> Tensor:
    """A copy with zeros above the k-th diagonal."""
    return _matrices(m).tril(operator.index(k))


def triu(m: ArrayLike, k: SupportsIndex = 0) -> Tensor:
    """A copy with zeros below the k-th diagonal."""
    return _matrices(m).triu(operator.index(k))


def _sizes(n: int, m: int | None) -> tuple[int, int]:
    return max(operator.index(n), 0), max(operator.index(n if m is None else m), 0)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Tensor:
    """Ones up to the k-th diagonal, and zeros above it."""
    return tril(ones(_sizes(N, M), dtype), k)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the lower triangle."""
    return torch.tril_indices(*_sizes(n, m), k, device=CURRENT_DEVICE).unbind()


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Tensor, ...]:
    """The rows and the columns of the upper triangle."""
    return torch.triu_indices(*_sizes(n, m), k, device=CURRENT_DEVICE).unbind()


def _matrix_shape(arr: ArrayLike) -> tuple[int, ...]:
    if len(shape := operand(arr).shape) != 2:
        raise ValueError("input array must be 2-d")
    return shape


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """`tril_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Tensor, ...]:
    """`triu_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


def mask_indices(
    n: int, mask_func: Callable[[Tensor, int], ArrayLike], k: int = 0
) -> tuple[Tensor, ...]:
    """The indices that a function such as `triu` keeps of a square."""
    return to_tensor(mask_func(ones((n, n), int), k)).nonzero(as_tuple=True)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Tensor:
    """A row of N powers for each element."""
    points = to_tensor(x)
    if points.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    (count,) = as_shape(len(points) if N is None else N)
    dtype = torch.float64 if points.dtype == torch.uint64 else accumulator(points.dtype)
    points = points.to(torch.int64 if dtype == torch.uint64 else dtype)
    is_first = torch.arange(count, device=points.device) == 0
    powers = torch.where(is_first, 1, points[:, None]).cumprod(1)
    return powers if increasing else powers.flip(1)
