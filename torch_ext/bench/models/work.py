"""The forms that a model's work takes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

# One call's work. Its result is what is checked against CPU.
Step = Callable[[], torch.Tensor]


def training(optimizer: torch.optim.Optimizer, find_loss: Step) -> Step:
    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = find_loss()
        loss.backward()
        optimizer.step()
        return loss

    return step


@dataclasses.dataclass
class Inference:
    """A step that other runtimes can take over: a module from tensors to one tensor."""

    module: torch.nn.Module
    inputs: tuple[torch.Tensor, ...]

    def to(self, device: str) -> "Inference":
        return Inference(self.module.eval().to(device), tuple(x.to(device) for x in self.inputs))

    def __call__(self) -> torch.Tensor:
        with torch.no_grad():
            result: torch.Tensor = self.module(*self.inputs)
        return result


class Applied(torch.nn.Module):
    """A model with the function that calls it, as exporters take neither keywords nor records."""

    def __init__(self, model: torch.nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(self.model, *inputs)
