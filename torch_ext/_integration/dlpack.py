"""Lets the device's tensors be exported by DLPack."""

import functools
from typing import Any

import torch
from torch.utils.dlpack import DLDeviceType

from torch_ext import _C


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
    _settle_before_export()
