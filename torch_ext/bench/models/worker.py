"""The process of one peer of `bench models`."""

import gc
import os
from collections.abc import Callable, Mapping
from typing import Any

import torch

from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.models import runtimes
from torch_ext.bench.models.cases import BUILDERS
from torch_ext.bench.models.work import Inference, Step

# As a share of the largest result. Other dtypes must be equal.
_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 5e-2}


def first_results(step: Step) -> torch.Tensor:
    """A training step's second loss shows whether the first one's update was right."""
    return torch.stack([step().detach().to("cpu", copy=True) for _ in range(2)])


def matches(results: torch.Tensor, expected: torch.Tensor) -> bool:
    if (results.shape, results.dtype) != (expected.shape, expected.dtype):
        return False
    error = (results.double() - expected.double()).abs().max()
    return bool(error <= _TOLERANCES.get(expected.dtype, 0) * expected.abs().max())


class ModelWorker(Worker):
    builders: Mapping[str, Callable[[str], Step]] = BUILDERS

    def build(self, name: str, device: str) -> Step:
        """With the same weights and inputs on every device."""
        torch.manual_seed(0)
        return self.builders[name](device)

    def start(self, device: str, threads: int) -> dict[str, str]:
        os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
        # cuDNN would otherwise round a convolution's factors to 10 bits.
        torch.backends.cudnn.allow_tf32 = False
        self.export = runtimes.EXPORTERS.get(device)
        if self.export is None:
            return super().start(device, threads)
        return super().start("cpu", threads) | {"version": runtimes.load(device)}

    def prepare(self, expression: str, size: int, compiled: bool, checked: bool) -> dict[str, Any]:
        # The last model goes before the next one comes.
        self.function, self.arguments = tuple, []
        gc.collect()
        expected = first_results(self.build(expression, "cpu")) if checked else None
        step = self.build(expression, self.device)
        if convert := runtimes.frozen_compile if compiled else self.export:
            assert isinstance(step, Inference)
            step = convert(step)
        self.function, results = step, first_results(step)
        return {"correct": expected is None or matches(results, expected), "bytes_moved": 0}


if __name__ == "__main__":
    serve(ModelWorker())
