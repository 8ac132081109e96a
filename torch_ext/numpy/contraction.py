"""Einstein's summation convention. NumPy reads the subscripts and picks the order of products."""

import functools
import string
from typing import Any

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import operand, together
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import Casting, DTypeLike, check_cast, chosen, is_inexact, promote
from torch_ext.numpy._shapes import in_order

__all__ = ["einsum", "einsum_path"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _spelt(labels: Any) -> str:
    if any(label is not ... and not 0 <= label < len(_LETTERS) for label in labels):
        raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
    return "".join("..." if label is ... else _LETTERS[label] for label in labels)


def _equation_and_arrays(arguments: tuple[Any, ...]) -> tuple[str, tuple[Any, ...]]:
    """The other form has a list of numbers after each array, and perhaps one for the result."""
    if len(arguments) < 2:
        raise ValueError("einsum needs subscripts, and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]
    inputs = ",".join(map(_spelt, arguments[1::2]))
    return inputs + (f"->{_spelt(arguments[-1])}" if len(arguments) % 2 else ""), arguments[:-1:2]


def _stand_ins(shapes: Any) -> list[Any]:
    """Arrays that take no memory."""
    return [numpy.broadcast_to(0.0, shape) for shape in shapes]


@functools.lru_cache(maxsize=256)
def _path(equation: str, shapes: tuple[tuple[int, ...], ...]) -> list[int] | None:
    """Raises NumPy's errors of syntax. Gives the pairs to multiply, if there is a choice."""
    numpy.einsum(equation, *_stand_ins((1,) * len(shape) for shape in shapes))
    if len(shapes) < 3:
        return None
    steps = numpy.einsum_path(equation, *_stand_ins(shapes), optimize=("greedy", 2**62))[0][1:]
    return [index for step in steps for index in step] if {*map(len, steps)} == {2} else None


def einsum(
    *operands: Any,
    out: Out = None,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: Casting = "safe",
    optimize: Any = False,
) -> Tensor:
    """Sums products of elements as the subscripts say, in a cheap order whatever `optimize` is."""
    equation, arrays = _equation_and_arrays(operands)
    sources = [operand(array) for array in arrays]
    path = _path(equation, tuple(source.shape for source in sources))
    common = chosen(dtype, promote(*(source.dtype for source in sources)))
    for source in sources if dtype is not None else ():
        check_cast("an input of einsum", source.dtype, common, casting)
    # PyTorch's sums of integers are int64, which wraps to the same result.
    steps = common if is_inexact(common) else torch.int64
    factors = [x.to(steps) for x in together(*sources, dtype=common)]
    try:
        result = torch.ops.aten.einsum(equation, factors, path=path).to(common)
    except RuntimeError as error:
        if not str(error).startswith("einsum()"):
            raise
        raise ValueError(str(error)) from None
    return in_order(result, order) if out is None else deliver(result, out, casting)


def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """NumPy's order of products for these shapes, and its report."""
    equation, arrays = _equation_and_arrays(operands)
    shapes = [operand(array).shape for array in arrays]
    return numpy.einsum_path(equation, *_stand_ins(shapes), optimize=optimize)
