"""What a comparison or a check has found."""

import collections
import dataclasses
import enum
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from torch_ext.testing.difference import Difference

PathLike = str | os.PathLike[str]


class Verdict(enum.StrEnum):
    DEVICE_WRONG = "the device is wrong"
    ROUNDING = "both are rounding"
    CPU_LESS_EXACT = "CPU is the less exact one"


@dataclasses.dataclass(frozen=True)
class TensorInfo:
    name: str
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int
    dtype: torch.dtype
    device: str

    def __str__(self) -> str:
        dtype = str(self.dtype).removeprefix("torch.")
        offset = f", offset {self.offset}" if self.offset else ""
        return f"{self.name}: {dtype} {list(self.shape)}, strides {list(self.stride)}{offset}"


@dataclasses.dataclass(kw_only=True)
class Site:
    """One call. `step` counts the device's operators from 1, and `location` is "file:line"."""

    op: str
    step: int
    location: str
    # The innermost module that was running, or the line in a loaded TorchScript file.
    layer: str | None = None
    # In a backward pass: the autograd node, and the line whose gradient it computes.
    backward_of: str | None = None
    forward_location: str | None = None
    inputs: list[TensorInfo] = dataclasses.field(default_factory=list)

    def where(self) -> str:
        notes = [f"in {self.layer}"] if self.layer else []
        if self.backward_of:
            notes.append(f"in {self.backward_of}")
        if self.forward_location not in (None, self.location):
            notes.append(f"for {self.forward_location}")
        return ", ".join([f"{self.op} at {self.location}", *notes])


@dataclasses.dataclass(kw_only=True)
class NonFinite(Site):
    kind: str

    def __str__(self) -> str:
        return f"First {self.kind}: {self.where()}"


@dataclasses.dataclass(kw_only=True)
class Mismatch(Difference, Site):
    # None where nothing was run in float64.
    verdict: Verdict | None = None
    float64_value: Any = None
    _script_writer: Callable[["Mismatch", Path], None] | None = dataclasses.field(
        default=None, repr=False, compare=False
    )

    def __str__(self) -> str:
        lines = [self.where(), Difference.__str__(self)]
        if self.float64_value is not None:
            lines.append(f"float64 gives {self.float64_value!r}, so {self.verdict}")
        return "\n  ".join([*lines, *map(str, self.inputs)])

    def write_script(self, path: PathLike) -> Path:
        """Writes a script that reproduces this, and beside it a .pt file with its inputs."""
        if self._script_writer is None:
            raise ValueError("Only a mismatch that torch_ext.check() has found keeps its inputs.")
        self._script_writer(self, Path(path))
        return Path(path)


@dataclasses.dataclass(slots=True)
class Point:
    """The operator with the largest error in a stretch of the run."""

    step: int
    op: str
    relative_error: float
    is_mismatch: bool


class Trace:
    """The error along a run, in bounded memory: stretches double in length as the run grows."""

    MOST_POINTS = 512

    def __init__(self) -> None:
        self.points: list[Point] = []
        self._stretch = 1

    def add(self, point: Point) -> None:
        last = self.points[-1] if self.points else None
        if last is None or last.step // self._stretch != point.step // self._stretch:
            self.points.append(point)
        elif (point.is_mismatch, point.relative_error) > (last.is_mismatch, last.relative_error):
            self.points[-1] = point
        if len(self.points) > self.MOST_POINTS:
            points, self.points = self.points, []
            self._stretch *= 2
            for kept in points:
                self.add(kept)


@dataclasses.dataclass(repr=False)
class Record:
    """A report's facts, which is all that its formats need."""

    device: str
    checked: int = 0
    mismatches: list[Mismatch] = dataclasses.field(default_factory=list)
    # Differences beyond the tolerance that are not the device's fault: the first of each operator
    # at each location, and how many there were of each verdict.
    tolerated: list[Mismatch] = dataclasses.field(default_factory=list)
    tolerated_counts: collections.Counter[str] = dataclasses.field(
        default_factory=collections.Counter
    )
    # These three are keyed by the operator's name.
    not_checked: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    why_not_checked: dict[str, str] = dataclasses.field(default_factory=dict)
    fallbacks: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    first_nonfinite: NonFinite | None = None
    trace: Trace = dataclasses.field(default_factory=Trace)

    @property
    def ok(self) -> bool:
        return not self.mismatches

    def __bool__(self) -> bool:
        return self.ok

    def summary(self) -> str:
        count = len(self.mismatches)
        return (
            f"{self.device} against CPU: {count:,} mismatch{'' if count == 1 else 'es'}, "
            f"{self.checked:,} checked, {self.not_checked.total():,} not checked"
        )
