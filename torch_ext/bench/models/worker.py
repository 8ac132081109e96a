"""The process of one peer of `bench models`."""

from typing import Any

import torch

from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.models.cases import Step, build


def first_results(step: Step) -> torch.Tensor:
    """A training step's second loss shows whether the first one's update was right."""
    return torch.stack([step().detach().cpu() for _ in range(2)])


class ModelWorker(Worker):
    def prepare(self, expression: str, size: int, compiled: bool, checked: bool) -> dict[str, Any]:
        self.function, self.arguments = build(expression, self.device), []
        results, correct = first_results(self.function), True
        if checked:
            expected = first_results(build(expression, "cpu"))
            tolerance = 1e-3 if expected.is_floating_point() else 0
            correct = results.shape == expected.shape and torch.allclose(
                results, expected, rtol=tolerance, atol=tolerance / 10
            )
        return {"correct": correct, "bytes_moved": 0}


if __name__ == "__main__":
    serve(ModelWorker())
