"""PEFT makes and loads weights on the machine's best device, wherever the model is."""

import functools
from typing import Any

from torch_ext import _C
from torch_ext._integration.imports import replace_everywhere, when_imported


def _go_through_the_cpu(peft: Any) -> None:
    """So a CPU model never meets the device, and the device's never meets torch.cuda."""
    infer_device = peft.utils.other.infer_device

    @functools.wraps(infer_device)
    def infer_other_device() -> str:
        name: str = infer_device()
        return "cpu" if name == "ext" or _C.is_target_chosen() else name

    replace_everywhere(infer_device, infer_other_device)


def apply() -> None:
    when_imported("peft", ((0, 17), (1, 0)), _go_through_the_cpu)
