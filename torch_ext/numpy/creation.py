"""Making arrays, and bringing them back."""

import math
import operator
from typing import Any, Literal, SupportsIndex, TypeAlias, overload

import numpy.typing
import torch
from torch import Tensor
from torch.utils import dlpack

from torch_ext.numpy._operands import (
    CURRENT_DEVICE,
    SEQUENCES,
    ArrayLike,
    Operand,
    device_of,
    from_sequence,
    operand,
    result_dtype,
)
from torch_ext.numpy._promotion import (
    DTypeLike,
    Kind,
    as_dtype,
    chosen,
    inexact,
    is_inexact,
    kind_of,
    promote,
)
from torch_ext.numpy._shapes import (
    ShapeLike,
    along,
    as_shape,
    broadcast,
    broadcast_to,
    in_order,
    one_axis,
    with_ndim,
)

__all__ = [
    "arange", "array", "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray",
    "asfortranarray", "asnumpy", "astype", "copy", "empty", "empty_like", "eye", "from_dlpack",
    "full", "full_like", "linspace", "ones", "ones_like", "zeros", "zeros_like",
]  # fmt: skip

Device: TypeAlias = torch.device | str | None


def _place(device: Device, *sources: Operand) -> torch.device:
    if device is None:
        return device_of(*sources)
    if torch.device(device).type != CURRENT_DEVICE.type:
        raise ValueError(f'device must be an "ext" device, not {device!r}')
    return torch.device(device)


def asarray(
    a: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: Device = None,
    copy: bool | None = None,
) -> Tensor:
    """The argument as a tensor on the device: itself, if it is one already."""
    wanted = None if dtype is None else as_dtype(dtype)
    source = from_sequence(a, wanted) if isinstance(a, SEQUENCES) else operand(a)
    result = in_order(source.on(_place(device, source), wanted), order)
    if copy is False and result is not a:
        raise ValueError("copy=False, but the array cannot be made without a copy")
    return result.clone() if copy and result is a else result


def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Tensor:
    """A new tensor on the device."""
    return with_ndim(asarray(object, dtype, order, copy=copy), ndmin)


asanyarray = asarray


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """`asarray` in row-major order, with at least one axis."""
    return with_ndim(asarray(a, dtype, "C"), 1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """`asarray` in column-major order, with at least one axis."""
    return with_ndim(asarray(a, dtype, "F"), 1)


def asarray_chkfinite(
    a: ArrayLike, dtype: DTypeLike | None = None, order: str | None = None
) -> Tensor:
    """`asarray`, for finite values only."""
    x = asarray(a, dtype, order)
    if not x.isfinite().all():
        raise ValueError("array must not contain infs or NaNs")
    return x


def copy(a: ArrayLike, order: str | None = "K", subok: bool = False) -> Tensor:
    """A new tensor with the same values."""
    return asarray(a, order=order, copy=True)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: Device = None
) -> Tensor:
    """The values in another dtype. Without `copy`, a tensor that has it already is returned."""
    return asarray(x, as_dtype(dtype), device=device, copy=copy or None)


def from_dlpack(x: Any, /, *, device: Device = None, copy: bool | None = None) -> Tensor:
    """Another library's array. Memory is shared only if it is on the device."""
    return asarray(x if isinstance(x, Tensor) else dlpack.from_dlpack(x), device=device, copy=copy)


def asnumpy(a: ArrayLike) -> numpy.typing.NDArray[Any]:
    """A NumPy array with the same values. bfloat16, which NumPy lacks, becomes float32."""
    if isinstance(a, numpy.ndarray):
        return a
    source = operand(a)
    x = source.unmoved(source.dtype).detach().cpu()
    return (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)


def empty(
    shape: ShapeLike, dtype: DTypeLike | None = None, order: str = "C", *, device: Device = None
) -> Tensor:
    """A tensor whose values are not set."""
    sizes = as_shape(shape)
    if order.upper() not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    layout = list(range(len(sizes)))[:: 1 if order.upper() == "C" else -1]
    return torch.empty_permuted(
        sizes, layout, dtype=chosen(dtype, as_dtype(float)), device=_place(device)
    )


def zeros(
    shape: ShapeLike, dtype: DTypeLike | None = None, order: str = "C", *, device: Device = None
) -> Tensor:
    """A tensor of zeros."""
    return empty(shape, dtype, order, device=device).zero_()


def ones(
    shape: ShapeLike, dtype: DTypeLike | None = None, order: str = "C", *, device: Device = None
) -> Tensor:
    """A tensor of ones."""
    return empty(shape, dtype, order, device=device).fill_(1)


