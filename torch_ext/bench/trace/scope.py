"""The names that a traced program may use without importing them."""

import importlib
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F  # noqa: F401

from torch_ext.bench.models import pretrained
from torch_ext.bench.models.work import Step, training
from torch_ext.bench.operators import expressions
from torch_ext.bench.operators import inputs as operator_inputs

device = "ext"
M = 1 << 20


def randn(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Made on the device, so in the dry mode a large one is free, and holds zeros."""
    return torch.randn(shape, dtype=dtype, device=device)


def indices(below: int, *shape: int) -> torch.Tensor:
    """Uploaded, so that the dry mode's kernels see them."""
    return torch.randint(below, shape).to(device)


def backward_of(result: torch.Tensor, *leaves: torch.Tensor) -> Any:
    """A step that runs only the backward pass."""
    gradient = torch.randn_like(result)
    return lambda: torch.autograd.grad(result, leaves, gradient, retain_graph=True)


def operator(expression: str, size: int) -> Step:
    """A case of `bench`, which keeps only the inputs that it reads."""
    inputs = operator_inputs.make_inputs(size, device)
    inputs |= operator_inputs.make_further_inputs(expression, size, device)
    operator_inputs.make_variant.cache_clear()
    function, arguments = expressions.bind(expression, inputs)
    return lambda: function(*arguments)


def case_of(command: str, name: str) -> Step:
    """A case of `bench layers` or `bench models`."""
    step: Step = importlib.import_module(f"torch_ext.bench.{command}.cases").BUILDERS[name](device)
    return step


def untrained(architecture: str, config: str, **options: Any) -> Any:
    """A model of transformers at its default size. It needs no download."""
    transformers = importlib.import_module("transformers")
    with torch.device(device):
        return getattr(transformers, architecture)(getattr(transformers, config)(**options))


def training_step(model: nn.Module, batch: torch.Tensor, labels: torch.Tensor) -> Step:
    optimizer = torch.optim.AdamW(model.train().parameters())
    return training(optimizer, lambda: model(batch, labels=labels).loss)


def decoding_step(model: nn.Module, prompt: torch.Tensor) -> Step:
    """Each call reads one more token back."""
    state = {"input_ids": prompt} | pretrained.empty_cache_for(model)
    model.eval()

    @torch.no_grad()
    def step() -> torch.Tensor:
        state["input_ids"] = model(**state).logits[:, -1:].argmax(-1)
        return state["input_ids"].cpu()

    return step


def runge_kutta(y: torch.Tensor, steps: int, h: float = 0.01) -> torch.Tensor:
    def slope(y: torch.Tensor) -> torch.Tensor:
        return y.sin() - 0.1 * y

    for _ in range(steps):
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3))
    return y
