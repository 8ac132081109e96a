"""Lets autograd's threads finish before the interpreter ends."""

import atexit
import contextlib

from torch_ext import _C


def _wait_for_autograd_threads() -> None:
    # A forked child has none of the threads, and a failed device has reported its error.
    with contextlib.suppress(RuntimeError):
        _C.wait_for_autograd_threads()


def apply() -> None:
    atexit.register(_wait_for_autograd_threads)
