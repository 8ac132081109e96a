"""Window functions, computed in double precision."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torch_ext.numpy._operands import CURRENT_DEVICE

__all__ = ["bartlett", "blackman", "hamming", "hanning", "kaiser"]


def _window(size: float, height: Callable[[Tensor], Tensor]) -> Tensor:
    """`height` takes places from -1 to 1."""
    count = max(math.ceil(size - 0.5), 0) if size >= 1 else 0
    if count == 1:
        return torch.ones(1, device=CURRENT_DEVICE)
    steps = torch.arange(count, dtype=torch.float64, device=CURRENT_DEVICE)
    return height((2 * steps + float(1 - size)) / float(size - 1)).to(torch.get_default_dtype())


def _cosines(size: float, *weights: float) -> Tensor:
    def height(places: Tensor) -> Tensor:
        waves = [weight * (places * (k * math.pi)).cos() for k, weight in enumerate(weights[1:], 1)]
        return sum(waves, start=places.new_full((), weights[0]))

    return _window(size, height)


def bartlett(M: float) -> Tensor:
    """A triangle of M points."""
    return _window(M, lambda places: 1 - places.abs())


def blackman(M: float) -> Tensor:
    """Blackman's window of M points."""
    return _cosines(M, 0.42, 0.5, 0.08)


def hamming(M: float) -> Tensor:
    """Hamming's window of M points."""
    return _cosines(M, 0.54, 0.46)


def hanning(M: float) -> Tensor:
    """Hann's window of M points."""
    return _cosines(M, 0.5, 0.5)


def kaiser(M: float, beta: float) -> Tensor:
    """Kaiser's window of M points."""
    peak = torch.tensor(float(beta), dtype=torch.float64, device="cpu").i0()
    return _window(M, lambda places: (float(beta) * (1 - places * places).sqrt()).i0() / peak)
