"""The process that takes one figure of `bench costs`."""

import time

import torch

from torch_ext.bench.harness.memory import peak_growth
from torch_ext.bench.harness.timing import seconds_per_call
from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.operators.expressions import bind
from torch_ext.bench.operators.inputs import make_further_inputs, make_inputs, names_in


class CostWorker(Worker):
    def load(self, expression: str, size: int) -> None:
        """Makes only the inputs that the expression names, and does not call it."""
        inputs = make_further_inputs(expression, size, self.device)
        if {"x", "y", "z", "out", "n"} & set(names_in(expression)):
            inputs |= make_inputs(size, self.device)
        self.function, self.arguments = bind(expression, {"x": torch.empty(0)} | inputs)

    def first_call(self, expression: str, size: int, compiled: bool) -> float:
        self.load(expression, size)
        start = time.perf_counter()
        if compiled:
            self.function = torch.compile(self.function, fullgraph=True, dynamic=False)
        seconds_per_call(self.function, self.arguments, self.device, 1)
        return time.perf_counter() - start

    def best_call(self, expression: str, size: int) -> float:
        self.load(expression, size)
        return min(
            seconds_per_call(self.function, self.arguments, self.device, 1) for _ in range(9)
        )

    def peak_bytes(self, expression: str, size: int) -> int:
        self.load(expression, size)
        return peak_growth(self.function, self.arguments, self.device)


if __name__ == "__main__":
    serve(CostWorker())
