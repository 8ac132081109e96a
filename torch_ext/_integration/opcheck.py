"""One of `torch.library.opcheck`'s tests has a list of devices, to find their autograd keys."""

import functools
from typing import Any

import torch
from torch.utils import _pytree

from torch_ext._integration.imports import PYTORCH_VERSIONS, replace_everywhere, when_imported

_AUTOGRAD_KEYS = ("AutogradPrivateUse1", "Autograd", "CompositeImplicitAutograd")


def _tensors_in(*values: Any) -> list[torch.Tensor]:
    return [x for x in _pytree.tree_leaves(values) if isinstance(x, torch.Tensor)]


def _accept_the_device(optests: Any) -> None:
    check = optests.autograd_registration_check
    fallback_mode = optests.autograd_registration.set_autograd_fallback_mode

    @functools.wraps(check)
    def check_with_our_key(op: Any, args: Any, kwargs: Any) -> None:
        inputs = _tensors_in(args, kwargs)
        is_ours = any(x.device.type == "ext" for x in inputs)
        if not is_ours or not any(x.requires_grad for x in inputs):
            check(op, args, kwargs)
        elif not any(
            torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key) for key in _AUTOGRAD_KEYS
        ):
            with fallback_mode("nothing"):
                outputs = _tensors_in(op(*args, **kwargs))
            if {id(x) for x in outputs if x.requires_grad} - set(map(id, inputs)):
                raise AssertionError(
                    f"{op.name()} does not have an autograd kernel, yet its kernel for the device "
                    "returns a tensor that requires grad. Register the gradient at an autograd key."
                )

    replace_everywhere(check, check_with_our_key)


def apply() -> None:
    when_imported("torch.testing._internal.optests", PYTORCH_VERSIONS, _accept_the_device)
