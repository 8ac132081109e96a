"""Gives PyTorch the device, unless the process is only here to check another one."""

import atexit
import contextlib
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


def _warn_of_torch_cuda() -> None:
    """Runs when torch.cuda starts. PyTorch's own error would be a failed assertion."""
    warnings.warn(
        'Importing torch_ext made "ext" this process\'s one accelerator, so backward passes fail '
        "on torch.cuda tensors. Train on those in another process, or set TORCH_EXT_REGISTER=0.",
        stacklevel=2,
    )


def _wait_for_autograd_threads() -> None:
    from torch_ext import _C

    # A forked child has none of the threads, and a failed device has reported its error.
    with contextlib.suppress(RuntimeError):
        _C.wait_for_autograd_threads()


def register() -> None:
    if not _is_wanted():
        return
    check_build()
    # These load the library, so they come second.
    from torch_ext import _compile, _distributed, _jit_files, _profiler, _tensor_patches, device

    backend_registration.rename_privateuse1_backend("ext")
    torch._register_device_module("ext", device)
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    for patches in (_compile, _distributed, _jit_files, _profiler, _tensor_patches):
        patches.apply()
    torch.cuda._lazy_call(_warn_of_torch_cuda)
    atexit.register(_wait_for_autograd_threads)
