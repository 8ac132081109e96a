"""The tensors that the cases' expressions name. They are the same on every device."""

import functools
import math
import re
from collections.abc import Callable

import torch


def matrix_shape(size: int) -> tuple[int, int]:
    rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
    return rows, size // rows


def names_in(expression: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"(?<![.\w])[a-z]\w*", expression)))


def make_inputs(size: int, device: str) -> dict[str, torch.Tensor]:
    """Nearly square matrices, the same on every device. `y` is positive; `out` may be written."""
    generator = torch.Generator().manual_seed(0)
    x, y, z, out = (torch.rand(matrix_shape(size), generator=generator) for _ in range(4))
    inputs = {"x": 4 * x - 2, "y": y + 0.5, "z": 4 * z - 2, "mask": out < 0.5, "out": out}
    return {name: tensor.to(device) for name, tensor in inputs.items()}


@functools.lru_cache(maxsize=6)
def make_variant(name: str, size: int, device: str) -> torch.Tensor:
    """A name is such as `a__float16__transposed`."""
    letter, dtype, layout = name.split("__")
    generator = torch.Generator().manual_seed(ord(letter))
    tensor = torch.randint(-3, 4, (size >> 18, 64, 64, 64), generator=generator, dtype=torch.int8)
    tensor = tensor.to(device, getattr(torch, dtype))
    return {
        "contiguous": tensor,
        "transposed": tensor.mT,
        "channels_last": tensor.permute(0, 3, 1, 2),
    }[layout]


def make_further_inputs(expression: str, size: int, device: str) -> dict[str, torch.Tensor]:
    """Those of the inputs that few cases need, and that this one does."""
    rows, columns = shape = matrix_shape(size)
    generator = torch.Generator()

    def between(low: float, high: float, *sizes: int) -> Callable[[], torch.Tensor]:
        return lambda: torch.empty(sizes or shape).uniform_(low, high, generator=generator)

    def whole(below: int, dtype: torch.dtype, *sizes: int) -> Callable[[], torch.Tensor]:
        return lambda: torch.randint(below, sizes or shape, dtype=dtype, generator=generator)

    def boxes() -> torch.Tensor:
        corners = between(0, 1, rows, 2)()
        return torch.cat([corners, corners + between(0.1, 0.5, rows, 2)()], 1)

    makers: dict[str, Callable[[], torch.Tensor]] = {
        "unit": lambda: 1.998 * torch.rand(shape, generator=generator) - 0.999,
        "whole": lambda: torch.randint(-3, 4, shape, generator=generator).float(),
        "c": lambda: torch.randn(shape, dtype=torch.complex64, generator=generator),
        "rows": lambda: torch.randint(rows, (rows,), generator=generator),
        "columns": lambda: torch.randint(columns, shape, generator=generator),
        "shuffled": lambda: torch.randperm(size, generator=generator),
        "edges": lambda: torch.linspace(-2, 2, 1024),
        "channels": lambda: torch.randint(64, (64,), generator=generator),
        **dict.fromkeys(["strike", "years", "second"], between(0.5, 1.5)),
        **dict.fromkeys(["lat1", "lon1", "lat2", "lon2"], between(-40, 40)),
        **dict.fromkeys(["parameter", "first"], between(-1, 1)),
        **dict.fromkeys(["weight", "bias"], between(-1, 1, columns)),
        "row_weight": whole(4, torch.float32, rows),
        "pixels": whole(256, torch.uint8, 4, max(1, rows // 4), columns),
        "cells": whole(2, torch.uint8),
        "keys": whole(1 << 30, torch.int32),
        **dict.fromkeys(["boxes", "other_boxes"], boxes),
        **dict.fromkeys(["channel_mean", "channel_spread"], between(0.2, 0.5, 4)),
        **dict.fromkeys(["cosines", "sines"], between(-1, 1, 64)),
        # Their differences have `size` elements.
        **dict.fromkeys(["points", "others"], between(0, 1, math.isqrt(size // 16) or 1, 16)),
    }
    generator.manual_seed(1)
    return {
        name: makers[name]().to(device) if name in makers else make_variant(name, size, device)
        for name in names_in(expression)
        if name in makers or "__" in name
    }
