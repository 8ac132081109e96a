"""What all elementwise functions share: dtypes, broadcasting, `out=` and `where=`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy._operands import (
    ArrayLike,
    Operand,
    device_of,
    mask_operand,
    operand,
    result_dtype,
)
from torch_ext.numpy._outputs import Out, deliver, destination_of
from torch_ext.numpy._promotion import (
    Casting,
    DTypeLike,
    Kind,
    Tier,
    as_dtype,
    check_cast,
    inexact,
    kind_of,
)
from torch_ext.numpy._shapes import broadcast, in_order
from torch_ext.numpy._ufunc_methods import UfuncMethods

# For each kind of input that a function accepts, the dtype that it computes in.
Loops: TypeAlias = dict[Kind, Callable[[torch.dtype], torch.dtype]]


def keeping(*kinds: Kind) -> Loops:
    return dict.fromkeys(kinds, lambda dtype: dtype)


def real_only(loops: Loops) -> Loops:
    return {kind: loop for kind, loop in loops.items() if kind != Kind.COMPLEX}


ANY = keeping(*Kind)
NUMBERS = keeping(Kind.INTEGER, Kind.FLOAT, Kind.COMPLEX)
BOOL_AS_INT8: Loops = {Kind.BOOL: lambda dtype: torch.int8}
ARITHMETIC = NUMBERS | BOOL_AS_INT8
INEXACT: Loops = dict.fromkeys(Kind, inexact)


class Ufunc(UfuncMethods):
    """A formula over tensors of one dtype, with NumPy's keywords."""

    def __init__(self, name: str, formula: Callable[..., Tensor], loops: Loops) -> None:
        super().__init__(name)
        self._formula = formula
        self._loops = loops

    def _loop_for(self, dtype: torch.dtype) -> torch.dtype:
        if kind_of(dtype) not in self._loops:
            raise TypeError(f"{self.__name__} is not supported for {dtype}")
        return self._loops[kind_of(dtype)](dtype)

    def _inputs(
        self,
        operands: Sequence[Operand],
        device: torch.device,
        dtype: torch.dtype | None,
        casting: Casting,
    ) -> list[Any]:
        """The formula's arguments."""
        loop = self._loop_for(dtype or result_dtype(*operands))
        if dtype and loop != dtype:
            raise TypeError(f"{self.__name__} cannot give a result of {dtype}")
        if dtype or casting not in ("safe", "same_kind", "unsafe"):
            for each in operands:
                if each.tier != Tier.NUMBER or kind_of(each.dtype) > kind_of(loop):
                    check_cast(f"an input of {self.__name__}", each.dtype, loop, casting)
        return [each.on(device, loop) for each in operands]

    def apply(
        self,
        arguments: Sequence[ArrayLike | Operand],
        out: Out,
        where: ArrayLike,
        casting: Casting,
        order: str | None,
        dtype: DTypeLike | None,
    ) -> Tensor:
        operands = [operand(argument) for argument in arguments]
        destination = destination_of(out)
        masks = [] if where is True else [mask_operand(where)]
        everything = operands + masks + ([] if destination is None else [operand(destination)])
        shape = broadcast(*[each.shape for each in everything])
        device = device_of(*everything)
        wanted = None if dtype is None else as_dtype(dtype)
        inputs = self._inputs(operands, device, wanted, casting)
        mask = masks[0].on(device, torch.bool) if masks else None
        if mask is not None:
            # Elements that are left out must not raise, nor put NaN into a gradient.
            inputs = [
                torch.where(mask, x, x.new_ones(())) if isinstance(x, Tensor) else x for x in inputs
            ]
        result = self._formula(*inputs)
        if destination is None:
            return in_order(deliver(result, None, mask=mask), order)
        return deliver(result.expand(shape), destination, casting, mask)


class Unary(Ufunc):
    nin = 1

    def __call__(
        self,
        x: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        casting: Casting = "same_kind",
        order: str | None = "K",
        dtype: DTypeLike | None = None,
        subok: bool = True,
    ) -> Tensor:
        return self.apply([x], out, where, casting, order, dtype)


class Binary(Ufunc):
    nin = 2

    def __call__(
        self,
        x1: ArrayLike,
        x2: ArrayLike,
        /,
        out: Out = None,
        *,
        where: ArrayLike = True,
        casting: Casting = "same_kind",
        order: str | None = "K",
        dtype: DTypeLike | None = None,
        subok: bool = True,
    ) -> Tensor:
        return self.apply([x1, x2], out, where, casting, order, dtype)
