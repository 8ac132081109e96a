"""The process that takes one figure of `bench costs`."""

import re
import time
from pathlib import Path

import torch

from torch_ext.bench.harness.timing import seconds_per_call
from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.operators.expressions import bind
from torch_ext.bench.operators.inputs import make_further_inputs, make_inputs, names_in


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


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
        """By how much the process, or else the device's memory in use, grows during one call."""
        self.load(expression, size)
        Path("/proc/self/clear_refs").write_text("5")
        before = resident_bytes("VmRSS")
        seconds_per_call(self.function, self.arguments, self.device, 1)
        on_device = torch.accelerator.max_memory_allocated() if self.device == "ext" else 0
        return max(resident_bytes("VmHWM") - before, on_device)


if __name__ == "__main__":
    serve(CostWorker())
