"""Streams and events."""

import contextlib
from collections.abc import Iterator
from typing import Any, Self

import torch

from torch_ext.device.devices import DeviceLike, current_device, index_of, set_device


class Stream(torch.Stream):
    """A queue of work on one device. A negative priority is a high one."""

    def __new__(cls, device: DeviceLike = None, priority: int = 0, **identity: Any) -> Self:
        if identity:
            return super().__new__(cls, **identity)
        return super().__new__(cls, torch.device("ext", index_of(device)), priority=priority)

    def __init__(self, device: DeviceLike = None, priority: int = 0, **identity: Any) -> None:
        """`__new__` has done all; this only declares the same signature."""


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Event) and instance.device.type == "ext"


class Event(metaclass=_EventType):
    """A point in a stream that can be waited for and, with `enable_timing`, timed.

    It is a plain `torch.Event`, because `elapsed_time` refuses subclasses.
    """

    def __new__(cls, enable_timing: bool = False, blocking: bool = False) -> Any:
        return torch.Event("ext", enable_timing=enable_timing, blocking=blocking)


def _with_id(stream: torch.Stream, stream_id: int) -> Stream:
    return Stream(
        stream_id=stream_id, device_index=stream.device_index, device_type=stream.device_type
    )


def current_stream(device: DeviceLike = None) -> Stream:
    current = torch.accelerator.current_stream(index_of(device))
    return _with_id(current, current.stream_id)


def default_stream(device: DeviceLike = None) -> Stream:
    return _with_id(current_stream(device), 0)


def set_stream(stream: torch.Stream | None) -> None:
    """Also makes the stream's device the current one."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


@contextlib.contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    """Queues the work of a `with` block on a stream. None changes nothing."""
    if stream is None:
        yield
        return
    earlier_device = current_device()
    earlier_stream = current_stream(stream.device)
    set_stream(stream)
    try:
        yield
    finally:
        set_stream(earlier_stream)
        set_device(earlier_device)
