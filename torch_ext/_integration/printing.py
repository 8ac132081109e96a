"""Prints the device's tensors from a copy on CPU."""

import functools
from collections.abc import Callable

import torch
from torch import _tensor_str


def apply() -> None:
    """Formatting runs operators that would fall back, and then reads each element by itself."""
    format_values: Callable[[torch.Tensor, int], str] = _tensor_str._tensor_str

    @functools.wraps(format_values)
    def format_values_on_cpu(tensor: torch.Tensor, indent: int) -> str:
        return format_values(tensor.cpu() if tensor.device.type == "ext" else tensor, indent)

    _tensor_str._tensor_str = format_values_on_cpu
