"""The process of `bench sweep`. It times both devices in turn, since there are so many cases."""

import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch

from torch_ext.bench.harness.timing import seconds_per_call
from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.operators.inputs import names_in
from torch_ext.bench.sweep.inputs import Inputs

_SCOPE = {
    "torch": torch,
    "F": torch.nn.functional,
    "pad_sequence": torch.nn.utils.rnn.pad_sequence,
    "clip_grad_norm_": torch.nn.utils.clip_grad_norm_,
}
# Either is enough for the host target to compile what it runs often.
_WARM_UP_CALLS, _WARM_UP_SECONDS = 16, 0.1
_BATCH_SECONDS = 0.001


@functools.lru_cache(maxsize=3)
def _inputs(shape: str, dtype: torch.dtype, device: str) -> Inputs:
    return Inputs(shape, dtype, device)


def _bind(expression: str, inputs: Inputs) -> Callable[[], Any]:
    used = {name: inputs[name] for name in names_in(expression) if hasattr(inputs, f"_make_{name}")}
    function: Callable[[], Any] = eval(f"lambda: {expression}", _SCOPE | used)
    return function


def _flat(result: Any) -> torch.Tensor:
    if isinstance(result, list | tuple):
        return torch.cat([_flat(each) for each in result])
    return torch.as_tensor(result).cpu().flatten()


def _agrees(result: torch.Tensor, expected: torch.Tensor) -> bool:
    """Sums are added in another order, so the tolerance goes by the largest value."""
    if result.shape != expected.shape or result.dtype != expected.dtype:
        return False
    if not result.is_floating_point():
        return result.equal(expected)
    tolerance = max(1e-4, 4 * torch.finfo(result.dtype).eps)
    scale = expected.nan_to_num(0, 0, 0).abs().max().item()
    return result.allclose(expected, tolerance, tolerance * scale, equal_nan=True)


class SweepWorker(Worker):
    def compare(self, expression: str, rounds: int) -> dict[str, Any] | None:
        """None if CPU has no such operator."""
        shape, dtype, expression = expression.split(" ", 2)
        on_cpu, on_device = (_inputs(shape, getattr(torch, dtype), each) for each in ("cpu", "ext"))
        calls = {"cpu": _bind(expression, on_cpu), "ext": _bind(expression, on_device)}
        if "table" in expression:
            # Updates are repeated more often on one device than on the other.
            on_device["table"].copy_(on_cpu["table"])
        try:
            expected = _flat(calls["cpu"]())
        except (RuntimeError, IndexError, ValueError):
            return None
        result = _flat(calls["ext"]())
        is_random = any(word in expression for word in ("rand", "dropout", "multinomial"))
        correct = result.shape == expected.shape if is_random else _agrees(result, expected)

        times: list[float] = []
        while len(times) < _WARM_UP_CALLS and sum(times[1:]) < _WARM_UP_SECONDS:
            times.append(seconds_per_call(calls["ext"], [], "ext", 1))
        batch = min(100, 1 + int(_BATCH_SECONDS / min(times)))
        samples: dict[str, list[float]] = {device: [] for device in calls}
        for _ in range(rounds):
            for device, call in calls.items():
                samples[device].append(seconds_per_call(call, [], device, batch))
        return {"correct": correct} | {key: statistics.median(samples[key]) for key in samples}


if __name__ == "__main__":
    serve(SweepWorker())
