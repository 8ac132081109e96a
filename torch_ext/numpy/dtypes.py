"""NumPy's names for torch's dtypes, and the promotion rules."""

import numpy
import torch

from torch_ext.numpy._operands import ArrayLike, operand
from torch_ext.numpy._promotion import DTypeLike, Tier, as_dtype, promote, promote_by_tier

__all__ = [
    "bfloat16", "bool", "bool_", "cdouble", "complex64", "complex128", "csingle", "double", "dtype",
    "finfo", "float16", "float32", "float64", "half", "iinfo", "int8", "int16", "int32", "int64",
    "int_", "intp", "ndarray", "promote_types", "result_type", "single", "uint", "uint8", "uint16",
    "uint32", "uint64",
]  # fmt: skip

ndarray = torch.Tensor

bool_ = bool = torch.bool
int8 = torch.int8
int16 = torch.int16
int32 = torch.int32
int64 = int_ = intp = torch.int64
uint8 = torch.uint8
uint16 = torch.uint16
uint32 = torch.uint32
uint64 = uint = torch.uint64
bfloat16 = torch.bfloat16
float16 = half = torch.float16
float32 = single = torch.float32
float64 = double = torch.float64
complex64 = csingle = torch.complex64
complex128 = cdouble = torch.complex128


def dtype(dtype: DTypeLike) -> torch.dtype:
    """The torch dtype that a NumPy dtype, a string or a Python type stands for."""
    return as_dtype(dtype)


def finfo(dtype: DTypeLike) -> torch.finfo:
    """The limits of a floating dtype."""
    return torch.finfo(as_dtype(dtype))


def iinfo(int_type: DTypeLike) -> torch.iinfo:
    """The limits of an integer dtype."""
    return torch.iinfo(as_dtype(int_type))


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> torch.dtype:
    """PyTorch's common dtype, or NumPy's where PyTorch has none."""
    return promote(as_dtype(type1), as_dtype(type2))


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> torch.dtype:
    """The dtype of the arguments' sum. A dtype stands for an array."""
    if not arrays_and_dtypes:
        raise ValueError("at least one array or dtype is required")
    return promote_by_tier(map(_tier_and_dtype, arrays_and_dtypes))


def _tier_and_dtype(value: ArrayLike | DTypeLike) -> tuple[Tier, torch.dtype]:
    if isinstance(value, torch.dtype | numpy.dtype | type | str):
        return Tier.ARRAY, as_dtype(value)
    source = operand(value)
    return source.tier, source.dtype
