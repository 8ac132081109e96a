"""Importing this package gives PyTorch the "ext" device and the `torch.ext` module."""

import torch
from torch.utils import backend_registration

from torch_ext._build_check import check_build

check_build()

from torch_ext import _tensor_patches, device  # noqa: E402 (loads the library, so comes second)

__version__ = "0.1.0"

backend_registration.rename_privateuse1_backend("ext")
torch._register_device_module("ext", device)
backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
_tensor_patches.apply()
