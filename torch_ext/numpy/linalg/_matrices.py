"""What goes into `torch.linalg`, and what comes out."""

import contextlib
from collections.abc import Iterator

import torch
from numpy.linalg import LinAlgError
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, Operand, operand, together
from torch_ext.numpy._promotion import complex_of, inexact, precise, promote


@contextlib.contextmanager
def numpy_errors() -> Iterator[None]:
    try:
        yield
    except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
        raise LinAlgError(str(error)) from None


def matrices(a: ArrayLike, square: bool = False) -> Operand:
    source = operand(a)
    if source.ndim < 2:
        raise LinAlgError(f"an array of shape {source.shape} is no matrix, nor a stack of them")
    if square and source.shape[-1] != source.shape[-2]:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, not {source.shape}")
    return source


class Problem:
    """The arguments, in a dtype that holds them all exactly and that LAPACK has."""

    def __init__(self, *sources: Operand, in_double: bool = False) -> None:
        self._dtype = inexact(promote(*(source.dtype for source in sources)))
        held = [precise(source.held_dtype) for source in sources]
        self.inputs = together(*sources, dtype=promote(*held, *[torch.float64] * in_double))
        self.x = self.inputs[0]

    def result(self, x: Tensor) -> Tensor:
        """Rounded to the precision of the arguments."""
        real = self._dtype.to_real()
        return x.resolve_conj().to(complex_of(real) if x.is_complex() else real)
