"""Accelerate finds the device by itself, but has lists for distributed runs and shared memory."""

import functools
import os
from typing import Any

import torch

from torch_ext import _C
from torch_ext._integration.imports import replace_everywhere, when_imported


def _join_processes_over_gloo(state_class: Any) -> None:
    """Under a launcher, each process would otherwise train alone, on all the data."""
    prepare_backend, set_device = state_class._prepare_backend, state_class.set_device

    @functools.wraps(prepare_backend)
    def prepare_gloo(self: Any, cpu: bool = False, *args: Any, **kwargs: Any) -> Any:
        backend, kind = prepare_backend(self, cpu, *args, **kwargs)
        if kind == "NO" and "LOCAL_RANK" in os.environ and int(os.getenv("WORLD_SIZE", "1")) > 1:
            return "gloo", type(kind).MULTI_CPU
        return backend, kind

    @functools.wraps(set_device)
    def set_own_device(self: Any) -> None:
        if self.device is None and self.distributed_type == "MULTI_CPU" and not self._cpu:
            self.device = torch.device("ext", self.local_process_index % _C.device_count())
            _C.set_device(self.device.index)
        set_device(self)

    state_class._prepare_backend, state_class.set_device = prepare_gloo, set_own_device


def _count_host_memory_once(get_max_memory: Any) -> None:
    """So that `device_map="auto"` leaves on disk what does not fit."""

    @functools.wraps(get_max_memory)
    def get_distinct_memory(max_memory: Any = None) -> Any:
        budgets = get_max_memory(max_memory)
        is_shared = max_memory is None and 0 in budgets and _C.target() == "host"
        return {0: budgets[0]} if is_shared else budgets

    replace_everywhere(get_max_memory, get_distinct_memory)


def _adapt(accelerate: Any) -> None:
    _join_processes_over_gloo(accelerate.PartialState)
    _count_host_memory_once(accelerate.utils.get_max_memory)


def apply() -> None:
    when_imported("accelerate", ((1, 16), (2, 0)), _adapt)
