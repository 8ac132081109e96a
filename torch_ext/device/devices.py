"""Which target and device are in use."""

import torch

from torch_ext import _C

DeviceLike = torch.device | str | int | None


def index_of(device: DeviceLike) -> int:
    """None, and "ext" without an index, mean the current device."""
    if device is None:
        return current_device()
    if isinstance(device, int):
        return device
    named = torch.device(device)
    if named.type != "ext":
        raise ValueError(f"Expected an ext device, but got: {named}")
    return current_device() if named.index is None else named.index


def target() -> str:
    """Where the kernels run: "cuda" or "host". The first call chooses it."""
    return _C.target()


def init() -> None:
    """Chooses the target now instead of at the first use."""
    _C.init()


def is_initialized() -> bool:
    return _C.is_target_chosen()


def is_available() -> bool:
    """Always true, since without a GPU there is the host. Starts nothing."""
    return True


def device_count() -> int:
    return _C.device_count()


def get_device_name(device: DeviceLike = None) -> str:
    return _C.device_name(index_of(device))


def current_device() -> int:
    return _C.current_device()


def set_device(device: DeviceLike) -> None:
    """A negative index changes nothing."""
    if (index := index_of(device)) >= 0:
        _C.set_device(index)


def synchronize(device: DeviceLike = None) -> None:
    """Runs all deferred work and waits for it. Afterwards `data_ptr()` is a real address."""
    if device is None:
        _C.synchronize()
    else:
        torch.accelerator.synchronize(index_of(device))


class device:
    """Makes a device the current one inside a `with` block."""

    def __init__(self, device: DeviceLike) -> None:
        self.idx = index_of(device)
        self._earlier: list[int] = []

    def __enter__(self) -> None:
        earlier = current_device()
        set_device(self.idx)
        self._earlier.append(earlier)

    def __exit__(self, *exception: object) -> None:
        set_device(self._earlier.pop())


class device_of(device):
    """Like `device`, for the one that holds a tensor or storage. Others change nothing."""

    def __init__(self, obj: torch.Tensor | torch.UntypedStorage) -> None:
        super().__init__(obj.device if obj.device.type == "ext" else -1)
