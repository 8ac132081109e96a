"""What the array API standard lets a program ask of a library."""

from typing import Any

import torch

from torch_ext.numpy._promotion import TO_NUMPY, as_dtype
from torch_ext.numpy.dtypes import isdtype


class __array_namespace_info__:
    """The devices, dtypes and abilities of torch_ext.numpy."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> torch.device:
        return torch.device("ext", torch.get_device_module("ext").current_device())

    def devices(self) -> list[torch.device]:
        count = torch.get_device_module("ext").device_count()
        return [torch.device("ext", index) for index in range(count)]

    def default_dtypes(self, *, device: object = None) -> dict[str, torch.dtype]:
        return {
            "real floating": as_dtype(float),
            "complex floating": as_dtype(complex),
            "integral": torch.int64,
            "indexing": torch.int64,
        }

    def dtypes(self, *, device: object = None, kind: Any = None) -> dict[str, torch.dtype]:
        """The standard has no half types."""
        return {
            theirs.name: ours
            for ours, theirs in TO_NUMPY.items()
            if ours not in (torch.float16, torch.bfloat16) and (kind is None or isdtype(ours, kind))
        }
