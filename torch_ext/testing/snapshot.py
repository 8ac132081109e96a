"""An operator's inputs as they were before it ran, on CPU."""

from typing import Any

import torch

from torch_ext.testing.copies import memory_of, storage_id, view_like
from torch_ext.testing.difference import (
    Difference,
    describe_worst,
    differing,
    same_bytes,
    values_on_cpu,
)
from torch_ext.testing.operators import Call, Input
from torch_ext.testing.readback import read_back
from torch_ext.testing.record import TensorInfo

CPU = torch.device("cpu")
# A view that uses less than this share of the memory that it spans is copied without its gaps.
# Else a loop over a large matrix's columns would copy the matrix for each.
_THIN = 1 / 8
_SMALL_SPAN = 1 << 14
# A reproduction keeps offsets modulo this many elements, and so their alignment.
_ALIGNMENT = 256


def _span(shape: torch.Size, stride: tuple[int, ...]) -> int:
    steps = ((size - 1) * step for size, step in zip(shape, stride, strict=True))
    return 0 if 0 in shape else 1 + sum(steps)


class _Elements:
    """One tensor that is copied element by element."""

    def __init__(self, argument: Input) -> None:
        self.arguments = [argument]
        self._tensor = argument.tensor
        self._stride, self._offset = argument.tensor.stride(), int(argument.tensor.storage_offset())
        self._before = argument.tensor.to(CPU, copy=True)

    def twins(self, writable: bool) -> dict[int, torch.Tensor]:
        return {id(self._tensor): self._before.clone() if writable else self._before}

    def layouts(self) -> dict[int, tuple[tuple[int, ...], int]]:
        return {id(self._tensor): (self._stride, self._offset)}

    def faithful_twins(self) -> dict[int, torch.Tensor]:
        shape, offset = self._before.shape, _reduced(self._offset)
        memory = self._before.new_zeros(offset + _span(shape, self._stride))
        twin = memory.as_strided(shape, self._stride, offset).copy_(self._before)
        return {id(self._tensor): twin}

    def stray_write(self) -> Difference | None:
        name, tensor, is_written = self.arguments[0]
        after = self._before if is_written else read_back(tensor, self._before)
        return None if after is self._before else _changed(name, after, self._before)


class _Span:
    """Tensors whose common stretch of storage is copied whole."""

    def __init__(self, arguments: list[Input], whole_storage: bool) -> None:
        self.arguments = arguments
        first = arguments[0].tensor
        offsets = [int(x.tensor.storage_offset()) for x in arguments]
        if whole_storage:
            self._start, self._source = 0, memory_of(first)
        else:
            self._start = min(offsets)
            stop = max(
                offset + _span(x.tensor.shape, x.tensor.stride())
                for offset, x in zip(offsets, arguments, strict=True)
            )
            self._source = memory_of(first, self._start, stop)
        self._memory = self._source.to(CPU, copy=True)
        self._is_dense = len(self._memory) == first.numel() and 0 not in first.stride()
        self._before = {
            id(x.tensor): view_like(x.tensor, self._memory, offset - self._start)
            for offset, x in zip(offsets, arguments, strict=True)
        }

    def _views(self, memory: torch.Tensor, shift: int = 0) -> dict[int, torch.Tensor]:
        return {
            key: view_like(twin, memory, int(twin.storage_offset()) + shift)
            for key, twin in self._before.items()
        }

    def twins(self, writable: bool) -> dict[int, torch.Tensor]:
        return self._views(self._memory.clone()) if writable else self._before

    def layouts(self) -> dict[int, tuple[tuple[int, ...], int]]:
        return {
            key: (twin.stride(), self._start + int(twin.storage_offset()))
            for key, twin in self._before.items()
        }

    def faithful_twins(self) -> dict[int, torch.Tensor]:
        shift = _reduced(self._start)
        return self._views(torch.cat([self._memory.new_zeros(shift), self._memory]), shift)

    def stray_write(self) -> Difference | None:
        written = [x for x in self.arguments if x.is_written]
        if any(x.tensor.shape != self._before[id(x.tensor)].shape for x in written):
            return None  # A resized out= argument has moved.
        if len(written) == len(self.arguments) == 1 and self._is_dense:
            return None
        after, before = read_back(self._source, self._memory), self._memory
        if after is before:
            return None
        if written:
            after, before = after.clone(), before.clone()
            for views in (self._views(after), self._views(before)):
                for x in written:
                    views[id(x.tensor)].zero_()
        if same_bytes(after, before):
            return None
        now, then = self._views(after), self._views(before)
        for x in self.arguments:
            if change := _changed(x.name, now[id(x.tensor)], then[id(x.tensor)]):
                return change
        return _changed(f"{self.arguments[0].name}, between its elements", after, before)


