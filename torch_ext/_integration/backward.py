"""Runs the host target's backward passes on the calling thread, as CPU's are.

Autograd's thread for the device would keep OpenMP threads of its own. With more of those than
cores, they sleep after every loop, which slows all later work in the process, CPU's too.
"""

import functools
from typing import Any

import torch

from torch_ext import device


def apply() -> None:
    run_backward = torch.autograd.graph._engine_run_backward

    @functools.wraps(run_backward)
    def run_on_this_thread(*args: Any, **kwargs: Any) -> Any:
        # Dynamo cannot trace the other questions.
        if (
            torch.compiler.is_compiling()
            or not device.is_initialized()
            or device.target() != "host"
        ):
            return run_backward(*args, **kwargs)
        with torch.autograd.set_multithreading_enabled(False):
            return run_backward(*args, **kwargs)

    for module in (torch.autograd, torch.autograd.graph):
        module._engine_run_backward = run_on_this_thread  # type: ignore[attr-defined]
