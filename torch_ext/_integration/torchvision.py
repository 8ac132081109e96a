"""torchvision gives its operators autocast rules for the devices that it knows."""

import functools
from typing import Any

import torch

from torch_ext._integration.imports import when_imported

_OPERATORS = ("nms", "roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool", "deform_conv2d")
_AUTOCAST = torch._C.DispatchKeySet(torch._C._dispatch_key_parse("AutocastPrivateUse1"))


def _widened(value: Any) -> Any:
    is_half = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_half else value


def _in_float32(operator: Any, first: torch.Tensor, *rest: Any) -> Any:
    """Values come back in the first argument's dtype, and indices as they are."""

    def narrowed(result: torch.Tensor) -> torch.Tensor:
        return result.to(first.dtype) if result.is_floating_point() else result

    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        results = operator(*map(_widened, (first, *rest)))
        return tuple(map(narrowed, results)) if isinstance(results, tuple) else narrowed(results)


def _register_autocast(_: Any) -> None:
    for name in _OPERATORS:
        # Without its compiled library, torchvision has none of them.
        if operator := getattr(torch.ops.torchvision, name, None):
            kernel = functools.partial(_in_float32, operator)
            torch.library.impl(f"torchvision::{name}", "AutocastPrivateUse1", kernel)


def apply() -> None:
    when_imported("torchvision", ((0, 26), (1, 0)), _register_autocast)
