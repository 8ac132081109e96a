"""How much memory a call takes."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from torch_ext.bench.harness.timing import seconds_per_call


def _resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


def peak_growth(function: Callable[..., Any], arguments: list[torch.Tensor], device: str) -> int:
    """By how much the process, or else the device's memory in use, grows during one call."""
    in_use = torch.accelerator.memory_allocated() if device == "ext" else 0
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_bytes("VmRSS")
    seconds_per_call(function, arguments, device, 1)
    on_device = torch.accelerator.max_memory_allocated() if device == "ext" else 0
    return max(_resident_bytes("VmHWM") - before, on_device - in_use)
