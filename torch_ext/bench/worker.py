"""One peer's process: answers each JSON line on stdin with one on stdout.

It is started by path and imports nothing from its package, because importing torch_ext makes
"ext" the process's accelerator, and the other peers must run as they would without it.
"""

import importlib
import json
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

# Long enough to hide the clock, short enough that peers take turns often.
BATCH_SECONDS = 0.005


def matrix_shape(size: int) -> tuple[int, int]:
    rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
    return rows, size // rows


def names_in(expression: str) -> tuple[str, ...]:
    return compile(expression, "<case>", "eval").co_names


def make_inputs(size: int, device: str) -> dict[str, torch.Tensor]:
    """Nearly square matrices, the same on every device. `y` is positive; `out` may be written."""
    generator = torch.Generator().manual_seed(0)
    x, y, z, out = (torch.rand(matrix_shape(size), generator=generator) for _ in range(4))
    inputs = {"x": 4 * x - 2, "y": y + 0.5, "z": 4 * z - 2, "mask": out < 0.5, "out": out}
    return {name: tensor.to(device) for name, tensor in inputs.items()}


def make_further_inputs(expression: str, size: int, device: str) -> dict[str, torch.Tensor]:
    """Those of the inputs that few cases need, and that this one does."""
    rows, columns = shape = matrix_shape(size)
    generator = torch.Generator()
    makers: dict[str, Callable[[], torch.Tensor]] = {
        "unit": lambda: 1.998 * torch.rand(shape, generator=generator) - 0.999,
        "whole": lambda: torch.randint(-3, 4, shape, generator=generator).float(),
        "c": lambda: torch.randn(shape, dtype=torch.complex64, generator=generator),
        "rows": lambda: torch.randint(rows, (rows,), generator=generator),
        "columns": lambda: torch.randint(columns, shape, generator=generator),
        "shuffled": lambda: torch.randperm(size, generator=generator),
        "edges": lambda: torch.linspace(-2, 2, 1024),
    }
    generator.manual_seed(1)
    return {name: makers[name]().to(device) for name in names_in(expression) if name in makers}


def bind(
    expression: str, inputs: dict[str, torch.Tensor]
) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    """Makes the expression a function of the inputs that it uses, and returns those too."""
    names = [name for name in names_in(expression) if name in inputs]
    x = inputs["x"]
    scope = {"__name__": "case", "torch": torch, "n": x.numel(), "device": x.device}
    return eval(f"lambda {', '.join(names)}: {expression}", scope), [inputs[name] for name in names]


def evaluate(expression: str, inputs: dict[str, torch.Tensor]) -> Any:
    function, arguments = bind(expression, inputs)
    return function(*arguments)


def tensors_of(result: Any) -> list[torch.Tensor]:
    return [result] if isinstance(result, torch.Tensor) else list(result)


def matches(result: Any, expected: Any) -> bool:
    """Whether a result equals CPU's within torch.testing's default tolerances."""
    try:
        torch.testing.assert_close(tensors_of(result), tensors_of(expected), check_device=False)
    except AssertionError:
        return False
    return True


def is_drawn_alike(result: torch.Tensor, expected: torch.Tensor) -> bool:
    """Whether two random samples have the same mean and spread, within six standard errors."""
    ours, theirs = (torch.stack(torch.std_mean(x.cpu().double())) for x in (result, expected))
    bound = 6 * theirs[0] * math.sqrt(2 / expected.numel())
    return result.shape == expected.shape and bool(((ours - theirs).abs() <= bound).all())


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


class Worker:
    """Each public method is a request."""

    def start(self, device: str, threads: int) -> dict[str, str]:
        torch.set_num_threads(threads)
        self.device = device
        self.size = 0
        if device == "ext":
            importlib.import_module("torch_ext")
            ext = torch.get_device_module(device)
            return {"target": ext.target(), "device_name": ext.get_device_name()}
        if device == "cuda" and not torch.cuda.is_available():
            raise RuntimeError(f"PyTorch {torch.__version__} has no usable torch.cuda")
        return {}

    def check_compiler(self) -> None:
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        if self.device == "cpu" and not pick_vec_isa():
            raise RuntimeError("torch.compile found no SIMD instruction set, and would run scalar")
        torch.compile(lambda x: x + 1)(torch.ones(8, device=self.device))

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
            agree = is_drawn_alike if "torch.rand" in expression else matches
            correct = agree(result, evaluate(expression, inputs))
        return {"correct": correct, "bytes_moved": sum(touched.values())}

    def warm_up(self) -> None:
        self.calls = 1
        while self.measure() * self.calls < BATCH_SECONDS:
            self.calls *= 2

    def measure(self) -> float:
        if self.calls > 1:
            # Short calls would feel the threads waking and the caches that other peers emptied.
            seconds_per_call(self.function, self.arguments, self.device, self.calls)
        return seconds_per_call(self.function, self.arguments, self.device, self.calls)


def serve(worker: Worker) -> None:
    # Whatever libraries print goes to stderr, clear of the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        request, arguments = json.loads(line)
        try:
            reply = {"value": getattr(worker, request)(**arguments)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Worker())
