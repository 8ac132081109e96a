"""Test inputs: one tensor on CPU, and its twin on a device."""

import math
from collections.abc import Callable, Sequence

import torch

from torch_ext.testing.copies import DeviceLike, copy_to

Shape = tuple[int, ...]
Make = Callable[[Shape], torch.Tensor]


def _channels_last(make: Make, shape: Shape) -> torch.Tensor:
    if len(shape) < 3:
        raise ValueError(f"channels_last needs 3 or more dimensions, but the shape is {shape}")
    return make((shape[0], *shape[2:], shape[1])).movedim(-1, 1)


# Each makes a tensor of a shape, from a function that makes contiguous ones.
_LAYOUTS: dict[str, Callable[[Make, Shape], torch.Tensor]] = {
    "contiguous": lambda make, shape: make(shape),
    "transposed": lambda make, shape: make(shape[::-1]).permute(tuple(range(len(shape)))[::-1]),
    "channels_last": _channels_last,
    "sliced": lambda make, shape: make((*shape, 2))[..., 0],
    "offset": lambda make, shape: make((1 + math.prod(shape),))[1:].view(shape),
    "expanded": lambda make, shape: make(shape[1:]).expand(shape),
}
LAYOUTS = tuple(_LAYOUTS)


def make_pair(
    shape: int | Sequence[int],
    dtype: torch.dtype = torch.float32,
    *,
    low: float | None = None,
    high: float | None = None,
    layout: str = "contiguous",
    device: DeviceLike = "ext",
    requires_grad: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """A CPU tensor and a device tensor with equal values, strides and offset.

    Values are torch.testing.make_tensor's: from `low` up to but excluding `high`, by default -9 and
    9. `layout` is one of `LAYOUTS`.
    """
    lay_out = _LAYOUTS.get(layout.strip().lower())
    if lay_out is None:
        raise ValueError(f"layout is {layout!r}, but must be one of: {', '.join(LAYOUTS)}")

    def make(size: Shape) -> torch.Tensor:
        return torch.testing.make_tensor(size, dtype=dtype, device="cpu", low=low, high=high)

    on_cpu = lay_out(make, (shape,) if isinstance(shape, int) else tuple(shape))
    on_device = copy_to(on_cpu, device)
    on_cpu, on_device = (x.detach().requires_grad_(requires_grad) for x in (on_cpu, on_device))
    return on_cpu, on_device