def _filled(result: Tensor, fill_value: ArrayLike) -> Tensor:
    values = operand(fill_value).on(result.device, result.dtype)
    return result.copy_(broadcast_to(values, result.shape))


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: Device = None,
) -> Tensor:
    """A tensor of one value, or of values that broadcast to the shape."""
    source = operand(fill_value)
    result = empty(shape, chosen(dtype, source.dtype), order, device=_place(device, source))
    return _filled(result, fill_value)


def empty_like(
    prototype: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """`empty`, with the shape and dtype of the prototype."""
    source = operand(prototype)
    result_type, place = chosen(dtype, source.dtype), _place(device, source)
    if shape is None and isinstance(source.value, Tensor):
        return in_order(torch.empty_like(source.value, dtype=result_type, device=place), order)
    return in_order(empty(() if shape is None else shape, result_type, device=place), order)


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """`full`, with the shape and dtype of `a`."""
    return _filled(empty_like(a, dtype, order, subok, shape, device=device), fill_value)


def zeros_like(a: ArrayLike, *args: Any, **kwargs: Any) -> Tensor:
    """Takes the other arguments of `full_like`."""
    return full_like(a, 0, *args, **kwargs)


def ones_like(a: ArrayLike, *args: Any, **kwargs: Any) -> Tensor:
    """Takes the other arguments of `full_like`."""
    return full_like(a, 1, *args, **kwargs)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: Device = None,
) -> Tensor:
    """A matrix with ones on its k-th diagonal."""
    result = zeros((N, N if M is None else M), dtype, order, device=device)
    result.diagonal(k).fill_(1)
    return result


def _number(source: Operand) -> Any:
    return source.value.item() if isinstance(source.value, Tensor) else source.value


def arange(
    start: ArrayLike | None = None,
    stop: ArrayLike | None = None,
    step: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: Device = None,
) -> Tensor:
    """Values `step` apart, from `start` up to but without `stop`. One argument alone is `stop`."""
    if stop is None:
        start, stop = None, start
    if stop is None:
        raise TypeError("arange() requires stop to be specified")
    sources = [
        operand(0 if start is None else start),
        operand(stop),
        operand(1 if step is None else step),
    ]
    result_type = chosen(dtype, promote(*(source.dtype for source in sources)))
    first, last, stride = map(_number, sources)
    span = (last - first) / stride
    if not math.isfinite(span):
        raise ValueError(f"arange cannot count from {first} to {last} in steps of {stride}")
    # A step that dwarfs the interval still gives its first value.
    count = max(math.ceil(span), int(last != first and (last > first) == (stride > 0)))
    if result_type == torch.bool and count > 2:
        raise TypeError("arange of booleans can have at most 2 elements")
    place = _place(device, *sources)
    stride = stride if count > 1 else 0
    if kind_of(result_type) != Kind.INTEGER:
        index = torch.arange(count, dtype=torch.float64, device=place)
        return (index * float(stride) + float(first)).to(result_type)
    # As in NumPy, the first two values are truncated and set the step.
    origin, stride = int(first), int(first + stride) - int(first)
    index = torch.arange(count, device=place)
    return (index * stride).to(result_type) + operand(origin).on(place, result_type)


@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: Literal[False] = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: Device = None,
) -> Tensor: ...
@overload
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    *,
    retstep: Literal[True],
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    device: Device = None,
) -> tuple[Tensor, Tensor]: ...
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: SupportsIndex = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: SupportsIndex = 0,
    *,
    device: Device = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """`num` evenly spaced values, computed in double precision. With `retstep`, also the step."""
    count = operator.index(num)
    if count < 0:
        raise ValueError(f"Number of samples, {count}, must be non-negative.")
    ends = operand(start), operand(stop)
    ndim = len(broadcast(*(end.shape for end in ends))) + 1
    natural = inexact(result_dtype(*ends))
    result_type, exact = chosen(dtype, natural), promote(natural, torch.float64)
    place = _place(device, *ends)
    # Single numbers stay on the CPU, and become the arguments of one kernel.
    first, last = (end.on(place, exact) if end.ndim else end.unmoved(exact) for end in ends)
    gaps = count - 1 if endpoint else count
    step = (last - first) / gaps if gaps > 0 else torch.tensor(math.nan, dtype=exact, device="cpu")
    index = along(torch.arange(count, dtype=torch.float64, device=place), 0, ndim)
    values = index * (step if gaps > 0 else last - first) + first
    if endpoint and count > 1:
        values = torch.where(index == gaps, last, values)
    if not is_inexact(result_type) and result_type != torch.bool:
        values = values.floor()
    values = values.to(result_type).movedim(0, one_axis(axis, ndim))
    step_type = promote(natural, result_type)
    return (values, step.to(place, step_type)) if retstep else values
