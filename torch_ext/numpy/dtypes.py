"""NumPy's names for torch's dtypes, and the promotion rules."""

import builtins
from typing import Any

import numpy
import torch
from numpy import (
    complexfloating,
    floating,
    generic,
    inexact,
    integer,
    iterable,
    number,
    signedinteger,
    unsignedinteger,
)

from torch_ext.numpy._operands import ArrayLike, operand
from torch_ext.numpy._promotion import (
    TO_NUMPY,
    Casting,
    DTypeLike,
    Tier,
    as_dtype,
    from_numpy,
    promote,
    promote_by_tier,
)

__all__ = [
    "bfloat16", "bool", "bool_", "byte", "can_cast", "cdouble", "complex64", "complex128",
    "complexfloating", "csingle", "double", "dtype", "finfo", "float16", "float32", "float64",
    "floating", "generic", "half", "iinfo", "inexact", "int8", "int16", "int32", "int64", "int_",
    "intc", "integer", "intp", "iscomplexobj", "isdtype", "isrealobj", "isscalar", "issubdtype",
    "iterable", "long", "longlong", "min_scalar_type", "ndarray", "number", "promote_types",
    "result_type", "short", "signedinteger", "single", "ubyte", "uint", "uint8", "uint16", "uint32",
    "uint64", "uintc", "uintp", "ulong", "ulonglong", "unsignedinteger", "ushort",
]  # fmt: skip

ndarray = torch.Tensor

bool_ = bool = torch.bool
int8 = byte = torch.int8
int16 = short = torch.int16
int32 = intc = torch.int32
int64 = int_ = intp = long = longlong = torch.int64
uint8 = ubyte = torch.uint8
uint16 = ushort = torch.uint16
uint32 = uintc = torch.uint32
uint64 = uint = uintp = ulong = ulonglong = torch.uint64
bfloat16 = torch.bfloat16
float16 = half = torch.float16
float32 = single = torch.float32
float64 = double = torch.float64
complex64 = csingle = torch.complex64
complex128 = cdouble = torch.complex128


def dtype(dtype: DTypeLike) -> torch.dtype:
    """The torch dtype that a NumPy dtype, a string or a Python type stands for."""
    return as_dtype(dtype)


def finfo(dtype: DTypeLike | ArrayLike) -> torch.finfo:
    """The limits of a floating dtype, or of an array's."""
    return torch.finfo(result_type(dtype))


def iinfo(int_type: DTypeLike | ArrayLike) -> torch.iinfo:
    """The limits of an integer dtype, or of an array's."""
    return torch.iinfo(result_type(int_type))


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> torch.dtype:
    """PyTorch's common dtype, or NumPy's where PyTorch has none."""
    return promote(as_dtype(type1), as_dtype(type2))


def result_type(*arrays_and_dtypes: ArrayLike | DTypeLike) -> torch.dtype:
    """The dtype of the arguments' sum. A dtype stands for an array."""
    if not arrays_and_dtypes:
        raise ValueError("at least one array or dtype is required")
    return promote_by_tier(*map(_tier_and_dtype, arrays_and_dtypes))


def _tier_and_dtype(value: ArrayLike | DTypeLike) -> tuple[Tier, torch.dtype]:
    if value is None or isinstance(value, torch.dtype | numpy.dtype | type | str):
        return Tier.ARRAY, as_dtype(value)
    source = operand(value)
    return source.tier, source.dtype


def can_cast(
    from_: DTypeLike | ArrayLike, to: DTypeLike, casting: Casting = "safe"
) -> builtins.bool:
    """Whether NumPy's rule allows the cast."""
    tier, source = _tier_and_dtype(from_)
    if tier == Tier.NUMBER:
        raise TypeError("can_cast() does not support Python ints, floats, and complex")
    target = as_dtype(to)
    # float32 stands in for bfloat16, but holds more.
    if bfloat16 in (source, target) and casting in ("no", "equiv"):
        return source == target
    if target == bfloat16 and casting == "safe":
        return source == target or source.itemsize == 1
    return numpy.can_cast(TO_NUMPY[source], TO_NUMPY[target], casting)


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """Whether it is that dtype, or of a kind such as "integral", or any of a tuple of these."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        return numpy.isdtype(TO_NUMPY[as_dtype(dtype)], kind)
    return as_dtype(dtype) == as_dtype(kind)


def issubdtype(arg1: DTypeLike, arg2: DTypeLike) -> builtins.bool:
    """Whether the first is the second, or belongs to a class such as `floating`."""
    if isinstance(arg2, torch.dtype) and isinstance(arg1, torch.dtype):
        return arg1 == arg2
    pair = [TO_NUMPY[each] if isinstance(each, torch.dtype) else each for each in (arg1, arg2)]
    return numpy.issubdtype(*pair)


def min_scalar_type(a: ArrayLike, /) -> torch.dtype:
    """The smallest dtype that holds a single number, or else the array's own."""
    source = operand(a)
    if source.ndim:
        return source.dtype
    value = source.value.item() if isinstance(source.value, torch.Tensor) else source.value
    return from_numpy(numpy.min_scalar_type(value))


def isscalar(element: object) -> builtins.bool:
    """As NumPy's, and true of a 0-d tensor, which stands here for a scalar."""
    return element.ndim == 0 if isinstance(element, torch.Tensor) else numpy.isscalar(element)


def iscomplexobj(x: ArrayLike) -> builtins.bool:
    """Whether the dtype is complex."""
    return operand(x).dtype.is_complex


def isrealobj(x: ArrayLike) -> builtins.bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)
