"""How long models take under torch_ext.check(), beside their time on CPU."""

import dataclasses
import statistics
import time
from collections.abc import Callable

import torch
from torch import nn

from torch_ext.bench.report import cpu_name
from torch_ext.bench.text import format_seconds, table
from torch_ext.testing import check

# The most that a checked run may take, in CPU runs.
GOAL = 5


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.layers(x))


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
        optimizer = torch.optim.AdamW(self.model.parameters())

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(self.model(self.batch).flatten(0, -2), self.labels)
            loss.backward()
            optimizer.step()
            return loss

        return step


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


def transformer(width: int = 512, batch: int = 8, size: int = 128, layers: int = 2) -> Workload:
    words = 2 * width
    encoders = [
        nn.TransformerEncoderLayer(width, 8, 4 * width, activation="gelu", batch_first=True)
        for _ in range(layers)
    ]
    model = nn.Sequential(nn.Embedding(words, width), *encoders, nn.Linear(width, words))
    return Workload(
        model, torch.randint(words, (batch, size)), torch.randint(words, (batch * size,))
    )


def _seconds(step: Callable[[], torch.Tensor]) -> float:
    start = time.perf_counter()
    step().cpu()
    return time.perf_counter() - start


def main(rounds: int) -> int:
    """Fails on a mismatch, but not if the goal is missed."""
    rows = []
    ok = True
    for make in (cnn, transformer):
        for task in (Workload.inference, Workload.training):
            torch.manual_seed(0)
            on_cpu, on_device = task(make()), task(make().to("ext"))
            samples = []
            for _ in range(1 + rounds):
                plain = _seconds(on_cpu), _seconds(on_device)
                with check() as report:
                    samples.append((*plain, _seconds(on_device)))
                ok &= report.ok
            cpu, ext, checked = map(statistics.median, zip(*samples[1:], strict=True))
            ratio = f"{checked / cpu:.1f}x{'' if checked <= GOAL * cpu else ', missed'}"
            times = map(format_seconds, (cpu, ext, checked))
            rows.append([f"{make.__name__} {task.__name__}", f"{report.checked}", *times, ratio])

    print(f"- CPU: {cpu_name()}, {torch.get_num_threads()} threads; PyTorch {torch.__version__}")
    print(f"- float32; medians of {rounds} interleaved rounds; the goal is at most {GOAL}x\n")
    print(table(["work", "operators", "cpu", "ext", "checked", "checked over cpu"], rows))
    if not ok:
        print("\nFAILED: the check found a mismatch.")
    return int(not ok)
