"""What all reductions share: `axis`, `keepdims`, `where` and `out`."""

import dataclasses
import math
from collections.abc import Callable

import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, device_of, mask_operand, operand
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import DTypeLike, chosen, is_inexact, promote
from torch_ext.numpy._shapes import Axes, Axis, broadcast_to, many_axes


def initial_like(x: Tensor, initial: ArrayLike | None) -> Tensor | None:
    if initial is None:
        return None
    if isinstance(initial, list | tuple) or operand(initial).ndim > 0:
        raise TypeError(f"`initial` must be a single number, not a {type(initial).__name__}")
    return operand(initial).on(x.device, x.dtype)


@dataclasses.dataclass(frozen=True)
class Reduction:
    """The steps keep the reduced axes with size 1, and `finish` drops them."""

    x: Tensor
    axes: Axes
    # Which elements take part, in the shape of x. None means all.
    mask: Tensor | None

    @classmethod
    def of(
        cls, a: ArrayLike, axis: Axis, where: ArrayLike = True, dtype: DTypeLike | None = None
    ) -> "Reduction":
        """`dtype` only keeps Python's floats from being rounded on their way to a wider result."""
        source = operand(a)
        masks = [] if where is True else [mask_operand(where)]
        device = device_of(source, *masks)
        wide = promote(source.dtype, chosen(dtype, source.dtype))
        x = source.on(device, wide if is_inexact(source.dtype) else None)
        # NumPy lets a single number be reduced along its first or last axis.
        axes = () if x.ndim == 0 and axis in (0, -1) else many_axes(axis, x.ndim)
        mask = broadcast_to(masks[0].on(device, torch.bool), x.shape) if masks else None
        return cls(x, axes, mask)

    def without_nan(self) -> "Reduction":
        if not is_inexact(self.x.dtype):
            return self
        is_number = self.x == self.x
        mask = is_number if self.mask is None else is_number & self.mask
        return dataclasses.replace(self, mask=mask)

    @property
    def length(self) -> int:
        """How many elements meet in each result, masked or not."""
        return math.prod(self.x.shape[axis] for axis in self.axes)

    @property
    def kept_shape(self) -> list[int]:
        return [1 if axis in self.axes else size for axis, size in enumerate(self.x.shape)]

    def count(self) -> Tensor:
        if self.mask is None:
            return torch.tensor(self.length, device=self.x.device)
        return self.over_axes(torch.sum, self.mask.long())

    def filled(self, values: Tensor, neutral: Tensor | float) -> Tensor:
        """Puts a value that changes nothing where the mask is false."""
        if self.mask is None:
            return values
        if not isinstance(neutral, Tensor):
            neutral = operand(neutral).on(values.device, values.dtype)
        return torch.where(self.mask, values, neutral)

    def over_axes(
        self, reducer: Callable[..., Tensor], values: Tensor, **options: object
    ) -> Tensor:
        # To PyTorch, no axes means all.
        return reducer(values, self.axes, keepdim=True, **options) if self.axes else values.clone()

    def sum(self, values: Tensor) -> Tensor:
        return self.over_axes(torch.sum, self.filled(values, 0), dtype=values.dtype)

    def product(self, values: Tensor) -> Tensor:
        factors = self.filled(values, 1)
        # PyTorch multiplies along one axis, or along all.
        if len(self.axes) == values.ndim:
            return factors.prod(dtype=values.dtype).reshape(self.kept_shape)
        if len(self.axes) == 1:
            return factors.prod(self.axes[0], keepdim=True, dtype=values.dtype)
        return self.rows(factors).prod(-1, dtype=values.dtype)

    def rows(self, values: Tensor) -> Tensor:
        """The kept shape, and a last axis with each result's elements in row-major order."""
        last = tuple(range(-len(self.axes), 0))
        moved = values.movedim(tuple(sorted(self.axes)), last) if self.axes else values
        return moved.reshape(*self.kept_shape, self.length)

    def finish(self, result: Tensor, keepdims: bool, out: Out = None) -> Tensor:
        """Axes that the result has in front of those of x stay."""
        if not keepdims and self.axes:
            result = result.squeeze(tuple(axis - self.x.ndim for axis in self.axes))
        return deliver(result, out)
