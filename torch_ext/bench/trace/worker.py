"""The process that runs a program on the simulator."""

import ast
import ctypes
import gc
import json
import re
import signal
import textwrap
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from torch_ext import _C, device
from torch_ext.bench.harness.worker import Worker, serve
from torch_ext.bench.trace import scope

# A program that waits for a value which the dry mode does not compute would never end.
_MOST_SECONDS = 600


def _give_up(*_: Any) -> None:
    raise TimeoutError(f"the program did not end in {_MOST_SECONDS} s")


def _prepared(setup: str, program: str) -> Callable[[], Any]:
    """The program's result is its last statement's value, if that is an expression."""
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_MOST_SECONDS)
    # So that the counts do not depend on what this process traced before.
    gc.collect()
    device.empty_cache()
    torch.manual_seed(0)
    names = dict(vars(scope))
    exec(textwrap.dedent(setup), names)
    statements = ast.parse(textwrap.dedent(program))
    last = statements.body[-1]
    result = ast.unparse(statements.body.pop()) if isinstance(last, ast.Expr) else "None"
    body = compile(statements, "<program>", "exec")

    def run() -> Any:
        # What it assigns dies with it, as a function's variables do.
        own = dict(names)
        exec(body, own)
        try:
            return eval(result, own)
        finally:
            own.clear()

    device.synchronize()
    return run


def _settled(run: Callable[[], Any]) -> Any:
    result = run()
    device.synchronize()
    return result


def _bytes_of(tensor: torch.Tensor) -> int:
    if tensor.layout != torch.strided:
        return _bytes_of(tensor._values() if tensor.is_sparse else tensor.values())
    return min(tensor.nbytes, tensor.untyped_storage().nbytes())


def _compilation(name: str, source: str) -> dict[str, Any]:
    start = time.perf_counter()
    _, log = _C.compile_cuda(source, "sm_90")
    return {
        "name": name,
        "seconds": time.perf_counter() - start,
        "registers": max(map(int, re.findall(r"Used (\d+) registers", log))),
        "spilled_bytes": sum(map(int, re.findall(r"(\d+) bytes spill stores", log))),
    }


class TraceWorker(Worker):
    def trace(self, setup: str, program: str, warm_ups: int) -> dict[str, Any]:
        run = _prepared(setup, program)
        for _ in range(warm_ups):
            _settled(run)
        simulator = ctypes.CDLL("libcuda.so.1")
        simulator.extSimStopTrace.restype = ctypes.c_char_p
        device.reset_peak_memory_stats()
        before = device.memory_allocated()
        simulator.extSimStartTrace()
        result = _settled(run)
        fields: dict[str, Any] = json.loads(simulator.extSimStopTrace())
        signal.alarm(0)
        tensors = [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]
        return fields | {
            "input_bytes": before,
            "result_bytes": sum(map(_bytes_of, tensors)),
            "scratch_bytes": device.max_memory_allocated() - max(before, device.memory_allocated()),
        }

    def cold_start(self, setup: str, program: str) -> dict[str, Any]:
        run = _prepared(setup, program)
        known = len(_C.loaded_kernels(0))
        start = time.perf_counter()
        _settled(run)
        seconds = time.perf_counter() - start
        signal.alarm(0)
        compilations = [_compilation(*kernel) for kernel in _C.loaded_kernels(known)]
        return {"seconds": seconds, "compilations": compilations}


if __name__ == "__main__":
    serve(TraceWorker())
