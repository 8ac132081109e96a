"""One peer's process: answers each JSON line on stdin with one on stdout."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from torch_ext.bench.harness.timing import seconds_per_call

# Long enough to hide the clock, short enough that peers take turns often.
BATCH_SECONDS = 0.005
# Long enough for the host target to compile what it runs often.
WARM_UP_SECONDS = 0.1


class Worker:
    """Each public method is a request. A subclass's `prepare` sets the call that is timed."""

    function: Callable[..., Any]
    arguments: list[torch.Tensor]

    def start(self, device: str, threads: int) -> dict[str, str]:
        torch.set_num_threads(threads)
        self.device = device
        self.size = 0
        if device == "ext":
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

    def warm_up(self) -> None:
        self.calls = 1
        spent = 0.0
        while spent < WARM_UP_SECONDS:
            spent += self.measure()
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
