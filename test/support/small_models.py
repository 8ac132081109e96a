"""Classifiers that are small enough for the simulator, with their data and optimizers."""

import torch
from torch import nn


class Cnn(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.block = nn.Conv2d(4, 4, 3, padding=1)
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(dropout), nn.Linear(36, 3))

    def forward(self, images):
        features = self.stem(images)
        return self.head(torch.relu(features + self.block(features)))

    @staticmethod
    def batch(step, size=4):
        generator = torch.Generator().manual_seed(step)
        labels = torch.randint(3, (size,), generator=generator)
        images = torch.randn(size, 2, 6, 6, generator=generator)
        images[torch.arange(size), 0, 2 * labels] += 2
        return images, labels

    def optimizer(self):
        return torch.optim.SGD(self.parameters(), lr=0.02, momentum=0.9)


class Transformer(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.embedding = nn.Embedding(12, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, dropout, "gelu", batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, tokens):
        return self.head(self.encoder(self.embedding(tokens)).mean(1))

    @staticmethod
    def batch(step, size=4):
        generator = torch.Generator().manual_seed(step)
        labels = torch.randint(3, (size,), generator=generator)
        return 4 * labels.unsqueeze(1) + torch.randint(4, (size, 5), generator=generator), labels

    def optimizer(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


KINDS = {"cnn": Cnn, "transformer": Transformer}


def build(kind, device, **options):
    """With the same weights each time."""
    torch.manual_seed(0)
    return kind(**options).to(device)


def loss_of(model, inputs, labels):
    device = next(model.parameters()).device
    return nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))


def train_step(model, optimizer, inputs, labels):
    optimizer.zero_grad()
    loss = loss_of(model, inputs, labels)
    loss.backward()
    optimizer.step()
    return loss.item()
