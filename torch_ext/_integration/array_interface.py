"""Lets CuPy, Numba and others use the memory of the CUDA target's tensors."""

from typing import Any

import torch

from torch_ext import _C

_TYPE_STRINGS = {
    getattr(torch, name): f"{'|' if size == 1 else '<'}{kind}{size}"
    for kind, sizes in {
        "b": {"bool": 1},
        "i": {"int8": 1, "int16": 2, "int32": 4, "int64": 8},
        "u": {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8},
        "f": {"float16": 2, "float32": 4, "float64": 8},
        "c": {"complex64": 8, "complex128": 16},
        # NumPy has no such type, so torch.cuda offers it as bare bytes.
        "V": {"bfloat16": 2},
    }.items()
    for name, size in sizes.items()
}


def _interface_of(tensor: torch.Tensor) -> dict[str, Any]:
    """An AttributeError tells a consumer to try another protocol."""
    if _C.target() != "cuda":
        raise AttributeError("__cuda_array_interface__ needs the CUDA target, but this is the host")
    if tensor.layout != torch.strided or tensor.dtype not in _TYPE_STRINGS:
        raise AttributeError(
            f"__cuda_array_interface__ cannot describe {tensor.dtype} in {tensor.layout}"
        )
    if tensor.untyped_storage().device.type != "ext":
        raise AttributeError("__cuda_array_interface__ needs memory, and a fake tensor has none")
    if tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
        raise RuntimeError(
            "__cuda_array_interface__ cannot describe a tensor that requires grad, or has a "
            "conjugate or negative bit. Use detach(), resolve_conj() or resolve_neg()."
        )
    _C.share_memory(tensor)
    torch.accelerator.synchronize(tensor.device)
    strides = tuple(stride * tensor.itemsize for stride in tensor.stride())
    return {
        "version": 3,
        "shape": tuple(tensor.shape),
        "strides": None if tensor.is_contiguous() else strides,
        "typestr": _TYPE_STRINGS[tensor.dtype],
        "data": (tensor.data_ptr() if tensor.numel() else 0, False),
        "stream": None,  # nothing is left to wait for
    }


def apply() -> None:
    original: Any = vars(torch.Tensor)["__cuda_array_interface__"]

    def describe(self: torch.Tensor) -> Any:
        return _interface_of(self) if self.device.type == "ext" else original.fget(self)

    torch.Tensor.__cuda_array_interface__ = property(describe, doc=original.__doc__)  # type: ignore[assignment, method-assign]
