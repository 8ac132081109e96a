"""A CNN, a transformer and an LSTM that need no download, each with a batch."""

import dataclasses
from collections.abc import Callable

import torch
from torch import nn

from torch_ext.bench.models.work import training


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.layers(x))


class Recurrent(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.lstm(x)[0]
        return states


@dataclasses.dataclass
class Workload:
    """A classifier and one batch for it."""

    model: nn.Module
    batch: torch.Tensor
    labels: torch.Tensor

    def to(self, device: str) -> "Workload":
        return Workload(self.model.to(device), self.batch.to(device), self.labels.to(device))

    def inference(self) -> Callable[[], torch.Tensor]:
        self.model.eval()
        return torch.no_grad()(lambda: self.model(self.batch))

    def training(self) -> Callable[[], torch.Tensor]:
        self.model.train()
        return training(
            torch.optim.AdamW(self.model.parameters()),
            lambda: nn.functional.cross_entropy(self.model(self.batch).flatten(0, -2), self.labels),
        )


def cnn(width: int = 64, batch: int = 16, size: int = 32) -> Workload:
    def convolution(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)]

    def stage(inputs: int, outputs: int) -> list[nn.Module]:
        block = Residual(*convolution(outputs, outputs), nn.ReLU(), *convolution(outputs, outputs))
        return [*convolution(inputs, outputs), nn.ReLU(inplace=True), block, nn.MaxPool2d(2)]

    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4 * width, 10)]
    stages = [*stage(3, width), *stage(width, 2 * width), *stage(2 * width, 4 * width)]
    model = nn.Sequential(*stages, *head)
    return Workload(model, torch.randn(batch, 3, size, size), torch.randint(10, (batch,)))


def _over_words(width: int, batch: int, size: int, *layers: nn.Module) -> Workload:
    words = 2 * width
    model = nn.Sequential(nn.Embedding(words, width), *layers, nn.Linear(width, words))
    return Workload(
        model, torch.randint(words, (batch, size)), torch.randint(words, (batch * size,))
    )


def transformer(width: int = 512, batch: int = 8, size: int = 128, layers: int = 2) -> Workload:
    encoders = [
        nn.TransformerEncoderLayer(width, 8, 4 * width, activation="gelu", batch_first=True)
        for _ in range(layers)
    ]
    return _over_words(width, batch, size, *encoders)


def lstm(width: int = 256, batch: int = 32, size: int = 64, layers: int = 2) -> Workload:
    return _over_words(width, batch, size, Recurrent(width, layers))
