"""Applying a caller's function to parts of an array."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._shapes import ShapeLike, assignable, integers, is_sequence, one_axis

__all__ = ["apply_along_axis", "apply_over_axes", "piecewise"]


def apply_along_axis(
    func1d: Callable[..., ArrayLike], axis: SupportsIndex, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Tensor:
    """Calls the function with each vector along an axis. Its results' axes replace that one."""
    x = to_tensor(arr)
    index = one_axis(axis, x.ndim)
    vectors = x.movedim(index, -1)
    places = itertools.product(*map(range, vectors.shape[:-1]))
    results = [operand(func1d(vectors[place], *args, **kwargs)) for place in places]
    if not results:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    shape, dtype = results[0].shape, results[0].dtype
    stacked = torch.stack([assignable(result.on(x.device, dtype), shape) for result in results])
    new_axes = range(index, index + len(shape))
    return stacked.view(vectors.shape[:-1] + shape).movedim([*range(-len(shape), 0)], [*new_axes])


def apply_over_axes(
    func: Callable[[Tensor, int], ArrayLike], a: ArrayLike, axes: ShapeLike
) -> Tensor:
    """Calls `func(a, axis)` for one axis after the other, and puts back an axis that it drops."""
    x = to_tensor(a)
    for axis in [one_axis(index, x.ndim) for index in integers(axes)]:
        result = to_tensor(func(x, axis))
        if x.ndim - result.ndim not in (0, 1):
            raise ValueError("function is not returning an array of the correct shape")
        x = result if result.ndim == x.ndim else result.unsqueeze(axis)
    return x


def piecewise(
    x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any
) -> Tensor:
    """Each function, or number, where its condition holds. One more serves where none does."""
    points = to_tensor(x)
    is_single = not is_sequence(condlist) or (points.ndim > 0 and operand(condlist[0]).ndim == 0)
    masks = [
        operand(each).on(points.device, torch.bool)
        for each in ([condlist] if is_single else condlist)
    ]
    if len(funclist) == len(masks) + 1:
        masks.append(~torch.stack(masks).any(0))
    if len(funclist) != len(masks):
        raise ValueError(f"{len(masks)} conditions need as many functions or one more")
    result = torch.zeros_like(points)
    for mask, function in zip(masks, funclist, strict=True):
        if not callable(function):
            result[mask] = operand(function).on(points.device, points.dtype)
        elif (inside := points[mask]).numel():
            result[mask] = operand(function(inside, *args, **kw)).on(points.device, points.dtype)
    return result
