"""Turns whatever a caller passes into tensors on the device."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy
import numpy.typing
import torch
from torch import Tensor

from torch_ext.numpy._promotion import (
    TO_NUMPY,
    Kind,
    Tier,
    as_dtype,
    from_numpy,
    holds,
    is_inexact,
    kind_of,
    promote,
    promote_by_tier,
)

ArrayLike: TypeAlias = Tensor | numpy.typing.ArrayLike | Sequence[Any]

CURRENT_DEVICE = torch.device("ext")
# What may hold tensors, or Python's floats.
SEQUENCES = (list, tuple, collections.deque)
_CPU = torch.device("cpu")
_FITS_ANY_WIDE_TYPE = 2**62
_PYTHON_TYPES: dict[Kind, type] = dict(zip(Kind, (bool, int, float, complex), strict=True))


@dataclasses.dataclass(slots=True)
class Operand:
    """An argument that has not moved yet.

    `dtype` is what it counts as. Python's floats count as float32 but keep all their digits, so
    that they are not rounded on their way into a float64 result.
    """

    value: Tensor | complex
    dtype: torch.dtype
    tier: Tier

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.value.shape) if isinstance(self.value, Tensor) else ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def held_dtype(self) -> torch.dtype:
        """float64 for a list of Python's floats. For steps that turn on their last digits."""
        return self.value.dtype if isinstance(self.value, Tensor) else self.dtype

    def on(self, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        if isinstance(self.value, Tensor):
            is_there = self.value.dtype == dtype and self.value.device == device
            return self.value if is_there else self.value.to(device, dtype)
        number = _PYTHON_TYPES[kind_of(dtype)](self.value)
        if kind_of(dtype) == Kind.INTEGER and not holds(dtype, number):
            raise OverflowError(f"Python integer {number} out of bounds for {dtype}")
        # One number travels as a kernel's argument, so this neither waits nor stops fusion.
        if isinstance(number, complex) or dtype.itemsize == 2 or abs(number) > _FITS_ANY_WIDE_TYPE:
            return torch.tensor(number, dtype=dtype, device=device)
        # This is quicker, but would raise where the other rounds to infinity.
        return torch.scalar_tensor(number, dtype=dtype, device=device)

    def unmoved(self, dtype: torch.dtype) -> Tensor:
        """Where it is now, so that checking data from the host reads nothing back."""
        return self.on(self.value.device if isinstance(self.value, Tensor) else _CPU, dtype)


def operand(value: ArrayLike | Operand) -> Operand:
    if isinstance(value, Operand):
        return value
    if isinstance(value, Tensor):
        return Operand(value, value.dtype, Tier.ARRAY if value.ndim else Tier.ZERO_DIM)
    if isinstance(value, int | float | complex) and not isinstance(value, numpy.generic):
        return Operand(value, _dtype_of_number(value), Tier.NUMBER)
    if isinstance(value, SEQUENCES):
        return from_sequence(value)
    tensor = _from_array(numpy.asarray(value))
    # NumPy's own integers keep NumPy's rule, under which they never wrap to fit a narrower array.
    yields = tensor.ndim == 0 and is_inexact(tensor.dtype)
    return Operand(tensor, tensor.dtype, Tier.ZERO_DIM if yields else Tier.ARRAY)


def _dtype_of_number(number: complex) -> torch.dtype:
    if isinstance(number, bool):
        return torch.bool
    if isinstance(number, int):
        return torch.uint64 if number >= 2**63 and holds(torch.uint64, number) else torch.int64
    return as_dtype(float if isinstance(number, float) else complex)


def _from_array(array: numpy.typing.NDArray[Any]) -> Tensor:
    dtype = TO_NUMPY[from_numpy(array.dtype)]
    has_tensor_strides = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    if not (has_tensor_strides and array.flags.behaved and array.dtype.isnative):
        array = array.astype(dtype)
    return torch.from_numpy(array.view(dtype))


def _samples(sequence: Sequence[Any]) -> Iterator[Any]:
    """The leaves of nested lists, but only one of each type from a row of numbers."""
    one_of_each = dict(zip(map(type, sequence), sequence, strict=True)).values()
    if all(map(numpy.isscalar, one_of_each)):
        yield from one_of_each
        return
    for item in sequence:
        yield from _samples(item) if isinstance(item, SEQUENCES) else [item]


def from_sequence(sequence: Sequence[Any], wanted: torch.dtype | None = None) -> Operand:
    """With `wanted`, numbers convert straight to that dtype, and must fit it."""
    samples = list(_samples(sequence))
    if any(isinstance(sample, Tensor) for sample in samples):
        items = together(*sequence, dtype=wanted)
        if len({item.shape for item in items}) > 1:
            shapes = [tuple(item.shape) for item in items]
            raise ValueError(f"the sequence has an inhomogeneous shape: its items have {shapes}")
        return operand(torch.stack(items))
    tensor = _from_array(numpy.asarray(sequence, TO_NUMPY[wanted] if wanted else None))
    dtypes = [operand(sample).dtype for sample in samples] or [torch.get_default_dtype()]
    has_floats = any(map(is_inexact, dtypes))
    return Operand(tensor, promote(*dtypes) if has_floats else tensor.dtype, Tier.ARRAY)


@functools.cache
def _is_ours(device: torch.device) -> bool:
    """Asking a device for its type takes longer than many an operator."""
    return device.type == CURRENT_DEVICE.type


def device_of(*operands: Operand) -> torch.device:
    """Data from the host joins the first argument that is on a device."""
    for each in operands:
        if isinstance(each.value, Tensor) and _is_ours(device := each.value.device):
            return device
    return CURRENT_DEVICE


def result_dtype(*operands: Operand) -> torch.dtype:
    """The dtype of an elementwise result, in which numbers yield to arrays."""
    return promote_by_tier(*[(each.tier, each.dtype) for each in operands])


def to_tensor(value: ArrayLike | Operand, dtype: torch.dtype | None = None) -> Tensor:
    if isinstance(value, Tensor) and dtype is None and _is_ours(value.device):
        return value
    source = operand(value)
    return source.on(device_of(source), dtype)


def together(*values: ArrayLike | Operand, dtype: torch.dtype | None = None) -> list[Tensor]:
    """On one device and in one dtype, for functions that treat numbers as arrays."""
    operands = [operand(value) for value in values]
    dtype = dtype or promote(*(each.dtype for each in operands))
    device = device_of(*operands)
    return [each.on(device, dtype) for each in operands]


def each_on_device(*values: ArrayLike | Operand) -> list[Tensor]:
    """On one device, each in its own dtype."""
    operands = [operand(value) for value in values]
    device = device_of(*operands)
    return [each.on(device) for each in operands]


def mask_operand(where: ArrayLike) -> Operand:
    mask = operand(where)
    if mask.dtype != torch.bool and isinstance(where, Tensor | numpy.ndarray):
        raise TypeError(f"`where` must hold booleans, not {mask.dtype}")
    return mask
