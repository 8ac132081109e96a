"""The process of one peer of `bench`."""

from typing import Any

import torch

from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.operators.checks import is_correct, tensors_of
from torch_ext.bench.operators.expressions import bind, evaluate
from torch_ext.bench.operators.inputs import make_further_inputs, make_inputs


class OperatorWorker(Worker):
    def prepare(self, expression: str, size: int, compiled: bool, checked: bool) -> dict[str, Any]:
        if size != self.size:
            self.inputs = make_inputs(size, self.device)
            self.cpu_inputs = make_inputs(size, "cpu") if checked else {}
            self.size = size
        self.function, self.arguments = bind(
            expression, self.inputs | make_further_inputs(expression, size, self.device)
        )
        if compiled:
            self.function = torch.compile(self.function, fullgraph=True, dynamic=False)
        result = self.function(*self.arguments)
        touched = {id(tensor): tensor.nbytes for tensor in self.arguments + tensors_of(result)}
        correct = True
        if checked:
            inputs = self.cpu_inputs | make_further_inputs(expression, size, "cpu")
            correct = is_correct(expression, size, result, evaluate(expression, inputs))
        return {"correct": correct, "bytes_moved": sum(touched.values())}


if __name__ == "__main__":
    serve(OperatorWorker())
