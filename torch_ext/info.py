"""python -m torch_ext info: what a bug report needs."""

import os
import platform
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import torch

import torch_ext
from torch_ext import _C, _build_check, device

# Besides our own, the variables that choose a GPU, a library or a number of threads.
VARIABLE_PREFIXES = (
    "TORCH_EXT_",
    "ATEN_CPU_CAPABILITY",
    "CONDA_PREFIX",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "OMP_NUM_THREADS",
)


def _devices() -> str:
    return "; ".join(device.get_device_name(index) for index in range(device.device_count()))


def _memory() -> str:
    free, total = (size / 2**30 for size in device.mem_get_info())
    return f"{free:.1f} of {total:.1f} GiB free on ext:{device.current_device()}"


def _processor() -> str:
    return (
        f"{torch.backends.cpu.get_cpu_capability()}, {len(os.sched_getaffinity(0))} cores, "
        f"{torch.get_num_threads()} threads"
    )


def _settings() -> str:
    names = sorted(name for name in os.environ if name.startswith(VARIABLE_PREFIXES))
    return " ".join(f"{name}={os.environ[name]!r}" for name in names) or "none"


def _kernel_cache() -> str:
    if not (folder := _C.cache_folder()):
        return "none, since neither TORCH_EXT_CACHE_DIR nor HOME is set"
    sizes = [entry.stat().st_size for entry in Path(folder).glob("*.kernel")]
    return f"{folder} ({len(sizes)} kernels, {sum(sizes) / 2**20:.0f} MiB)"


def _self_test() -> str:
    total = (torch.arange(4.0, device="ext") * 2).sum().item()
    return "passed" if total == 12 else f"FAILED: got {total} instead of 12"


FACTS: dict[str, Callable[[], object]] = {
    "torch_ext": lambda: f"{torch_ext.__version__}, built for PyTorch {_build_check.built_for()}",
    "installed in": lambda: torch_ext.__path__[0],
    "PyTorch": lambda: f"{torch.__version__} ({torch.__path__[0]})",
    "NumPy": lambda: metadata.version("numpy"),
    "Python": lambda: f"{platform.python_version()} ({sys.executable})",
    "system": platform.platform,
    "processor": _processor,
    "settings": _settings,
    "target": _C.target,
    "because": _C.why_this_target,
    "devices": _devices,
    "memory": _memory,
    "LLVM": _C.describe_llvm,
    "driver": _C.describe_driver,
    "NVRTC": _C.describe_nvrtc,
    "cuBLAS": _C.describe_cublas,
    "cuFFT": _C.describe_cufft,
    "cuSOLVER": _C.describe_cusolver,
    "kernel cache": _kernel_cache,
    "self-test": _self_test,
}


def main() -> int:
    for name, find in FACTS.items():
        try:
            fact = find()
        except (RuntimeError, ValueError, ImportError, OSError) as error:
            fact = str(error).strip()
        print(f"{name + ':':<14}{fact}")
    return 0
