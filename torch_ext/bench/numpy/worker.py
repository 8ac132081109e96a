"""The process of one peer of `bench numpy`: the device, NumPy or numexpr."""

import functools
import importlib
import math
import time
import types
from typing import Any

import numpy
import torch

from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.numpy import programs
from torch_ext.bench.operators.inputs import make_inputs

_NUMBERS = {"a": 0.75, "b": 2.5}
# After the check, NumPy's BLAS threads spin on the cores that are about to be timed.
_BLAS_SPIN_SECONDS = 0.2

_load = functools.cache(programs.load)


def make_arrays(size: int) -> dict[str, Any]:
    arrays = {name: tensor.numpy() for name, tensor in make_inputs(size, "cpu").items()}
    knots = numpy.linspace(-2, 2, 1024, dtype="float32")
    labels = (1000 * arrays.pop("out")).astype("int64").reshape(-1)
    x, generator = arrays["x"], numpy.random.default_rng(0)
    corner = x[: (side := math.isqrt(size // 16) or 1), :side]
    return arrays | {
        "labels": labels,
        "knots": knots,
        "heights": numpy.sin(knots),
        "flat": x.reshape(-1),
        "places": generator.permutation(size),
        "columns": generator.integers(x.shape[1], size=x.shape),
        "matrix": corner @ corner.T / side + numpy.eye(len(corner), dtype="float32"),
        "small": generator.random((size // 160, 3, 3), "float32")
        + 3 * numpy.eye(3, dtype="float32"),
    }


def evaluate(code: types.CodeType, module: types.ModuleType, arrays: dict[str, Any]) -> Any:
    names = {"np": module, "n": size_of(arrays), **_NUMBERS, **arrays}
    if "rng" in code.co_names:
        names["rng"] = module.random.default_rng(0)
    names["program"] = lambda name: [*_load(name, module.__name__)().values()]
    return eval(code, names)


def agree(code: types.CodeType, result: Any, expected: Any) -> bool:
    if result.shape != expected.shape:
        return False
    if "program" in code.co_names:
        return numpy.allclose(result, expected, rtol=0.02)
    if "rng" in code.co_names:
        ours, theirs = ((x.mean(dtype=float), x.std(dtype=float)) for x in (result, expected))
        return numpy.allclose(ours, theirs, rtol=0, atol=10 * theirs[1] / result.size**0.5)
    # A transform's rounding goes with its typical result, not with each one.
    atol = 1e-5 * (abs(expected).mean() if "fft" in code.co_names else 1)
    # NumPy adds along an axis one by one, and loses more digits than the device.
    return numpy.allclose(result, expected, rtol=1e-4, atol=atol)


def size_of(arrays: dict[str, Any]) -> int:
    return len(arrays["labels"])


class NumPyWorker(Worker):
    def start(self, device: str, threads: int) -> dict[str, str]:
        self.library = device
        if device == "ext":
            self.module = importlib.import_module("torch_ext.numpy")
            return super().start(device, threads)
        super().start("cpu", threads)
        self.module = importlib.import_module(device)
        if device == "numexpr":
            self.module.set_num_threads(threads)
        return {"version": self.module.__version__}

    def prepare(self, expression: str, size: int, compiled: bool, checked: bool) -> dict[str, Any]:
        if size != self.size:
            self.arrays, self.size = make_arrays(size), size
            if self.library == "ext":
                self.tensors = {
                    name: torch.from_numpy(x).to("ext") for name, x in self.arrays.items()
                }
        code = compile(expression, "<case>", "eval")
        reference = functools.partial(evaluate, code, numpy, self.arrays)
        self.function, self.arguments = reference, []
        if self.library == "numpy":
            return {"correct": True, "bytes_moved": 0}
        if self.library == "ext":
            self.function = functools.partial(evaluate, code, self.module, self.tensors)
        else:
            names = self.arrays | {name: numpy.float32(value) for name, value in _NUMBERS.items()}
            text = expression.replace("np.", "")
            self.function = functools.partial(self.module.evaluate, text, local_dict=names)
        to_array = self.module.asnumpy if self.library == "ext" else numpy.asarray
        result, expected = self.function(), reference()
        pairs = (
            zip(result, expected, strict=True)
            if isinstance(result, tuple)
            else [(result, expected)]
        )
        correct = all(agree(code, to_array(ours), numpy.asarray(theirs)) for ours, theirs in pairs)
        time.sleep(_BLAS_SPIN_SECONDS)
        return {"correct": correct, "bytes_moved": 0}


if __name__ == "__main__":
    serve(NumPyWorker())
