"""Copies of tensors that keep what `Tensor.to` loses: gaps, overlaps, offsets and aliasing."""

import torch

DeviceLike = torch.device | str


def parse_device(device: DeviceLike) -> torch.device:
    return torch.device(device.strip().lower() if isinstance(device, str) else device)


def storage_id(tensor: torch.Tensor) -> int:
    identity: int = tensor.untyped_storage()._cdata
    return identity


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether the tensor is no more than a view of some memory."""
    return tensor.layout == torch.strided and not (
        tensor.is_nested or tensor.is_quantized or tensor.is_meta or tensor._is_zerotensor()
    )


def memory_of(tensor: torch.Tensor, start: int = 0, stop: int | None = None) -> torch.Tensor:
    """Those elements of the tensor's storage, as they are stored."""
    if stop is None:
        stop = tensor.untyped_storage().nbytes() // tensor.itemsize
    if tensor.requires_grad:
        tensor = tensor.detach()
    return _flip_bits(tensor.as_strided((stop - start,), (1,), start), like=tensor)


def view_like(tensor: torch.Tensor, memory: torch.Tensor, offset: int) -> torch.Tensor:
    """A view of `memory` with the tensor's dtype, shape, strides, conjugate and negative bit."""
    if memory.dtype != tensor.dtype:
        memory = memory.new_empty(0, dtype=tensor.dtype).set_(memory.untyped_storage())
    return _flip_bits(memory.as_strided(tensor.shape, tensor.stride(), offset), like=tensor)


def _flip_bits(view: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    if like.is_conj():
        view = view.conj()
    return view._neg_view() if like.is_neg() else view


class Copier:
    """Copies whole storages to a device, each once, so that copies alias as their originals do."""

    def __init__(self, device: DeviceLike) -> None:
        self.device = device
        self.memories: dict[int, torch.Tensor] = {}

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        """The copy has no history, and requires no gradient."""
        if not is_plain(tensor):
            return tensor.detach().to(self.device, copy=True)
        key = storage_id(tensor)
        if key not in self.memories:
            self.memories[key] = memory_of(tensor).to(self.device, copy=True)
        return view_like(tensor, self.memories[key], int(tensor.storage_offset()))


def copy_to(tensor: torch.Tensor, device: DeviceLike = "ext") -> torch.Tensor:
    """Unlike `Tensor.to`, keeps gaps, overlaps, the offset, and the conjugate and negative bit."""
    return Copier(parse_device(device))(tensor).requires_grad_(tensor.requires_grad)
