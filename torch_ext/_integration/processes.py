"""Processes cannot share the device's memory, so its tensors go between them as copies."""

import functools
import threading
from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any, NoReturn

import torch
from torch.multiprocessing import reductions


def _refuse_sharing() -> None:
    """PyTorch takes every device's memory to be shared already."""
    share, is_shared = torch.UntypedStorage.share_memory_, torch.UntypedStorage.is_shared

    @functools.wraps(share)
    def share_unless_ext(self: torch.UntypedStorage, *args: Any, **kwargs: Any) -> Any:
        if self.device.type == "ext":
            raise RuntimeError(
                "Processes cannot share the memory of an ext tensor: each would change its own "
                'copy. Share a CPU tensor, and call .to("ext") in each process.'
            )
        return share(self, *args, **kwargs)

    @functools.wraps(is_shared)
    def is_shared_unless_ext(self: torch.UntypedStorage) -> bool:
        return self.device.type != "ext" and is_shared(self)

    torch.UntypedStorage.share_memory_ = share_unless_ext  # type: ignore[method-assign]
    torch.UntypedStorage.is_shared = is_shared_unless_ext  # type: ignore[assignment, method-assign]


def _raise(error: Exception) -> NoReturn:
    raise error


def _to_device(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    return torch.UntypedStorage(storage.nbytes(), device=device).copy_(storage)


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    return _to_device, (storage.cpu(), storage.device)


def _reduce_tensor(tensor: torch.Tensor) -> Any:
    """One row of a data set leaves the others behind."""
    is_part = tensor.nbytes < tensor.untyped_storage().nbytes() and not tensor.requires_grad
    return reductions.reduce_tensor(tensor.clone() if is_part else tensor)


def _register(kind: type, for_ext: Callable[[Any], Any], for_others: Callable[[Any], Any]) -> None:
    def reduce(value: Any) -> Any:
        if value.device.type != "ext":
            return for_others(value)
        try:
            return for_ext(value)
        except (RuntimeError, IndexError) as error:
            # A queue would only print it, and whoever waits for the value would wait for ever.
            if threading.current_thread().name == "QueueFeederThread":
                return _raise, (error,)
            raise

    ForkingPickler.register(kind, reduce)


def apply() -> None:
    _refuse_sharing()
    _register(torch.UntypedStorage, _reduce_storage, reductions.reduce_storage)
    _register(torch.Tensor, _reduce_tensor, reductions.reduce_tensor)
