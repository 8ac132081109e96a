"""Reading and writing at indices, or where a mask holds."""

import math
from collections.abc import Sequence
from typing import Literal, SupportsIndex, TypeAlias

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import (
    ArrayLike,
    Operand,
    device_of,
    each_on_device,
    mask_operand,
    operand,
    result_dtype,
    to_tensor,
)
from torch_ext.numpy._outputs import Out, apart_from, deliver, updating
from torch_ext.numpy._promotion import Casting, Kind, Tier, check_cast, is_inexact, kind_of
from torch_ext.numpy._shapes import (
    ShapeLike,
    along,
    as_shape,
    assignable,
    broadcast,
    one_axis,
    order_letter,
    picked,
    with_axis,
)
from torch_ext.numpy.creation import asarray
from torch_ext.numpy.rearranging import resize

__all__ = [
    "argwhere", "choose", "compress", "copyto", "extract", "flatnonzero", "nonzero", "place", "put",
    "put_along_axis", "putmask", "select", "take", "take_along_axis", "unravel_index",
]  # fmt: skip

Mode: TypeAlias = Literal["raise", "wrap", "clip"]


def _integers(indices: ArrayLike) -> Operand:
    source = operand(indices)
    if is_inexact(source.dtype) and (hasattr(indices, "dtype") or 0 not in source.shape):
        raise TypeError(f"indices must be integers, not {source.dtype}")
    return source


def _bounded(indices: Operand, size: int, mode: Mode, device: torch.device) -> Tensor:
    """Indices from the host are checked there. The device checks its own as it uses them."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if size == 0 and 0 not in indices.shape:
        raise IndexError("an empty axis has no index")
    if mode != "raise":
        places = indices.on(device, torch.int64)
        return places % max(size, 1) if mode == "wrap" else places.clamp(0, size - 1)
    places = indices.unmoved(torch.int64)
    if places.is_cpu and len(outside := places[(places < -size) | (places >= size)]):
        raise IndexError(f"index {int(outside[0])} is out of bounds for an axis with size {size}")
    return places.to(device)


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: SupportsIndex | None = None,
    out: Out = None,
    mode: Mode = "raise",
) -> Tensor:
    """The slices at some indices along an axis, or the elements of the flattened array."""
    source, given = operand(a), _integers(indices)
    x, index = with_axis(source.on(device_of(source, given)), axis)
    places = _bounded(given, x.shape[index], mode, x.device)
    # A 0-d index would be read back, and give a view.
    taken = picked(x, index, places if places.ndim else places[None])
    return deliver(taken if places.ndim else taken.squeeze(index), out)


def _along_axis(x: Tensor, indices: ArrayLike, axis: int) -> tuple[Tensor, ...]:
    """An index for each axis: the given one, and every place along the others."""
    given = operand(indices)
    if kind_of(given.dtype) != Kind.INTEGER:
        raise IndexError("`indices` must be an integer array")
    if given.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    others = [1 if index == axis else size for index, size in enumerate(x.shape)]
    if any(1 not in pair and pair[0] != pair[1] for pair in zip(others, given.shape, strict=True)):
        raise IndexError(f"indices of shape {given.shape} do not fit {tuple(x.shape)}")
    is_empty = 0 in others
    places = (
        given.on(x.device, torch.int64)
        if is_empty
        else _bounded(given, x.shape[axis], "raise", x.device)
    )
    return tuple(
        places if index == axis else along(torch.arange(size, device=x.device), index, x.ndim)
        for index, size in enumerate(x.shape)
    )


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: SupportsIndex | None = -1) -> Tensor:
    """Looks up each vector of indices, such as `argsort` gives, in its own vector of the array."""
    x, index = with_axis(to_tensor(arr), axis, lifts=False)
    return x[_along_axis(x, indices, index)]


def put_along_axis(
    arr: Tensor, indices: ArrayLike, values: ArrayLike, axis: SupportsIndex | None
) -> None:
    """Writes where `take_along_axis` reads."""
    with updating(arr, flat=axis is None) as x:
        places = _along_axis(x, indices, 0 if axis is None else one_axis(axis, x.ndim))
        shape = broadcast(*(place.shape for place in places))
        new = assignable(apart_from(x, asarray(values, x.dtype, device=x.device)), shape)
        x.index_put_(tuple(apart_from(x, place) for place in places), new)


def put(a: Tensor, ind: ArrayLike, v: ArrayLike, mode: Mode = "raise") -> None:
    """Writes the values, over and over, at indices into the flattened array."""
    with updating(a) as x:
        places = _bounded(_integers(ind), x.numel(), mode, x.device).reshape(-1)
        values = asarray(v, x.dtype, device=x.device)
        if values.numel():
            x.put_(apart_from(x, places), resize(values, len(places)))


def _mask_like(x: Tensor, mask: ArrayLike) -> Tensor:
    truths = operand(mask).on(x.device, torch.bool)
    if truths.numel() != x.numel():
        raise ValueError(f"the mask has {truths.numel()} elements, but the data {x.numel()}")
    return truths.reshape(x.shape)


def putmask(a: Tensor, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where the mask holds, writes the value at the same place of the repeated values."""
    with updating(a) as x:
        truths, new = _mask_like(x, mask), asarray(values, x.dtype, device=x.device)
        if new.numel():
            new = new.reshape(()) if new.numel() == 1 else resize(new, x.shape)
            x.copy_(torch.where(truths, new, x))


