"""Importing this package gives PyTorch the "ext" device and the `torch.ext` module."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_ext._register import register

if TYPE_CHECKING:
    from torch_ext.testing import check as check

__version__ = "0.1.0"
# Where a C++ program's find_package(torch_ext) looks.
cmake_prefix_path = str(Path(__file__).parent / "lib" / "cmake")

register()


def __getattr__(name: str) -> Any:
    """`check` and `testing` load at their first use, which keeps this import quick."""
    if name not in ("check", "testing"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    testing = importlib.import_module("torch_ext.testing")
    return testing.check if name == "check" else testing
