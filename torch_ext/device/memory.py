"""The caching allocator. Figures are in bytes, and asking for one runs deferred work first."""

from typing import Any

import torch

from torch_ext import _C
from torch_ext.device.devices import DeviceLike, index_of, init


def memory_stats(device: DeviceLike = None) -> dict[str, Any]:
    return torch.accelerator.memory_stats(index_of(device))


def memory_allocated(device: DeviceLike = None) -> int:
    return torch.accelerator.memory_allocated(index_of(device))


def max_memory_allocated(device: DeviceLike = None) -> int:
    return torch.accelerator.max_memory_allocated(index_of(device))


def memory_reserved(device: DeviceLike = None) -> int:
    return torch.accelerator.memory_reserved(index_of(device))


def max_memory_reserved(device: DeviceLike = None) -> int:
    return torch.accelerator.max_memory_reserved(index_of(device))


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def reset_accumulated_memory_stats(device: DeviceLike = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(index_of(device))


def empty_cache() -> None:
    """Gives the blocks that no tensor uses back to the driver or the system."""
    torch.accelerator.empty_cache()


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    """The device's free and total memory."""
    init()
    return torch.accelerator.get_memory_info(index_of(device))


def set_per_process_memory_fraction(fraction: float, device: DeviceLike = None) -> None:
    """Beyond this share of the total memory, allocations raise `torch.OutOfMemoryError`."""
    _C.set_memory_fraction(index_of(device), fraction)


def get_per_process_memory_fraction(device: DeviceLike = None) -> float:
    return _C.memory_fraction(index_of(device))