def place(arr: Tensor, mask: ArrayLike, vals: ArrayLike) -> None:
    """Where the mask holds, writes the values one after the other, over and over."""
    with updating(arr) as x:
        truths, new = _mask_like(x, mask), asarray(vals, x.dtype, device=x.device)
        if new.numel():
            turns = (truths.reshape(-1).cumsum(0).view(x.shape) - 1) % new.numel()
            x.copy_(torch.where(truths, new.take(turns), x))
        elif truths.any():
            raise ValueError("Cannot insert from an empty array!")


def copyto(
    dst: Tensor, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True
) -> None:
    """Writes the broadcast values, where a mask holds."""
    with updating(dst) as x:
        source = operand(src)
        if source.tier != Tier.NUMBER or kind_of(source.dtype) > kind_of(x.dtype):
            check_cast("`src`", source.dtype, x.dtype, casting)
        values = assignable(source.on(x.device, x.dtype), x.shape)
        mask = assignable(mask_operand(where).on(x.device, torch.bool), x.shape)
        x.copy_(apart_from(x, values) if where is True else torch.where(mask, values, x))


def nonzero(a: ArrayLike) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    x = to_tensor(a)
    if x.ndim == 0:
        raise ValueError("a single number has no indices")
    return x.nonzero(as_tuple=True)


def flatnonzero(a: ArrayLike) -> Tensor:
    """The indices of the flattened array's elements that are not zero."""
    return to_tensor(a).reshape(-1).nonzero()[:, 0]


def argwhere(a: ArrayLike) -> Tensor:
    """A row of indices for each element that is not zero."""
    return to_tensor(a).nonzero()


def compress(
    condition: ArrayLike, a: ArrayLike, axis: SupportsIndex | None = None, out: Out = None
) -> Tensor:
    """The slices along an axis for which a vector holds. It may be shorter than the axis."""
    truths, whole = each_on_device(condition, a)
    if truths.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    x, index = with_axis(whole, axis)
    length = x.shape[index]
    if len(truths) > length and truths[length:].any():
        raise IndexError(f"the condition holds beyond the end of an axis with size {length}")
    if truths.shape == x.shape:
        return deliver(x.masked_select(truths.bool()), out)
    return deliver(x.index_select(index, flatnonzero(truths)), out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Tensor:
    """The elements of the flattened array for which the flattened condition holds."""
    return compress(to_tensor(condition).reshape(-1), arr)


def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> Tensor:
    """For each element, the choice of the first condition that holds."""
    if len(condlist) != len(choicelist):
        raise ValueError("list of cases must be same length as list of conditions")
    if len(condlist) == 0:
        raise ValueError("select with an empty condition list is not possible")
    conditions = [operand(condition) for condition in condlist]
    if any(condition.dtype != torch.bool for condition in conditions):
        raise TypeError("each entry of condlist must hold booleans")
    return _first_that_holds(conditions, [operand(each) for each in (*choicelist, default)])


def _first_that_holds(conditions: list[Operand], choices: list[Operand]) -> Tensor:
    """The last choice needs no condition."""
    broadcast(*(each.shape for each in conditions + choices))
    device, dtype = device_of(*conditions, *choices), result_dtype(*choices)
    result = choices[-1].on(device, dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=False))):
        result = torch.where(condition.on(device), choice.on(device, dtype), result)
    return result


def choose(
    a: ArrayLike, choices: Sequence[ArrayLike] | Tensor, out: Out = None, mode: Mode = "raise"
) -> Tensor:
    """For each element, the choice that its index names."""
    given, options = _integers(a), [operand(choice) for choice in choices]
    if not options:
        raise ValueError("choose needs at least one choice")
    device = device_of(given, *options)
    if mode == "raise":
        _check_range(given, len(options), "invalid entry in choice array")
    places = _bounded(given, len(options), mode, device)
    conditions = [operand(places == index) for index in range(len(options))]
    return deliver(_first_that_holds(conditions, options), out)


def _check_range(indices: Operand, size: int, complaint: str) -> None:
    places = indices.unmoved(torch.int64)
    if ((places < 0) | (places >= size)).any():
        raise ValueError(complaint)


def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[Tensor, ...]:
    """Turns indices into the flattened array into one index for each axis."""
    given, sizes = _integers(indices), as_shape(shape)
    count, step = math.prod(sizes), -1 if order_letter(order, "CF") == "C" else 1
    if count > numpy.iinfo(numpy.int64).max:
        raise ValueError(f"an array of shape {sizes} is larger than the maximum possible size")
    if not sizes and given.ndim:
        raise ValueError("multiple indices are not supported for 0d arrays")
    _check_range(given, count, f"an index is out of bounds for an array with size {count}")
    rest, coordinates = to_tensor(given, torch.int64), []
    for size in sizes[::step][:-1]:
        quotient = rest.div(max(size, 1), rounding_mode="trunc")
        coordinates.append(rest - quotient * size)
        rest = quotient
    if sizes:
        coordinates.append(rest.clone())
    return tuple(coordinates[::step])
