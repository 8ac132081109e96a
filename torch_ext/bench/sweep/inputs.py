"""The tensors that the sweep's expressions name. They are the same on every device."""

import functools
from typing import Any

import torch

# Each has about a million elements.
SHAPES = {
    "square": (1024, 1024),
    "transposed": (1024, 1024),
    "rows_of_3": (350_000, 3),
    "rows_of_20": (50_000, 20),
    "long_rows": (4, 262_144),
    "channels_last": (16, 64, 32, 32),
}
_TABLE = (100_000, 64)
_SMALL_COUNT = 2000


class Inputs(dict[str, Any]):
    """Makes each at its first use."""

    def __init__(self, shape: str, dtype: torch.dtype, device: str) -> None:
        self.shape, self.dtype, self.device = shape, dtype, device

    def __missing__(self, name: str) -> Any:
        if not hasattr(Inputs, f"_make_{name}"):
            raise KeyError(name)
        self.generator = torch.Generator().manual_seed(sum(name.encode()))
        self[name] = getattr(self, f"_make_{name}")()
        return self[name]

    def _indices(self, below: int, *sizes: int) -> torch.Tensor:
        return torch.randint(below, sizes, generator=self.generator).to(self.device)

    def _numbers(self, *sizes: int) -> torch.Tensor:
        numbers = torch.rand(sizes, generator=self.generator) * 0.98 + 0.01
        numbers = numbers if self.dtype.is_floating_point else numbers * 7 + 1
        return numbers.to(self.dtype).to(self.device)

    def _make_x(self) -> torch.Tensor:
        x = self._numbers(*SHAPES[self.shape])
        if self.shape == "channels_last":
            return x.contiguous(memory_format=torch.channels_last)
        return x.T if self.shape == "transposed" else x

    _make_y = _make_x

    def _make_signed(self) -> torch.Tensor:
        return self._make_x() * 4 - 2

    def _make_mask(self) -> torch.Tensor:
        return self._indices(2, *SHAPES[self.shape]).bool()

    def _make_order(self) -> list[torch.Tensor]:
        shuffle = functools.partial(torch.randperm, generator=self.generator)
        return [shuffle(size).to(self.device) for size in SHAPES[self.shape][:2]]

    def _make_places(self) -> list[torch.Tensor]:
        return [self._indices(size, *SHAPES[self.shape]) for size in SHAPES[self.shape][:2]]

    def _make_table(self) -> torch.Tensor:
        return self._numbers(*_TABLE)

    _make_other_table = _make_table

    def _make_rows(self) -> torch.Tensor:
        return self._numbers(4, _TABLE[1])

    def _make_few(self) -> torch.Tensor:
        return self._indices(_TABLE[0], 4)

    def _make_many(self) -> torch.Tensor:
        return self._indices(_TABLE[0], 16_384)

    def _make_small(self) -> list[torch.Tensor]:
        return [self._numbers(16) for _ in range(_SMALL_COUNT)]

    def _make_ragged(self) -> list[torch.Tensor]:
        return [self._numbers(5 + count % 30, 8) for count in range(_SMALL_COUNT)]

    def _make_parameters(self) -> list[torch.Tensor]:
        parameters = [self._numbers(64) for _ in range(_SMALL_COUNT)]
        for parameter in parameters:
            parameter.grad = self._numbers(64)
        return parameters
