"""Joining arrays, and splitting them."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import ArrayLike, Operand, device_of, operand, to_tensor, together
from torch_ext.numpy._outputs import Out, deliver, destination_of
from torch_ext.numpy._promotion import Casting, DTypeLike, check_cast, chosen, promote
from torch_ext.numpy._shapes import ShapeLike, cut, integers, is_sequence, one_axis, with_ndim

__all__ = [
    "append", "array_split", "block", "column_stack", "concat", "concatenate", "dsplit", "dstack",
    "hsplit", "hstack", "row_stack", "split", "stack", "unstack", "vsplit", "vstack",
]  # fmt: skip

Arrays: TypeAlias = Sequence[ArrayLike | Operand] | Tensor


def _parts(
    arrays: Arrays,
    out: Out = None,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> list[Tensor]:
    """On one device, and in the dtype of the result."""
    if not isinstance(arrays, Sequence | Tensor | numpy.ndarray):
        raise TypeError(f"the arrays to join must be a sequence, not a {type(arrays).__name__}")
    sources = [operand(array) for array in arrays]
    if not sources:
        raise ValueError("need at least one array to join")
    if (destination := destination_of(out)) is not None:
        if dtype is not None:
            raise TypeError("give either `out` or `dtype`, but not both")
        dtype = operand(destination).dtype
    dtypes = {source.dtype for source in sources}
    common = chosen(dtype, promote(*dtypes))
    if dtype is not None or casting in ("no", "equiv"):
        for each in dtypes:
            check_cast("an array to join", each, common, casting)
    device = device_of(*sources)
    return [source.on(device, common) for source in sources]


def joined(parts: Sequence[Tensor], axis: SupportsIndex) -> Tensor:
    """`torch.cat`, with NumPy's errors."""
    return torch.cat(tuple(parts), _axis_to_join([part.shape for part in parts], axis))


def _axis_to_join(shapes: Sequence[tuple[int, ...]], axis: SupportsIndex) -> int:
    first = shapes[0]
    if not first:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    index = one_axis(axis, len(first))
    for sizes in set(shapes):
        is_alike = sizes[:index] == first[:index] and sizes[index + 1 :] == first[index + 1 :]
        if len(sizes) != len(first) or not is_alike:
            raise ValueError(f"cannot join {tuple(sizes)} to {tuple(first)} along axis {index}")
    return index


