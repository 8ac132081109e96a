"""python -m torch_ext info: what a bug report needs."""

import os
import platform
from collections.abc import Callable

import torch

import torch_ext
from torch_ext import _C, _build_check, device


def _device_names() -> str:
    return "; ".join(device.get_device_name(index) for index in range(device.device_count()))


def _settings() -> str:
    names = sorted(name for name in os.environ if name.startswith("TORCH_EXT_"))
    return " ".join(f"{name}={os.environ[name]!r}" for name in names) or "none"


FACTS: dict[str, Callable[[], object]] = {
    "torch_ext": lambda: f"{torch_ext.__version__}, built for PyTorch {_build_check.built_for()}",
    "PyTorch": lambda: torch.__version__,
    "Python": platform.python_version,
    "system": platform.platform,
    "threads": torch.get_num_threads,
    "settings": _settings,
    "target": _C.target,
    "because": _C.why_this_target,
    "devices": _device_names,
    "NVRTC": _C.describe_nvrtc,
    "kernel cache": _C.cache_folder,
}


def main() -> int:
    for name, find in FACTS.items():
        try:
            fact = find()
        except (RuntimeError, ValueError) as error:
            fact = str(error).strip()
        print(f"{name + ':':<14}{fact}")
    return 0
