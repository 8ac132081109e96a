"""Sliding sums of products."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from torch_ext.numpy._operands import ArrayLike, together
from torch_ext.numpy._promotion import widened
from torch_ext.numpy._shapes import with_ndim

__all__ = ["convolve", "correlate"]

_MODES = ("valid", "same", "full")
# Bounds the products' memory wherever they do not fuse with their sum.
_PRODUCTS_PER_BLOCK = 1 << 24
# From so many taps on, a product of matrices is quicker. Each of its rows gives so many sums.
_MANY_TAPS, _SUMS_PER_ROW = 64, 64


def _overhang(mode: str | int, taps: int) -> tuple[int, int]:
    """How far the taps slide past each end of the signal."""
    if mode not in (*_MODES, 0, 1, 2):
        error = ValueError if isinstance(mode, str | int) else TypeError
        raise error(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    overhangs = [(0, 0), (taps // 2, (taps - 1) // 2), (taps - 1, taps - 1)]
    return overhangs[_MODES.index(mode) if isinstance(mode, str) else mode]


def _window_sums(signal: Tensor, taps: Tensor, present: Tensor | None = None) -> list[Tensor]:
    """The dot product of the taps with each whole window, in blocks."""
    count = len(signal) - len(taps) + 1
    block = max(_PRODUCTS_PER_BLOCK // len(taps), 1)
    sums = []
    for start in range(0, count, block):
        part = slice(start, start + block + len(taps) - 1)
        products = signal[part].unfold(0, len(taps), 1) * taps
        if present is not None:
            products = products.masked_fill(~present[part].unfold(0, len(taps), 1), 0)
        sums.append(products.sum(1, dtype=products.dtype))
    return sums


def _interior(signal: Tensor, taps: Tensor) -> list[Tensor]:
    count = len(signal) - len(taps) + 1
    # Shifted products beat a reduction along short windows, if the signal pays for their calls.
    if len(taps) > min(8 + count // 512, 256):
        return _window_sums(signal, taps)
    total = signal[:count] * taps[0]
    for shift in range(1, len(taps)):
        total = total + signal[shift : shift + count] * taps[shift]
    return [total]


def _edge(end: Tensor, taps: Tensor, before: int, after: int) -> list[Tensor]:
    """The windows that stick out. Padding is masked, as zero times an infinite tap is NaN."""
    if before == after == 0:
        return []
    padded = torch.cat([end.new_zeros(before), end, end.new_zeros(after)])
    position = torch.arange(len(padded), device=end.device)
    return _window_sums(padded, taps, (position >= before) & (position < before + len(end)))


def _by_matrices(signal: Tensor, taps: Tensor, before: int, after: int) -> Tensor:
    """Stretches of the signal times shifted copies of the taps. Its zeros need finite factors."""
    count, span = before + len(signal) + after - len(taps) + 1, len(taps) + _SUMS_PER_ROW - 1
    stretches = pad(signal, (before, after + -count % _SUMS_PER_ROW)).unfold(0, span, _SUMS_PER_ROW)
    shifted = pad(taps, (_SUMS_PER_ROW - 1,) * 2).unfold(0, span, 1).flip(0)
    blocks = stretches.split(max(_PRODUCTS_PER_BLOCK // 16 // span, _SUMS_PER_ROW))
    return torch.cat([block @ shifted.T for block in blocks]).view(-1)[:count]


def _suits_matrices(signal: Tensor, taps: Tensor, overhang: int) -> bool:
    count = len(signal) + overhang - len(taps) + 1
    if not signal.is_floating_point() or min(count, len(taps)) < _MANY_TAPS:
        return False
    return bool((signal.detach().sum() + taps.detach().sum()).isfinite())


def _slide(signal: Tensor, taps: Tensor, mode: str | int) -> Tensor:
    before, after = _overhang(mode, len(taps))
    dtype = signal.dtype
    signal, taps = signal.to(widened(dtype)), taps.to(widened(dtype))
    if _suits_matrices(signal, taps, before + after):
        return _by_matrices(signal, taps, before, after).to(dtype)
    reach = len(taps) - 1
    parts = [
        *_edge(signal[:reach], taps, before, 0),
        *_interior(signal, taps),
        *_edge(signal[len(signal) - reach :], taps, 0, after),
    ]
    return (torch.cat(parts) if len(parts) > 1 else parts[0]).to(dtype)


def _check_vectors(**vectors: Tensor) -> None:
    for name, vector in vectors.items():
        if vector.ndim != 1 or len(vector) == 0:
            raise ValueError(
                f"{name} must be 1-d and not empty, but has shape {tuple(vector.shape)}"
            )


def convolve(a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Tensor:
    """The discrete convolution of two vectors."""
    x, y = (with_ndim(vector, 1) for vector in together(a, v))
    _check_vectors(a=x, v=y)
    signal, taps = (x, y) if len(x) >= len(y) else (y, x)
    return _slide(signal, taps.flip(0), mode)


def correlate(a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Tensor:
    """The cross-correlation of two vectors, the second one conjugated."""
    x, y = together(a, v)
    _check_vectors(a=x, v=y)
    return _slide(x, y.conj(), mode) if len(x) >= len(y) else _slide(y.conj(), x, mode).flip(0)
