"""Binary search in NumPy's order, where NaN comes last."""

import torch
from torch import Tensor

from torch_ext.numpy._complex_order import ordered


def positions_among_numbers(sequence: Tensor, values: Tensor, right: bool) -> Tensor:
    """For a sequence without NaN. A value that is NaN goes to the end."""
    if sequence.dtype == torch.bool:
        sequence, values = sequence.byte(), values.byte()
    return torch.searchsorted(
        sequence.detach().contiguous(), values.detach().contiguous(), right=right
    )


def positions(sequence: Tensor, values: Tensor, right: bool) -> Tensor:
    """Where each value would go to keep the sequence sorted."""
    if sequence.is_complex():
        return _complex_positions(sequence, values, right)
    if not sequence.is_floating_point():
        return positions_among_numbers(sequence, values, right)
    is_nan = sequence.isnan()
    found = positions_among_numbers(sequence.masked_fill(is_nan, torch.inf), values, right)
    found = found.minimum((~is_nan).sum())
    return found.masked_fill(values.isnan(), len(sequence)) if right else found


def _complex_positions(sequence: Tensor, values: Tensor, right: bool) -> Tensor:
    precedes = ordered(torch.le if right else torch.lt)
    found = torch.zeros_like(values, dtype=torch.int64)
    for bit in reversed(range(len(sequence).bit_length())):
        further = (found + (1 << bit)).clamp(max=len(sequence))
        passed = sequence[further - 1]
        goes_on = precedes(passed, values) | (values.isnan() & (~passed.isnan() | right))
        found = torch.where(goes_on, further, found)
    return found
