"""One peer's process: answers each JSON line on stdin with one on stdout.

It is started by path and imports nothing from its package, because importing torch_ext makes
"ext" the process's accelerator, and the other peers must run as they would without it.
"""

import functools
import importlib
import importlib.util
import json
import math
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

# Long enough to hide the clock, short enough that peers take turns often.
BATCH_SECONDS = 0.005


@functools.cache
def workloads() -> dict[str, Any]:
    spec = importlib.util.spec_from_file_location(
        "workloads", Path(__file__).parents[1] / "operators" / "workloads.py"
    )
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


def matrix_shape(size: int) -> tuple[int, int]:
    rows = next(rows for rows in range(math.isqrt(size), 0, -1) if size % rows == 0)
    return rows, size // rows


def names_in(expression: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"(?<![.\w])[a-z]\w*", expression)))


def make_inputs(size: int, device: str) -> dict[str, torch.Tensor]:
    """Nearly square matrices, the same on every device. `y` is positive; `out` may be written."""
    generator = torch.Generator().manual_seed(0)
    x, y, z, out = (torch.rand(matrix_shape(size), generator=generator) for _ in range(4))
    inputs = {"x": 4 * x - 2, "y": y + 0.5, "z": 4 * z - 2, "mask": out < 0.5, "out": out}
    return {name: tensor.to(device) for name, tensor in inputs.items()}


@functools.lru_cache(maxsize=6)
def make_variant(name: str, size: int, device: str) -> torch.Tensor:
    """A name is such as `a__float16__transposed`."""
    letter, dtype, layout = name.split("__")
    generator = torch.Generator().manual_seed(ord(letter))
    tensor = torch.randint(-3, 4, (size >> 18, 64, 64, 64), generator=generator, dtype=torch.int8)
    tensor = tensor.to(device, getattr(torch, dtype))
    return {
        "contiguous": tensor,
        "transposed": tensor.mT,
        "channels_last": tensor.permute(0, 3, 1, 2),
    }[layout]


def make_further_inputs(expression: str, size: int, device: str) -> dict[str, torch.Tensor]:
    """Those of the inputs that few cases need, and that this one does."""
    rows, columns = shape = matrix_shape(size)
    generator = torch.Generator()

    def between(low: float, high: float, *sizes: int) -> Callable[[], torch.Tensor]:
        return lambda: torch.empty(sizes or shape).uniform_(low, high, generator=generator)

    makers: dict[str, Callable[[], torch.Tensor]] = {
        "unit": lambda: 1.998 * torch.rand(shape, generator=generator) - 0.999,
        "whole": lambda: torch.randint(-3, 4, shape, generator=generator).float(),
        "c": lambda: torch.randn(shape, dtype=torch.complex64, generator=generator),
        "rows": lambda: torch.randint(rows, (rows,), generator=generator),
        "columns": lambda: torch.randint(columns, shape, generator=generator),
        "shuffled": lambda: torch.randperm(size, generator=generator),
        "edges": lambda: torch.linspace(-2, 2, 1024),
        "channels": lambda: torch.randint(64, (64,), generator=generator),
        **dict.fromkeys(["strike", "years", "second"], between(0.5, 1.5)),
        **dict.fromkeys(["lat1", "lon1", "lat2", "lon2"], between(-40, 40)),
        **dict.fromkeys(["parameter", "first"], between(-1, 1)),
        **dict.fromkeys(["weight", "bias"], between(-1, 1, columns)),
        # Their differences have `size` elements.
        **dict.fromkeys(["points", "others"], between(0, 1, math.isqrt(size // 16) or 1, 16)),
    }
    generator.manual_seed(1)
    return {
        name: makers[name]().to(device) if name in makers else make_variant(name, size, device)
        for name in names_in(expression)
        if name in makers or "__" in name
    }


def bind(
    expression: str, inputs: dict[str, torch.Tensor]
) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    """Makes the expression a function of the inputs that it uses, and returns those too."""
    names = [name for name in names_in(expression) if name in inputs]
    x = inputs["x"]
    scope = workloads() | {
        "__name__": "case",
        "functools": functools,
        "n": x.numel(),
        "device": x.device,
    }
    return eval(f"lambda {', '.join(names)}: {expression}", scope), [inputs[name] for name in names]


def evaluate(expression: str, inputs: dict[str, torch.Tensor]) -> Any:
    function, arguments = bind(expression, inputs)
    return function(*arguments)


def tensors_of(result: Any) -> list[torch.Tensor]:
    if isinstance(result, float):
        return [torch.tensor(result)]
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


def estimates_alike(result: torch.Tensor, expected: torch.Tensor, draws: int) -> bool:
    """Whether two estimates of pi agree within six standard errors."""
    return abs(result.item() - expected.item()) <= 6 * math.sqrt(
        2 * math.pi * (4 - math.pi) / draws
    )


def resident_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) << 10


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
            expected = evaluate(expression, inputs)
            if "monte_carlo" in expression:
                correct = estimates_alike(result, expected, size)
            else:
                correct = (is_drawn_alike if "torch.rand" in expression else matches)(
                    result, expected
                )
        return {"correct": correct, "bytes_moved": sum(touched.values())}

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
