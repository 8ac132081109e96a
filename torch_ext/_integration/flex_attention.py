"""`flex_attention` has a list of devices, though without Inductor it needs only ATen."""

import functools
from typing import Any

import torch

from torch_ext._integration.imports import PYTORCH_VERSIONS, when_imported


def _accept_the_device(module: Any) -> None:
    validate = module._validate_device

    @functools.wraps(validate)
    def validate_others(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
        if query.device.type != "ext":
            validate(query, key, value)

    module._validate_device = validate_others


def apply() -> None:
    when_imported("torch.nn.attention.flex_attention", PYTORCH_VERSIONS, _accept_the_device)
