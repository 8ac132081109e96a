"""Trains a small CNN to tell in which quarter of a noisy image a bright square lies.

python examples/train.py --save model.pt
"""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import torch_ext  # noqa: F401


def make_data(count: int) -> TensorDataset:
    images, labels = torch.randn(count, 1, 16, 16), torch.randint(4, (count,))
    for image, label in zip(images, labels.tolist(), strict=True):
        row, column = 2 + 8 * (label // 2), 2 + 8 * (label % 2)
        image[0, row : row + 4, column : column + 4] += 2
    return TensorDataset(images, labels)


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(4),
        nn.Flatten(),
        nn.Linear(8 * 4 * 4, 4),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small CNN on made-up images.")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--device", type=torch.device, default="ext")
    parser.add_argument("--save", metavar="FILE", help="write the model as TorchScript")
    options = parser.parse_args()
    device = options.device

    torch.manual_seed(0)
    model = make_model().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = DataLoader(make_data(512), batch_size=32, shuffle=True, pin_memory=True)
    for epoch in range(options.epochs):
        total = torch.zeros((), device=device)
        for images, labels in loader:
            logits = model(images.to(device, non_blocking=True))
            loss = nn.functional.cross_entropy(logits, labels.to(device, non_blocking=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        print(f"epoch {epoch + 1}: loss {total.item() / len(loader):.4f}")

    images, labels = (tensor.to(device) for tensor in make_data(256).tensors)
    with torch.no_grad():
        print(f"accuracy {(model(images).argmax(1) == labels).float().mean().item():.2f}")
    if options.save:
        torch.jit.script(model).save(options.save)


if __name__ == "__main__":
    main()
