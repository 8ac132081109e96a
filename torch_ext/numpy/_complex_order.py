"""NumPy orders complex numbers by their real parts, then by their imaginary ones."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def ordered(compare: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """Extends <, <=, > or >= to complex numbers."""

    def extended(x: Tensor, y: Tensor) -> Tensor:
        if not x.is_complex():
            return compare(x, y)
        by_parts = torch.where(x.real == y.real, compare(x.imag, y.imag), compare(x.real, y.real))
        return by_parts & ~(x.isnan() | y.isnan())

    return extended


def index_of_extreme(rows: Tensor, largest: bool) -> Tensor:
    """The first NaN or else the first extreme along the last axis, which is kept."""
    rows = rows.detach() if largest else -rows.detach()
    leading = rows.real == rows.real.amax(-1, keepdim=True)
    imaginary = rows.imag.masked_fill(~leading, -torch.inf)
    winning = leading & (imaginary == imaginary.amax(-1, keepdim=True))
    return (winning.byte() + 2 * rows.isnan().byte()).argmax(-1, keepdim=True)


def order_by(keys: Sequence[Tensor], axis: int, descending: bool = False) -> Tensor:
    """The indices of a stable sort by the last key, then the one before it. NaN is largest."""
    parts = [
        part for x in keys for part in ((x.imag, x.real, x.isnan()) if x.is_complex() else [x])
    ]
    order = parts[0].argsort(stable=True, dim=axis, descending=descending)
    for part in parts[1:]:
        step = part.gather(axis, order).argsort(stable=True, dim=axis, descending=descending)
        order = order.gather(axis, step)
    return order


def sort(rows: Tensor) -> Tensor:
    """Along the last axis, with NaN at the end."""
    return rows.gather(-1, order_by([rows], -1)) if rows.is_complex() else rows.sort().values
