"""Comparisons, tests and logic: the elementwise functions that give booleans."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torch_ext.numpy._complex_order import ordered
from torch_ext.numpy._operands import (
    ArrayLike,
    Operand,
    device_of,
    operand,
    result_dtype,
    to_tensor,
)
from torch_ext.numpy._promotion import (
    Casting,
    Kind,
    Tier,
    comparable,
    holds,
    is_inexact,
    kind_of,
)
from torch_ext.numpy._shapes import broadcast
from torch_ext.numpy._ufunc import ANY, Binary, Loops, Ufunc, Unary, real_only

__all__ = [
    "allclose", "array_equal", "array_equiv", "equal", "greater", "greater_equal", "isclose",
    "iscomplex", "isfinite", "isinf", "isnan", "isneginf", "isposinf", "isreal", "less",
    "less_equal", "logical_and", "logical_not", "logical_or", "logical_xor", "not_equal", "signbit",
]  # fmt: skip

_TRUTHS: Loops = dict.fromkeys(Kind, lambda dtype: torch.bool)


class _Predicate(Ufunc):
    """Here `dtype=` names the result, and says nothing of the inputs."""

    def _inputs(
        self,
        operands: Sequence[Operand],
        device: torch.device,
        dtype: torch.dtype | None,
        casting: Casting,
    ) -> list[Any]:
        if dtype not in (None, torch.bool):
            raise TypeError(f"{self.__name__} gives booleans, not {dtype}")
        return self._tested(operands, device)

    def _tested(self, operands: Sequence[Operand], device: torch.device) -> list[Tensor]:
        return [each.on(device, self._loop_for(each.dtype)) for each in operands]


class _Test(_Predicate, Unary):
    pass


class _Connective(_Predicate, Binary):
    pass


class _Comparison(_Predicate, Binary):
    """Compares integers exactly, whatever their dtypes."""

    def __init__(self, name: str, compare: Callable[[Tensor, Tensor], Tensor]) -> None:
        def formula(x: Tensor, y: Tensor) -> Tensor:
            if x.dtype == y.dtype:
                return compare(x, y)
            # No dtype holds both uint64 and int64. Where float64 sees a tie, neither is negative.
            rough_x, rough_y = x.double(), y.double()
            exact = compare(x.to(torch.uint64), y.to(torch.uint64))
            return torch.where(rough_x == rough_y, exact, compare(rough_x, rough_y))

        super().__init__(name, formula, ANY)

    def _folding_dtype(self, dtype: torch.dtype) -> torch.dtype:
        if dtype != torch.bool:
            raise TypeError(f"{self.__name__} gives booleans, so it cannot go on with {dtype}")
        return dtype

    def _tested(self, operands: Sequence[Operand], device: torch.device) -> list[Tensor]:
        first, second = _beside(*operands), _beside(*reversed(operands))
        dtype = comparable(first.dtype, second.dtype)
        if is_inexact(dtype) and not is_inexact(first.dtype) and not is_inexact(second.dtype):
            return [first.on(device), second.on(device)]
        return [first.on(device, dtype), second.on(device, dtype)]


def _beside(source: Operand, other: Operand) -> Operand:
    """A Python number takes the other side's dtype if it fits."""
    number = source.value
    if isinstance(number, Tensor):
        return source
    dtype = result_dtype(source, other)
    if isinstance(number, int) and kind_of(dtype) == Kind.INTEGER and not holds(dtype, number):
        if holds(source.dtype, number):
            return source
        return Operand(math.inf if number > 0 else -math.inf, torch.float64, Tier.NUMBER)
    return source if other.tier == Tier.NUMBER else Operand(number, dtype, Tier.NUMBER)


equal = _Comparison("equal", torch.eq)
not_equal = _Comparison("not_equal", torch.ne)
less = _Comparison("less", ordered(torch.lt))
less_equal = _Comparison("less_equal", ordered(torch.le))
greater = _Comparison("greater", ordered(torch.gt))
greater_equal = _Comparison("greater_equal", ordered(torch.ge))

logical_and = _Connective("logical_and", torch.bitwise_and, _TRUTHS)
logical_or = _Connective("logical_or", torch.bitwise_or, _TRUTHS)
logical_xor = _Connective("logical_xor", torch.bitwise_xor, _TRUTHS)
logical_not = _Test("logical_not", torch.bitwise_not, _TRUTHS)

isnan = _Test("isnan", torch.isnan, ANY)
isinf = _Test("isinf", torch.isinf, ANY)
isfinite = _Test(
    "isfinite", lambda x: x.abs() < math.inf if x.is_floating_point() else x.isfinite(), ANY
)
isposinf = _Test("isposinf", torch.isposinf, real_only(ANY))
isneginf = _Test("isneginf", torch.isneginf, real_only(ANY))
signbit = _Test("signbit", torch.signbit, real_only(ANY))


def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Tensor:
    """Whether |a - b| <= atol + rtol |b|, for each element."""
    operands = [operand(value) for value in (a, b, rtol, atol)]
    broadcast(*(each.shape for each in operands))
    first, second = operands[:2]
    dtype = comparable(_beside(first, second).dtype, _beside(second, first).dtype)
    device, dtype = device_of(*operands), dtype if is_inexact(dtype) else torch.float64
    x, y = (each.on(device, dtype) for each in operands[:2])
    relative, absolute = (each.on(device, dtype.to_real()) for each in operands[2:])
    close = ((x - y).abs() <= absolute + relative * y.abs()) & y.isfinite() | (x == y)
    return close | (x.isnan() & y.isnan()) if equal_nan else close


def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-05,
    atol: ArrayLike = 1e-08,
    equal_nan: bool = False,
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return isclose(a, b, rtol, atol, equal_nan).all()


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Tensor:
    """Whether shapes and elements are the same."""
    first, second = operand(a1), operand(a2)
    if first.shape != second.shape:
        return torch.tensor(False, device=device_of(first, second))
    same = equal(a1, a2)
    return (same | logical_and(isnan(a1), isnan(a2)) if equal_nan else same).all()


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> Tensor:
    """Whether the shapes broadcast, and the elements are then the same."""
    first, second = operand(a1), operand(a2)
    try:
        broadcast(first.shape, second.shape)
    except ValueError:
        return torch.tensor(False, device=device_of(first, second))
    return equal(a1, a2).all()


def isreal(x: ArrayLike) -> Tensor:
    """Whether the imaginary part is zero, for each element."""
    return to_tensor(x).isreal()


def iscomplex(x: ArrayLike) -> Tensor:
    """Whether the imaginary part is not zero, for each element."""
    return ~isreal(x)
