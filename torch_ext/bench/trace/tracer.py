"""Starts workers on the simulator, and asks them for counts."""

import contextlib
import ctypes
import tempfile

from torch_ext.bench.harness.peers import EXT
from torch_ext.bench.harness.process import PeerProcess
from torch_ext.bench.trace.counts import ColdStart, Compilation, Trace

_WORKER = "torch_ext.bench.trace.worker"


def has_simulator() -> bool:
    try:
        return hasattr(ctypes.CDLL("libcuda.so.1"), "extSimStartTrace")
    except OSError:
        return False


def _start(**variables: str) -> PeerProcess:
    return PeerProcess(EXT, _WORKER, TORCH_EXT_TARGET="cuda", TORCH_EXT_POOL="auto", **variables)


class Tracer:
    """An exact one interprets every block, which suits some millions of elements."""

    def __init__(self, exact: bool = False) -> None:
        self.exact = exact
        self._process = _start(EXT_SIM_DRY=str(int(not exact)))

    def trace(self, setup: str, program: str, warm_ups: int | None = None) -> Trace:
        if warm_ups is None:
            warm_ups = 0 if self.exact else 2
        return Trace.of(self._process.ask("trace", setup=setup, program=program, warm_ups=warm_ups))

    def close(self) -> None:
        self._process.close()


def cold_start(setup: str, program: str) -> ColdStart:
    """In a new process, whose GPU takes cubins as a real one does, and runs none of them."""
    with tempfile.TemporaryDirectory() as cache:
        process = _start(TORCH_EXT_CACHE_DIR=cache, EXT_SIM_DRY="1", EXT_SIM_CAPABILITY="90")
        with contextlib.closing(process):
            reply = process.ask("cold_start", setup=setup, program=program)
    return ColdStart(reply["seconds"], [Compilation(**each) for each in reply["compilations"]])