def _reduced(offset: int) -> int:
    return min(offset, _ALIGNMENT + offset % _ALIGNMENT)


def _changed(name: str, after: torch.Tensor, before: torch.Tensor) -> Difference | None:
    subject, problem = f"argument {name}", "the device wrote to it, which CPU does not"
    after, before = values_on_cpu(after), values_on_cpu(before)
    if after.shape != before.shape:
        return Difference(subject=subject, problem=problem)
    if same_bytes(after, before):
        return None
    changed = differing(after, before, 0, 0)
    if not changed.any():
        return Difference(subject=subject, problem=problem)
    difference = describe_worst(subject, after, before, changed)
    difference.problem = f"{problem}; {difference.problem}"
    return difference


def _has_few_gaps(tensor: torch.Tensor) -> bool:
    span = _span(tensor.shape, tensor.stride())
    return span <= _SMALL_SPAN or tensor.numel() >= _THIN * span or 0 in tensor.stride()


class Snapshot:
    def __init__(self, call: Call, inputs: list[Input]) -> None:
        self._call, self._inputs = call, inputs
        # Inputs that share a written storage are copied together, as they see each other's writes.
        self._written = {storage_id(x.tensor) for x in inputs if x.is_written}
        groups: dict[Any, list[Input]] = {}
        for x in inputs:
            is_shared = self._written and x.tensor.numel() and storage_id(x.tensor) in self._written
            key = (storage_id(x.tensor), x.tensor.dtype) if is_shared else id(x.tensor)
            groups.setdefault(key, []).append(x)

        whole_storage = call.operator.family.startswith("as_strided")
        self._regions: list[tuple[_Elements | _Span, bool]] = []
        for group in groups.values():
            x, is_written = group[0], any(x.is_written for x in group)
            tensor = x.tensor
            is_alone = len(group) == 1 or all(other.tensor is tensor for other in group)
            has_bits = tensor.is_conj() or tensor.is_neg()
            if (is_alone and not has_bits and not whole_storage) and (
                tensor.is_contiguous() or not _has_few_gaps(tensor)
            ):
                self._regions.append((_Elements(x._replace(is_written=is_written)), is_written))
            else:
                self._regions.append((_Span(group, whole_storage), is_written))

    def _with(self, twins: dict[int, torch.Tensor]) -> Call:
        def convert(value: Any) -> Any:
            return CPU if type(value) is torch.device else twins.get(id(value), value)

        return self._call.mapped(convert)

    def _twins(self, for_replay: bool) -> dict[int, torch.Tensor]:
        twins: dict[int, torch.Tensor] = {}
        for region, is_written in self._regions:
            # A custom operator may write to more than its schema admits.
            twins |= region.twins(for_replay and (is_written or self._call.operator.is_custom))
        return twins

    def original(self) -> Call:
        """The call on CPU, to be looked at and never run."""
        return self._with(self._twins(for_replay=False))

    def replayable(self) -> Call:
        return self._with(self._twins(for_replay=True))

    def faithful_twins(self) -> dict[int, torch.Tensor]:
        """By the id of each input, a copy that also has its strides and its offset's alignment."""
        return {key: x for region, _ in self._regions for key, x in region.faithful_twins().items()}

    def stray_write(self, replayed: Call) -> Difference | None:
        """A change to the inputs' memory that the schema does not allow, and CPU has not made."""
        for region, is_written in self._regions:
            difference = region.stray_write()
            if difference and (is_written or not self._is_excused(region.arguments[0], replayed)):
                return difference
        return None

    def _is_excused(self, argument: Input, replayed: Call) -> bool:
        if argument.tensor.numel() and storage_id(argument.tensor) in self._written:
            return True  # An input of another dtype writes to the same storage.
        twin = next(x.tensor for x in replayed.inputs() if x.name == argument.name)
        before = self._twins(for_replay=False)[id(argument.tensor)]
        return _changed(argument.name, twin, before) is not None

    def describe(self) -> list[TensorInfo]:
        twins = self._twins(for_replay=False)
        layouts = {key: x for region, _ in self._regions for key, x in region.layouts().items()}
        return [
            TensorInfo(name, tuple(twins[id(x)].shape), *layouts[id(x)], x.dtype, str(x.device))
            for name, x, _ in self._inputs
        ]
