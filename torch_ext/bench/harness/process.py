"""The process that a peer runs in."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch_ext.bench.harness.peers import EXT, Peer

# Keeps freed memory in the process, so that large results cost no page faults.
TUNED_MALLOC = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}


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
        # The device would be the process's accelerator, and the others must run as without it.
        "TORCH_EXT_REGISTER": "1" if peer == EXT else "0",
        "TORCH_EXT_FALLBACK": "error",
        # A pool of compiler processes would start up while others are being timed.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }


class PeerProcess:
    """A worker that is stopped between requests, as idle OpenMP threads spin for a while."""

    def __init__(self, peer: Peer, module: str, **variables: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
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


def ask_a_new_process(peer: Peer, module: str, threads: int, request: str, **arguments: Any) -> Any:
    """Neither compiler finds anything in its cache."""
    with tempfile.TemporaryDirectory() as cache:
        process = PeerProcess(
            peer, module, TORCHINDUCTOR_CACHE_DIR=cache, TORCH_EXT_CACHE_DIR=cache
        )
        with contextlib.closing(process):
            process.ask("start", device=peer.device, threads=threads)
            return process.ask(request, **arguments)
