"""Which kernels a block of code ran, and why each window ended."""

import contextlib
import dataclasses
from collections.abc import Iterator

from torch_ext import _C


@dataclasses.dataclass(frozen=True)
class Kernel:
    kind: str  # map, reduce, rows, scan, scatter, sort, matmul, convolve, slide or attend
    operators: list[str]  # in the order of their calls
    elements: int

    def __str__(self) -> str:
        return f"{self.kind} over {self.elements:,}: {', '.join(self.operators)}"


@dataclasses.dataclass(frozen=True)
class Window:
    reason: str  # why it ended
    kernels: list[Kernel]


@dataclasses.dataclass
class Explanation:
    """It is filled in when the block ends. Print it."""

    windows: list[Window] = dataclasses.field(default_factory=list)

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for window in self.windows for kernel in window.kernels]

    def __str__(self) -> str:
        lines = []
        for number, window in enumerate(self.windows, 1):
            lines.append(f"Window {number}: {window.reason}")
            lines += (f"  {kernel}" for kernel in window.kernels)
        return "\n".join(lines) or "No kernel ran."


@contextlib.contextmanager
def explain() -> Iterator[Explanation]:
    """Records the kernels that any thread runs during the block, or that it leaves waiting."""
    explanation = Explanation()
    start = _C.start_trace()
    try:
        yield explanation
        _C.end_block()
    finally:
        explanation.windows = [
            Window(reason, [Kernel(*fields) for fields in kernels])
            for reason, kernels in _C.stop_trace(start)
        ]
