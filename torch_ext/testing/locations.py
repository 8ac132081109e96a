"""Where in the user's program an operator was called."""

import array
import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

import torch
from torch._C._profiler import gather_traceback, symbolize_tracebacks

from torch_ext.testing.record import Site

UNKNOWN = "unknown"
_LIBRARIES = (f"{Path(torch.__file__).parent}{os.sep}", f"{Path(__file__).parents[1]}{os.sep}")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_IN_ARCHIVE = "code/__torch__"
_RUN_BACKWARD = torch.autograd.graph._engine_run_backward.__code__


@functools.cache
def is_users(file: str) -> bool:
    is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages" not in file
    return not (is_standard or file.startswith((*_LIBRARIES, "<frozen ", "<eval_with_key>")))


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _script_lines() -> list[tuple[str, int]]:
    """The running TorchScript code's files and lines, innermost first."""
    frames = symbolize_tracebacks([gather_traceback(python=False, script=True, cpp=False)])[0]
    return [(str(frame["filename"]), int(frame["line"])) for frame in frames]


def user_line(inside_backward: bool = False) -> str | None:
    """With `inside_backward`, only a line that the running backward pass has called."""
    for file, line in _script_lines():
        if os.path.isabs(file) and is_users(file):
            return f"{file}:{line}"
    for frame in _frames():
        if is_users(frame.f_code.co_filename):
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
        if inside_backward and frame.f_code is _RUN_BACKWARD:
            break
    return None


def _archive_line() -> str | None:
    lines = [f"{file}:{line}" for file, line in _script_lines() if file.startswith(_IN_ARCHIVE)]
    own = (line for line in lines if not line.startswith(f"{_IN_ARCHIVE}/torch/"))
    return next(own, lines[0] if lines else None)


def _layer() -> str | None:
    """The innermost running module, by its name in the outermost that holds it."""
    modules = [
        frame.f_locals["self"] for frame in _frames() if frame.f_code.co_name == "_call_impl"
    ]
    modules = [module for module in modules if isinstance(module, torch.nn.Module)]
    for outer in reversed(modules):
        for name, module in outer.named_modules(prefix=outer._get_name()):
            if module is modules[0]:
                return name if module is outer else f"{name} ({module._get_name()})"
    return None


class Locator:
    """Also remembers which line made each recent autograd node, to name it in the backward pass."""

    _NODES = 1 << 15

    def __init__(self) -> None:
        self._next_node: int = torch._C._autograd._get_sequence_nr()
        self._numbers = array.array("q", [-1]) * self._NODES
        self._lines: list[str | None] = [None] * self._NODES
        self._line_of_write: str | None = None

    def note_call(self, writes: bool) -> None:
        """Autograd makes an operator's node before the operator runs."""
        first, self._next_node = self._next_node, torch._C._autograd._get_sequence_nr()
        if first >= self._next_node:
            return
        line = sys.intern(user_line() or UNKNOWN)
        for number in range(max(first, self._next_node - self._NODES), self._next_node):
            # But a write to a view gets more nodes afterwards.
            is_late = self._line_of_write and number < self._next_node - 1
            self._numbers[number % self._NODES] = number
            self._lines[number % self._NODES] = self._line_of_write if is_late else line
        self._line_of_write = line if writes else None

    def site(self, op: str, step: int) -> Site:
        node = torch._C._current_autograd_node()
        if node is None:
            archive_line = _archive_line()
            location = user_line() or archive_line or UNKNOWN
            layer = archive_line if archive_line and archive_line != location else _layer()
            return Site(op=op, step=step, location=location, layer=layer)
        number = node._sequence_nr()
        is_known = self._numbers[number % self._NODES] == number
        forward = self._lines[number % self._NODES] if is_known else None
        location = user_line(inside_backward=True) or forward or user_line() or UNKNOWN
        return Site(
            op=op, step=step, location=location, backward_of=node.name(), forward_location=forward
        )
