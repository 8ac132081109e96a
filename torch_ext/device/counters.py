"""What the device has done since the last reset."""

from typing import TypedDict

from torch_ext import _C


class Stats(TypedDict):
    kernel_launches: int  # copies to and from CPU are not counted
    compilations: int  # by NVRTC; kernels found in the disk cache are not counted
    fallbacks: dict[str, int]  # by operator name


_at_reset = {"launches": 0, "compilations": 0}


def stats() -> Stats:
    """Runs deferred work first, so that it is counted."""
    _C.flush()
    return {
        "kernel_launches": _C.launch_count() - _at_reset["launches"],
        "compilations": _C.compilation_count() - _at_reset["compilations"],
        "fallbacks": _C.fallback_counts(),
    }


def reset_stats() -> None:
    """Runs deferred work first, so that it is not counted afterwards."""
    _C.flush()
    _at_reset.update(launches=_C.launch_count(), compilations=_C.compilation_count())
    _C.reset_fallback_counts()
