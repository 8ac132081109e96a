"""The parts that numbers are made of: fractions, exponents, neighbours and bits."""

import operator
from collections.abc import Sequence
from typing import Any, SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._function import Function
from torch_ext.numpy._operands import ArrayLike, Operand, operand, to_tensor
from torch_ext.numpy._outputs import Destination
from torch_ext.numpy._promotion import Casting, Kind, is_inexact, widened
from torch_ext.numpy._shapes import cut, with_axis
from torch_ext.numpy._ufunc import BOOL_AS_INT8, INEXACT, Binary, Ufunc, Unary, keeping, real_only
from torch_ext.numpy.elementwise import floor_divide, remainder

__all__ = [
    "bitwise_count", "divmod", "frexp", "ldexp", "modf", "nextafter", "packbits", "spacing",
    "unpackbits",
]  # fmt: skip

_FLOATS = real_only(INEXACT)


class _Pair(Function):
    """A ufunc with two results, whose formulas fuse into one kernel."""

    nout = 2

    def __init__(self, name: str, first: Ufunc, second: Ufunc) -> None:
        super().__init__(name)
        self._halves = first, second
        self.nin = first.nin

    def __call__(
        self, *arguments: Any, out: tuple[Destination | None, ...] | None = None, **options: Any
    ) -> tuple[Tensor, Tensor]:
        outs = (*arguments[self.nin :], None, None)[:2] if out is None else out
        if len(arguments) > self.nin + 2 * (out is None) or not isinstance(outs, tuple):
            raise TypeError(f"{self.__name__} takes {self.nin} inputs, and a tuple of 2 as `out`")
        if len(outs) != 2:
            raise ValueError(f"the `out` tuple must have 2 entries, not {len(outs)}")
        inputs = [operand(argument) for argument in arguments[: self.nin]]
        if outs[0] is not None:
            # The first result may overwrite an input.
            inputs = [_copied(each) for each in inputs]
        first, second = self._halves
        return first(*inputs, outs[0], **options), second(*inputs, outs[1], **options)


def _copied(source: Operand) -> Operand:
    value = source.value.clone() if isinstance(source.value, Tensor) else source.value
    return Operand(value, source.dtype, source.tier)


def _fraction(x: Tensor) -> Tensor:
    return (x - x.trunc()).masked_fill(x.isinf(), 0).copysign(x)


def _spacing(x: Tensor) -> Tensor:
    limit = x.new_full((), torch.inf)
    # NumPy steps away from zero, but in float16 always upwards.
    towards = limit if x.dtype == torch.float16 else torch.where(x < 0, -limit, limit)
    return (x.nextafter(towards) - x).masked_fill(x.isinf(), torch.nan)


class _Scaling(Binary):
    """The second argument stays an integer."""

    def _inputs(
        self,
        operands: Sequence[Operand],
        device: torch.device,
        dtype: torch.dtype | None,
        casting: Casting,
    ) -> list[Any]:
        if is_inexact(operands[1].dtype) or operands[1].dtype == torch.uint64:
            raise TypeError(
                f"{self.__name__} is not supported for an exponent of {operands[1].dtype}"
            )
        fractions = super()._inputs(operands[:1], device, dtype, casting)
        return [*fractions, operands[1].on(device, torch.int64)]


def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    return torch.ldexp(*torch.broadcast_tensors(x.to(widened(x.dtype)), exponent)).to(x.dtype)


def _bit_count(x: Tensor) -> Tensor:
    """Adds neighbouring counts in ever wider fields."""
    bits = 64 if x.itemsize == 8 else 32
    word = x.abs().to(torch.uint64 if bits == 64 else torch.uint32)
    word = word & (2 ** (8 * x.itemsize) - 1) if x.itemsize < 4 else word
    ones = 2**bits - 1
    word = word - ((word >> 1) & (ones // 3))
    word = (word & (ones // 5)) + ((word >> 2) & (ones // 5))
    word = (word + (word >> 4)) & (ones // 17)
    total: Tensor = (word * (ones // 255)) >> (bits - 8)
    return total.byte()


divmod = _Pair("divmod", floor_divide, remainder)
modf = _Pair("modf", Unary("modf", _fraction, _FLOATS), Unary("modf", torch.trunc, _FLOATS))
frexp = _Pair(
    "frexp",
    Unary("frexp", lambda x: x.frexp()[0], _FLOATS),
    Unary("frexp", lambda x: x.frexp()[1], _FLOATS),
)
ldexp = _Scaling("ldexp", _ldexp, _FLOATS)
nextafter = Binary("nextafter", torch.nextafter, _FLOATS)
spacing = Unary("spacing", _spacing, _FLOATS)
bitwise_count = Unary("bitwise_count", _bit_count, keeping(Kind.INTEGER) | BOOL_AS_INT8)


def _shifts(bitorder: str) -> range:
    if bitorder not in ("big", "little"):
        raise ValueError("'bitorder' must be either 'little' or 'big'")
    return range(8) if bitorder == "little" else range(7, -1, -1)


def _with_length(x: Tensor, axis: int, length: int) -> Tensor:
    """Cut short, or filled up with zeros."""
    if length <= x.shape[axis]:
        return cut(x, axis, 0, length)
    missing = (*x.shape[:axis], length - x.shape[axis], *x.shape[axis + 1 :])
    return torch.cat([x, x.new_zeros(missing)], axis)


def packbits(a: ArrayLike, /, axis: SupportsIndex | None = None, bitorder: str = "big") -> Tensor:
    """Makes a byte of every 8 truths along an axis."""
    if is_inexact(operand(a).dtype):
        raise TypeError("Expected an input array of integer or boolean data type")
    truths, index = with_axis(to_tensor(a, torch.bool), axis)
    count = -(-truths.shape[index] // 8)
    rows = _with_length(truths, index, 8 * count).movedim(index, -1)
    words = rows.clone(memory_format=torch.contiguous_format).view(-1, 8).view(torch.uint64)
    # One product moves the low bit of each of a word's bytes to its place in the top byte.
    factor = sum(1 << (56 + shift - 8 * byte) for byte, shift in enumerate(_shifts(bitorder)))
    packed = ((words * operand(factor).on(words.device, words.dtype)) >> 56).byte()
    return packed.view(*rows.shape[:-1], count).movedim(-1, index)


def unpackbits(
    a: ArrayLike,
    /,
    axis: SupportsIndex | None = None,
    count: SupportsIndex | None = None,
    bitorder: str = "big",
) -> Tensor:
    """Makes 8 zeros and ones of every byte. `count` keeps so many, or if negative drops some."""
    if operand(a).dtype != torch.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    x, index = with_axis(to_tensor(a), axis)
    ones = 0x0101010101010101
    own_bits = sum(1 << (8 * byte + shift) for byte, shift in enumerate(_shifts(bitorder)))
    # Each byte of a word gets a copy, keeps its own bit, and carries that to its top.
    words = x.movedim(index, -1).to(torch.uint64, memory_format=torch.contiguous_format) * ones
    words = (((words & operand(own_bits).on(x.device, words.dtype)) + 0x7F * ones) >> 7) & ones
    bits = words.view(-1, 1).view(torch.uint8).view(*words.shape[:-1], 8 * x.shape[index])
    bits = bits.movedim(-1, index)
    wanted = bits.shape[index] if count is None else operator.index(count)
    if wanted < -bits.shape[index]:
        raise ValueError("-count larger than number of elements")
    return _with_length(bits, index, wanted + bits.shape[index] * (wanted < 0))
