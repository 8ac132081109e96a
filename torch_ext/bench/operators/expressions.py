"""Turns a case's source text into a function."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from torch_ext.bench.operators import workloads
from torch_ext.bench.operators.inputs import names_in


def bind(
    expression: str, inputs: dict[str, torch.Tensor]
) -> tuple[Callable[..., Any], list[torch.Tensor]]:
    """Makes the expression a function of the inputs that it uses, and returns those too."""
    names = [name for name in names_in(expression) if name in inputs]
    x = inputs["x"]
    scope = vars(workloads) | {
        "__name__": "case",
        "functools": functools,
        "n": x.numel(),
        "device": x.device,
    }
    return eval(f"lambda {', '.join(names)}: {expression}", scope), [inputs[name] for name in names]


def evaluate(expression: str, inputs: dict[str, torch.Tensor]) -> Any:
    function, arguments = bind(expression, inputs)
    return function(*arguments)
