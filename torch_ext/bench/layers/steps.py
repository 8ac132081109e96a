"""Makes a layer and its inputs into one call's work on a device."""

import functools
from collections.abc import Callable

import torch

from torch_ext.bench.models.work import Step

Builder = Callable[[str], Step]
Layer = Callable[..., torch.Tensor]


def forward(layer: Layer, inputs: Callable[[], list[torch.Tensor]], device: str) -> Step:
    return functools.partial(layer, *(x.to(device) for x in inputs()))


def both_ways(layer: Layer, inputs: Callable[[], list[torch.Tensor]], device: str) -> Step:
    leaves = [x.to(device).requires_grad_() for x in inputs()]

    def step() -> torch.Tensor:
        result = layer(*leaves)
        gradients = torch.autograd.grad(result, leaves, result)
        return torch.stack([torch.linalg.vector_norm(x, torch.inf) for x in gradients])

    return step


def noise(
    *shapes: tuple[int, ...], format: torch.memory_format = torch.contiguous_format
) -> Callable[[], list[torch.Tensor]]:
    return lambda: [torch.randn(shape).contiguous(memory_format=format) for shape in shapes]
