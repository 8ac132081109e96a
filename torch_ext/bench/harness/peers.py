"""Who is measured, and the processes that they run in."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Keeps freed memory in the process, so that large results cost no page faults.
TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    description: str
    device: str
    tuned_malloc: bool = False
    compiled: bool = False
    # Measured in place of every case's own expression.
    fixed_expression: str | None = None

    @property
    def checked(self) -> bool:
        """Eager CPU is the reference, and needs no check."""
        return self.fixed_expression is None and (self.device != "cpu" or self.compiled)


EXT = Peer("ext", "this device", "ext", tuned_malloc=True)
CPU = Peer("cpu", "eager CPU, default malloc", "cpu")
CPU_TUNED = Peer("cpu-tuned", "eager CPU, tuned malloc", "cpu", tuned_malloc=True)
CPU_COMPILE = Peer(
    "compile", "torch.compile, tuned malloc", "cpu", tuned_malloc=True, compiled=True
)
CUDA = Peer("cuda", "eager torch.cuda", "cuda")
CUDA_COMPILE = Peer("compile", "torch.compile on torch.cuda", "cuda", compiled=True)
COPY = Peer("copy", "a plain copy on torch.cuda", "cuda", fixed_expression="out.copy_(x)")
CPU_COPY = Peer("copy", "a plain copy on CPU", "cpu", fixed_expression="out.copy_(x)")

PEERS_OF_TARGET = {
    "host": [CPU, CPU_TUNED, CPU_COMPILE, CPU_COPY],
    "cuda": [CUDA, CUDA_COMPILE, COPY],
}


class PeerError(Exception):
    """A peer could not do what it was asked."""


def _environment(peer: Peer) -> Mapping[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in TUNED_MALLOC}
    package_parent = str(Path(__file__).parents[3])
    search_path = filter(None, [package_parent, environment.get("PYTHONPATH")])
    return {
        **environment,
        **(TUNED_MALLOC if peer.tuned_malloc else {}),
        "PYTHONPATH": os.pathsep.join(search_path),
        "TORCH_EXT_FALLBACK": "error",
        # A pool of compiler processes would start up while others are being timed.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }


class PeerProcess:
    """A worker that is stopped between requests, as idle OpenMP threads spin for a while."""

    def __init__(self, peer: Peer, worker: str = "harness/worker.py", **variables: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).parents[1] / worker)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_environment(peer), **variables},
            bufsize=0,
            # The kernel hangs up a stopped process group whose parent has died.
            process_group=0,
        )

    def send(self, request: str, **arguments: Any) -> None:
        assert self._process.stdin
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.stdin.write(json.dumps([request, arguments]).encode() + b"\n")
        except BrokenPipeError:
            self._process.wait()  # `receive` reports it.

    def receive(self) -> Any:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise PeerError(f"its process ended with status {self._process.wait()}")
        self._process.send_signal(signal.SIGSTOP)
        reply = json.loads(line)
        if "error" in reply:
            raise PeerError(reply["error"])
        return reply["value"]

    def ask(self, request: str, **arguments: Any) -> Any:
        self.send(request, **arguments)
        return self.receive()

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