def concatenate(
    arrays: Arrays,
    /,
    axis: SupportsIndex | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Joins along an axis that the arrays have. None flattens them first."""
    parts = _parts(arrays, out, dtype, casting)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    return deliver(joined(parts, axis), out)


concat = concatenate


def append(arr: ArrayLike, values: ArrayLike, axis: SupportsIndex | None = None) -> Tensor:
    """Joins two arrays, flattened unless there is an axis."""
    return concatenate([arr, values], axis)


def stack(
    arrays: Arrays,
    axis: SupportsIndex = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Tensor:
    """Joins along a new axis."""
    parts = _parts(arrays, out, dtype, casting)
    if len(shapes := {tuple(part.shape) for part in parts}) > 1:
        raise ValueError(f"all input arrays must have the same shape, not {sorted(shapes)}")
    return deliver(torch.stack(parts, one_axis(axis, parts[0].ndim + 1)), out)


def vstack(
    tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Tensor:
    """Joins along the first axis. A vector is a row."""
    return joined([with_ndim(part, 2) for part in _parts(tup, None, dtype, casting)], 0)


row_stack = vstack


def hstack(
    tup: Arrays, *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Tensor:
    """Joins along the second axis, or vectors end to end."""
    parts = [with_ndim(part, 1) for part in _parts(tup, None, dtype, casting)]
    return joined(parts, int(parts[0].ndim > 1))


def dstack(tup: Arrays) -> Tensor:
    """Joins along the third axis."""
    return joined([torch.atleast_3d(part) for part in _parts(tup)], 2)


def column_stack(tup: Arrays) -> Tensor:
    """Joins along the second axis. A vector is a column."""
    return joined([part.reshape(-1, 1) if part.ndim < 2 else part for part in _parts(tup)], 1)


def _blocks_by_depth(nested: Any, depth: int = 0) -> list[tuple[int, ArrayLike]]:
    if isinstance(nested, tuple):
        raise TypeError("only lists can arrange blocks, not tuples")
    if not isinstance(nested, list):
        return [(depth, nested)]
    if not nested:
        raise ValueError("a list of blocks cannot be empty")
    return [entry for item in nested for entry in _blocks_by_depth(item, depth + 1)]


def block(arrays: ArrayLike) -> Tensor:
    """Assembles nested lists of blocks. The innermost lists run along the last axis."""
    depths, blocks = zip(*_blocks_by_depth(arrays), strict=True)
    if len(set(depths)) > 1:
        raise ValueError(f"List depths are mismatched: blocks lie at {sorted(set(depths))}")
    parts = together(*blocks)
    ndim, remaining = max(depths[0], *(part.ndim for part in parts)), iter(parts)

    def layout(nested: Any, depth: int) -> tuple[tuple[int, ...], list[tuple[list[int], Tensor]]]:
        """The shape, and each block with the index of its first element."""
        if depth == 0:
            part = with_ndim(next(remaining), ndim)
            return part.shape, [([0] * ndim, part)]
        shapes, groups = zip(*(layout(item, depth - 1) for item in nested), strict=True)
        axis, length = _axis_to_join(shapes, -depth), 0
        for shape, group in zip(shapes, groups, strict=True):
            for corner, _ in group:
                corner[axis] += length
            length += shape[axis]
        return (*shapes[0][:axis], length, *shapes[0][axis + 1 :]), [*itertools.chain(*groups)]

    shape, placed = layout(arrays, depths[0])
    result = parts[0].new_empty(shape)
    for corner, part in placed:
        result[
            tuple(slice(at, at + size) for at, size in zip(corner, part.shape, strict=True))
        ].copy_(part)
    return result


def unstack(x: ArrayLike, /, *, axis: SupportsIndex = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, as views."""
    whole = to_tensor(x)
    if whole.ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return whole.unbind(one_axis(axis, whole.ndim))


def array_split(
    ary: ArrayLike, indices_or_sections: ShapeLike, axis: SupportsIndex = 0
) -> list[Tensor]:
    """Views of the parts between the indices, or of that many nearly equal parts."""
    x = to_tensor(ary)
    index = one_axis(axis, x.ndim)
    if is_sequence(indices_or_sections):
        bounds = [0, *integers(indices_or_sections), x.shape[index]]
        return [cut(x, index, start, stop) for start, stop in itertools.pairwise(bounds)]
    sections = int(indices_or_sections)  # type: ignore[arg-type]
    if sections <= 0:
        raise ValueError("number sections must be larger than 0.")
    return list(x.tensor_split(sections, index))


def split(ary: ArrayLike, indices_or_sections: ShapeLike, axis: SupportsIndex = 0) -> list[Tensor]:
    """`array_split`, where a number of sections must divide the axis."""
    x = to_tensor(ary)
    if not is_sequence(indices_or_sections):
        length = x.shape[one_axis(axis, x.ndim)]
        if operator.mod(length, indices_or_sections):
            raise ValueError(f"array split of {length} does not result in an equal division")
    return array_split(x, indices_or_sections, axis)


def _split_along(name: str, axis: int, ndim: int) -> Callable[[ArrayLike, ShapeLike], list[Tensor]]:
    def function(ary: ArrayLike, indices_or_sections: ShapeLike) -> list[Tensor]:
        x = to_tensor(ary)
        if x.ndim < ndim:
            raise ValueError(f"{name} only works on arrays of {ndim} or more dimensions")
        return split(x, indices_or_sections, min(axis, x.ndim - 1))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`split` along axis {axis}."
    return function


vsplit = _split_along("vsplit", axis=0, ndim=2)
hsplit = _split_along("hsplit", axis=1, ndim=1)
dsplit = _split_along("dsplit", axis=2, ndim=3)
