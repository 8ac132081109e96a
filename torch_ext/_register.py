"""Gives PyTorch the device, unless the process is only here to check another one."""

import os
import warnings

import torch
from torch.utils import backend_registration

from torch_ext._build_check import check_build


def _is_wanted() -> bool:
    setting = os.environ.get("TORCH_EXT_REGISTER", "").strip() or "1"
    if setting not in ("1", "0"):
        raise ImportError(f'TORCH_EXT_REGISTER is "{setting}", but must be one of: 1, 0')
    holder = torch._C._get_privateuse1_backend_name()
    if setting == "1" and holder not in ("privateuseone", "ext"):
        warnings.warn(
            f'PyTorch has room for one outside device, and "{holder}" has taken it. So there is no '
            '"ext", but torch_ext.testing works. TORCH_EXT_REGISTER=0 silences this.',
            stacklevel=2,
        )
        return False
    return setting == "1"


def register() -> None:
    if not _is_wanted():
        return
    check_build()
    # These load the library, so they come second.
    from torch_ext import _integration, device

    backend_registration.rename_privateuse1_backend("ext")
    torch._register_device_module("ext", device)
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    _integration.apply()
