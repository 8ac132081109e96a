"""The process of one peer of `bench numpy`: the device, NumPy or numexpr."""

import functools
import importlib
import time
import types
from typing import Any

import numpy
import torch

from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.operators.inputs import make_inputs

_NUMBERS = {"a": 0.75, "b": 2.5}
# After the check, NumPy's BLAS threads spin on the cores that are about to be timed.
_BLAS_SPIN_SECONDS = 0.2


def make_arrays(size: int) -> dict[str, Any]:
    arrays = {name: tensor.numpy() for name, tensor in make_inputs(size, "cpu").items()}
    knots = numpy.linspace(-2, 2, 1024, dtype="float32")
    labels = (1000 * arrays.pop("out")).astype("int64").reshape(-1)
    return arrays | {"labels": labels, "knots": knots, "heights": numpy.sin(knots)}


def evaluate(code: types.CodeType, module: types.ModuleType, arrays: dict[str, Any]) -> Any:
    return eval(code, {"np": module, "n": size_of(arrays), **_NUMBERS, **arrays})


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
        result, expected = to_array(self.function()), numpy.asarray(reference())
        time.sleep(_BLAS_SPIN_SECONDS)
        # NumPy adds along an axis one by one, and loses more digits than the device.
        close = numpy.allclose(result, expected, rtol=1e-4, atol=1e-5)
        return {"correct": result.shape == expected.shape and close, "bytes_moved": 0}


if __name__ == "__main__":
    serve(NumPyWorker())
