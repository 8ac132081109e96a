"""Reads device tensors that are expected to equal a CPU tensor, as most do."""

import threading

import torch

from torch_ext.testing.difference import same_bytes, values_on_cpu

_PIECE_BYTES = 4 << 20
_SMALL_BYTES = 256 << 10


class _Scratch(threading.local):
    """Used again and again, as the page faults of fresh memory cost more than the copy."""

    def __init__(self) -> None:
        with torch.inference_mode(False):
            self.memory = torch.empty(_PIECE_BYTES, dtype=torch.uint8, device="cpu")


_scratch = _Scratch()


def _is_equal_by_pieces(tensor: torch.Tensor, likely: torch.Tensor) -> bool:
    scratch = _scratch.memory.view(likely.dtype)
    pieces = (x.view(-1).split(len(scratch)) for x in (tensor, likely))
    return all(
        same_bytes(scratch[: len(ours)].copy_(ours), theirs)
        for ours, theirs in zip(*pieces, strict=True)
    )


def read_back(tensor: torch.Tensor, likely: torch.Tensor) -> torch.Tensor:
    """The tensor's values on CPU. They are `likely` itself if, and only if, all bytes are equal."""
    has_same_form = tensor.dtype == likely.dtype and tensor.shape == likely.shape
    is_large = likely.nbytes > _SMALL_BYTES and not tensor.is_cpu
    if has_same_form and is_large and tensor.is_contiguous() and likely.is_contiguous():
        return likely if _is_equal_by_pieces(tensor.detach(), likely) else values_on_cpu(tensor)
    values = values_on_cpu(tensor)
    return likely if has_same_form and same_bytes(values, likely) else values
