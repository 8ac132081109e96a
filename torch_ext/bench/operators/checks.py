"""Whether a case's result is CPU's."""

import math
from typing import Any

import torch


def tensors_of(result: Any) -> list[torch.Tensor]:
    if isinstance(result, float):
        return [torch.tensor(result)]
    return [result] if isinstance(result, torch.Tensor) else list(result)


def matches(result: Any, expected: Any) -> bool:
    """Whether a result equals CPU's within torch.testing's default tolerances."""
    try:
        torch.testing.assert_close(tensors_of(result), tensors_of(expected), check_device=False)
    except AssertionError:
        return False
    return True


def is_drawn_alike(result: torch.Tensor, expected: torch.Tensor) -> bool:
    """Whether two random samples have the same mean and spread, within six standard errors."""
    ours, theirs = (torch.stack(torch.std_mean(x.cpu().double())) for x in (result, expected))
    bound = 6 * theirs[0] * math.sqrt(2 / expected.numel())
    return result.shape == expected.shape and bool(((ours - theirs).abs() <= bound).all())


def estimates_alike(result: torch.Tensor, expected: torch.Tensor, draws: int) -> bool:
    """Whether two estimates of pi agree within six standard errors."""
    return abs(result.item() - expected.item()) <= 6 * math.sqrt(
        2 * math.pi * (4 - math.pi) / draws
    )


def is_correct(expression: str, size: int, result: Any, expected: Any) -> bool:
    if "monte_carlo" in expression:
        return estimates_alike(result, expected, size)
    return (is_drawn_alike if "torch.rand" in expression else matches)(result, expected)
