"""The places where PyTorch's Python has no hook for what the device needs."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import _tensor_str
from torch.utils.dlpack import DLDeviceType

from torch_ext import _C


def _print_from_cpu() -> None:
    """Formatting runs operators that would fall back, and then reads each element by itself."""
    format_values: Callable[[torch.Tensor, int], str] = _tensor_str._tensor_str

    @functools.wraps(format_values)
    def format_values_on_cpu(tensor: torch.Tensor, indent: int) -> str:
        return format_values(tensor.cpu() if tensor.device.type == "ext" else tensor, indent)

    _tensor_str._tensor_str = format_values_on_cpu


def _settle_before_export() -> None:
    """`__dlpack__` hands out a raw pointer without dispatching any operator."""
    export = torch.Tensor.__dlpack__

    @functools.wraps(export)
    def export_settled(self: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        if self.device.type == "ext":
            _C.share_memory(self)
            torch.accelerator.synchronize(self.device)
        return export(self, *args, **kwargs)

    torch.Tensor.__dlpack__ = export_settled  # type: ignore[method-assign]


def _name_dlpack_device() -> None:
    """`__dlpack_device__` knows the device only by the name that it had before it was renamed."""
    describe = torch.Tensor.__dlpack_device__

    @functools.wraps(describe)
    def describe_with_ext(self: torch.Tensor) -> Any:
        if self.device.type == "ext":
            return DLDeviceType.kDLExtDev, self.device.index
        return describe(self)

    torch.Tensor.__dlpack_device__ = describe_with_ext  # type: ignore[method-assign]


def apply() -> None:
    _name_dlpack_device()
    _print_from_cpu()
    _settle_before_export()
