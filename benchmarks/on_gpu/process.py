"""A command on the CUDA target, which can be ended with all that it has started."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from on_gpu import ROOT


class Process:
    def __init__(self, command: list[str], log: Path) -> None:
        search_path = [str(ROOT), str(ROOT / "benchmarks"), os.environ.get("PYTHONPATH")]
        variables = {
            "TORCH_EXT_TARGET": "cuda",
            "PYTHONUNBUFFERED": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        }
        # A file, unlike a pipe, cannot be held open by a descendant that outlives its limit.
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def status(self) -> int | None:
        return self._process.poll()

    def end(self) -> None:
        """Goes by the session, as the benchmark's peers and ninja's jobs have their own groups."""
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) == self._process.pid:
                    os.kill(pid, signal.SIGKILL)
        # A process that is stuck in the GPU's driver outlives even this signal.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)

    def finish(self, seconds: float) -> int | None:
        """The status, or None if it had to be ended."""
        try:
            return self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            self.end()


def describe_status(status: int) -> str:
    return f"status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
