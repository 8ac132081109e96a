"""`pad`: the array is copied once, and then each axis gets its two borders."""

import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._promotion import is_inexact, precise
from torch_ext.numpy._shapes import along, cut, one_axis
from torch_ext.numpy.creation import asnumpy, linspace
from torch_ext.numpy.quantiles import median
from torch_ext.numpy.reductions import amax, amin
from torch_ext.numpy.statistics import mean

__all__ = ["pad"]


@dataclasses.dataclass(frozen=True)
class _Border:
    """`width` new slices beside `x`, along an axis."""

    x: Tensor
    axis: int
    width: int
    is_after: bool

    @property
    def length(self) -> int:
        return self.x.shape[self.axis]

    def nearest(self, count: int) -> Tensor:
        return self.x.narrow(self.axis, self.length - count if self.is_after else 0, count)

    def distances(self) -> Tensor:
        """How far each new slice lies from the edge, where the first is 1 away."""
        steps = torch.arange(self.width, device=self.x.device)
        return steps + 1 if self.is_after else self.width - steps

    def inward(self, depths: Tensor) -> Tensor:
        """The slices that lie so far inside the edge."""
        return self.x.index_select(self.axis, self.length - 1 - depths if self.is_after else depths)


def _constant(border: _Border, value: complex) -> Tensor:
    return operand(value).on(border.x.device, border.x.dtype)


def _linear_ramp(border: _Border, end: complex) -> Tensor:
    edge = border.nearest(1).squeeze(border.axis)
    ramp = linspace(end, edge, border.width, False, dtype=edge.dtype, axis=border.axis)
    return ramp.flip(border.axis) if border.is_after else ramp


def _statistic(function: Callable[..., Tensor], border: _Border, count: int | None) -> Tensor:
    if count is not None and count < 0:
        raise ValueError("stat_length can't contain negative values")
    x = border.nearest(border.length if count is None else min(round(count), border.length))
    # A gradient may need these values, and the borders are written into the same tensor.
    x = x.clone() if x.requires_grad else x
    if is_inexact(x.dtype) or function in (amin, amax):
        return function(x, border.axis, keepdims=True)
    value = function(x.to(precise(x.dtype)), border.axis, keepdims=True)
    return value if x.dtype == torch.bool else value.round()


def _mirror(repeats_edge: bool, border: _Border, reflect_type: str) -> Tensor:
    if border.length == 1:
        return border.x.clone()
    period = 2 * (border.length - 1 + repeats_edge)
    steps = border.distances() - int(repeats_edge)
    phase = steps % period
    is_mirrored = phase < border.length
    values = border.inward(torch.where(is_mirrored, phase, period - int(repeats_edge) - phase))
    if reflect_type != "odd":
        return values
    if values.dtype == torch.bool:
        raise TypeError("booleans have no odd reflection")
    near, far = border.nearest(1), dataclasses.replace(border, is_after=not border.is_after)
    values = torch.where(along(is_mirrored, border.axis, values.ndim), 2 * near - values, values)
    # Each turn at the far edge lifts the pattern.
    turns = along(steps // period + ~is_mirrored, border.axis, values.ndim)
    lifted = values + 2 * turns.to(values.dtype) * (near - far.nearest(1))
    return torch.where(turns > 0, lifted, values)


_STATISTICS: dict[str, Callable[..., Tensor]] = {
    "maximum": amax,
    "minimum": amin,
    "mean": mean,
    "median": median,
}
# What fills a border, the mode's option, and its default.
_MODES: dict[str, tuple[Callable[[_Border, Any], Tensor], str | None, Any]] = {
    "constant": (_constant, "constant_values", 0),
    "empty": (_constant, None, 0),
    "edge": (lambda border, _: border.nearest(1).clone(), None, None),
    "wrap": (lambda border, _: border.inward(-border.distances() % border.length), None, None),
    "linear_ramp": (_linear_ramp, "end_values", 0),
    "reflect": (functools.partial(_mirror, False), "reflect_type", "even"),
    "symmetric": (functools.partial(_mirror, True), "reflect_type", "even"),
    **{
        name: (functools.partial(_statistic, function), "stat_length", None)
        for name, function in _STATISTICS.items()
    },
}


def _on_host(value: Any) -> Any:
    """Unlike `asnumpy`, this keeps the digits of Python's floats, and takes None and text."""
    if isinstance(value, list | tuple):
        return [_on_host(item) for item in value]
    return asnumpy(value) if isinstance(value, Tensor) else value


def _pairs(value: Any, ndim: int) -> list[list[Any]]:
    """One value for each end of each axis."""
    given = numpy.asarray(_on_host(value))
    given = given.reshape(-1) if given.size == 1 else given
    pairs: list[list[Any]] = numpy.broadcast_to(given, (ndim, 2)).tolist()
    return pairs


def _widths(pad_width: Any, ndim: int) -> list[list[int]]:
    if isinstance(pad_width, dict):
        by_axis = {one_axis(axis, ndim): width for axis, width in pad_width.items()}
        pad_width = [_pairs(by_axis.get(axis, 0), 1)[0] for axis in range(ndim)]
    given = numpy.asarray(_on_host(pad_width))
    if given.dtype.kind not in "iu":
        raise TypeError("`pad_width` must be of integral type.")
    if (given < 0).any():
        raise ValueError("`pad_width` can't contain negative values")
    return _pairs(given, ndim)


def _pad_by_function(
    x: Tensor, widths: list[list[int]], function: Callable[..., object], options: dict[str, Any]
) -> Tensor:
    result = pad(x, widths)
    for axis, pair in enumerate(widths):
        vectors = result.movedim(axis, -1)
        for place in itertools.product(*map(range, vectors.shape[:-1])):
            function(vectors[place], tuple(pair), axis, options)
    return result


def pad(
    array: ArrayLike, pad_width: Any, mode: str | Callable[..., object] = "constant", **kwargs: Any
) -> Tensor:
    """Adds slices before and after each axis, in any of NumPy's modes."""
    x = to_tensor(array)
    widths = _widths(pad_width, x.ndim)
    if callable(mode):
        return _pad_by_function(x, widths, mode, kwargs)
    if mode not in _MODES:
        raise ValueError(f"mode {mode!r} is not supported; there are: {', '.join(_MODES)}")
    fill, keyword, default = _MODES[mode]
    if unknown := set(kwargs) - {keyword}:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {unknown}")
    options = _pairs(kwargs.get(keyword or "", default), x.ndim)
    result = x.new_empty([size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)])
    inside = [slice(pair[0], pair[0] + size) for size, pair in zip(x.shape, widths, strict=True)]
    result[tuple(inside)].copy_(x)
    for axis, ((before, after), size) in enumerate(zip(widths, x.shape, strict=True)):
        if size == 0 and before + after and fill is not _constant:
            raise ValueError(f"can't extend empty axis {axis} in mode {mode!r}")
        # The axes before this one have their borders already.
        region = result[(*[slice(None)] * (axis + 1), *inside[axis + 1 :])]
        for is_after, (start, width) in enumerate([(0, before), (before + size, after)]):
            if width and region.numel():
                border = _Border(region.narrow(axis, before, size), axis, width, bool(is_after))
                cut(region, axis, start, start + width).copy_(fill(border, options[axis][is_after]))
    return result
