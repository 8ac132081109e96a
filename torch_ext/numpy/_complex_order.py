"""NumPy orders complex numbers by their real parts, then by their imaginary ones."""

from collections.abc import Callable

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


def sort(rows: Tensor) -> Tensor:
    """Along the last axis, with NaN at the end."""
    if not rows.is_complex():
        return rows.sort().values
    rows = rows.gather(-1, rows.imag.argsort())
    return rows.gather(-1, rows.real.masked_fill(rows.isnan(), torch.nan).argsort(stable=True))
