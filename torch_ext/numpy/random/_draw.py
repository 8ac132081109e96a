"""One call's parameters and shape, and the device's samplers that all distributions are made of."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, Operand, operand
from torch_ext.numpy._shapes import ShapeLike

Size: TypeAlias = ShapeLike | None


def checked(value: ArrayLike, is_bad: Callable[[Any], Any], complaint: str) -> Operand:
    """`is_bad` takes a number or a tensor. Only parameters from the device are read back."""
    source = operand(value)
    if source.dtype.is_complex:
        raise TypeError("a distribution's parameters must be real")
    verdict = is_bad(source.value)
    if verdict.any() if isinstance(verdict, Tensor) else verdict:
        raise ValueError(complaint)
    return source


def positive(name: str, value: ArrayLike) -> Operand:
    return checked(value, lambda x: x <= 0, f"{name} <= 0")


def not_negative(name: str, value: ArrayLike) -> Operand:
    return checked(value, lambda x: x < 0, f"{name} < 0")


def within(name: str, value: ArrayLike, interval: str, low: float, high: float) -> Operand:
    """`interval` has the brackets, such as "(]". NaN lies in none."""

    def is_outside(x: Any) -> Any:
        is_low = x < low if interval[0] == "[" else x <= low
        return is_low | (x > high if interval[1] == "]" else x >= high) | (x != x)

    return checked(value, is_outside, f"{name} must be in {interval[0]}{low}, {high}{interval[1]}")


@dataclasses.dataclass(frozen=True)
class Draw:
    """Each method gives new numbers, in the shape and dtype of the result."""

    generator: torch.Generator
    shape: tuple[int, ...]
    dtype: torch.dtype

    def empty(self, dtype: torch.dtype | None = None) -> Tensor:
        return torch.empty(self.shape, dtype=dtype or self.dtype, device=self.generator.device)

    def uniform(self) -> Tensor:
        """In [0, 1)."""
        return self.empty().uniform_(generator=self.generator)

    def normal(self) -> Tensor:
        return self.empty().normal_(generator=self.generator)

    def exponential(self) -> Tensor:
        """Never zero, and with its whole tail in float32 too."""
        return self.empty().exponential_(generator=self.generator)

    def cauchy(self) -> Tensor:
        return self.empty().cauchy_(generator=self.generator)

    def signs(self) -> Tensor:
        return torch.where(self.uniform() < 0.5, -1, 1).to(self.dtype)

    def gamma(self, shape: Tensor) -> Tensor:
        # The sampler wants a positive shape, and never gives zero.
        is_usable = (shape > 0) & (shape < math.inf)
        usable = shape.masked_fill(~is_usable, 1).expand(self.shape)
        return torch.where(is_usable, torch._standard_gamma(usable, self.generator), shape)

    def log_gamma(self, shape: Tensor) -> Tensor:
        """The logarithm of `gamma`, which for a small shape would round to zero."""
        return self.gamma(shape + 1).log() - self.exponential() / shape

    def chisquare(self, freedom: Tensor) -> Tensor:
        return 2 * self.gamma(freedom / 2)

    def poisson(self, rate: Tensor) -> Tensor:
        is_usable = rate < math.inf
        usable = rate.masked_fill(~is_usable, 0).expand(self.shape)
        return torch.where(is_usable, torch.poisson(usable, self.generator), rate)

    def binomial(self, count: Tensor, chance: Tensor) -> Tensor:
        return torch.binomial(count.expand(self.shape), chance.expand(self.shape), self.generator)

    def whole_numbers(self, last: Tensor | int) -> Tensor:
        """From 0 up to and with `last`, which as a tensor is uint64. The bits are in an int64."""
        if isinstance(last, int):
            if last < 2**32 or (last < 2**62 and last & (last + 1) == 0):
                return self.empty(torch.int64).random_(0, last + 1, generator=self.generator)
            last = operand(last).on(self.generator.device, torch.uint64)
        is_whole_range = ~last == 0
        span = (last + 1).masked_fill(is_whole_range, 1)

        def propose() -> tuple[Tensor, Tensor]:
            bits = self.empty(torch.int64).random_(-(2**63), None, generator=self.generator)
            bits = bits.to(torch.uint64)
            numbers = torch.where(is_whole_range, bits, bits % span)
            # A last round that is cut short would favour the small numbers.
            return numbers, bits - numbers <= ~last

        return until_accepted(propose).long()


def until_accepted(propose: Callable[[], tuple[Tensor, Tensor]]) -> Tensor:
    """`propose` gives candidates, and whether each is accepted."""
    result, is_done = propose()
    while not is_done.all():
        candidates, is_accepted = propose()
        result, is_done = torch.where(is_done, result, candidates), is_done | is_accepted
    return result
