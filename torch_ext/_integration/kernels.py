"""Hugging Face's `kernels`, which `from_pretrained` calls, has a list of devices.

With "ext" let through, it finds no kernels for it, and layers keep their PyTorch code.
"""

import functools
import sys
from typing import Any

from torch_ext._integration.imports import when_imported


def _accept_the_device(kernels: Any) -> None:
    module: Any = sys.modules[kernels.kernelize.__module__]
    validate = module._validate_device_type

    @functools.wraps(validate)
    def validate_others(device_type: str) -> None:
        if device_type != "ext":
            validate(device_type)

    module._validate_device_type = validate_others


def apply() -> None:
    when_imported("kernels", ((0, 10), (1, 0)), _accept_the_device)
