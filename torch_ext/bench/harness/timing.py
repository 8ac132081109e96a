"""The clock."""

import time
from collections.abc import Callable
from typing import Any

import torch


def seconds_per_call(
    function: Callable[..., Any], arguments: list[torch.Tensor], device: str, calls: int
) -> float:
    synchronize = (lambda: None) if device == "cpu" else getattr(torch, device).synchronize
    start = time.perf_counter()
    for _ in range(calls):
        # "ext" never computes a result that has died, so each lives until it is complete.
        result = function(*arguments)
        synchronize()
        del result
    return (time.perf_counter() - start) / calls
