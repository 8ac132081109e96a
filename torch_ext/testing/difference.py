"""Whether two values agree, and if not, where they are furthest apart."""

import ctypes
import dataclasses
import math
from typing import Any

import numpy as np
import torch
from torch.testing._comparison import default_tolerances

# Quicker than torch.equal, until there is enough for that to share among threads.
_PARALLEL_BYTES = 8 << 20
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

_INTEGER_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """Bounds that are None are torch.testing's for the dtype. Integers are always exact."""

    rtol: float | None = None
    atol: float | None = None
    signed_zeros: bool = False

    def __post_init__(self) -> None:
        for name, bound in (("rtol", self.rtol), ("atol", self.atol)):
            if bound is not None and not bound >= 0:
                raise ValueError(f"{name} must be 0 or more, but is {bound}")

    @property
    def is_default(self) -> bool:
        return self.rtol is None and self.atol is None

    def bounds(self, dtype: torch.dtype) -> tuple[float, float]:
        if not is_inexact(dtype):
            return 0.0, 0.0
        rtol, atol = default_tolerances(dtype)
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol


EXACT = Tolerance(0, 0)


@dataclasses.dataclass(kw_only=True)
class Difference:
    """The fields after `problem` describe the worst element, and are None if there is none."""

    subject: str
    problem: str
    index: tuple[int, ...] | None = None
    device_value: Any = None
    cpu_value: Any = None
    # Infinite where only one side is NaN.
    max_abs_error: float | None = None
    ulp_error: float | None = None

    def __str__(self) -> str:
        text = f"{self.subject}: {self.problem}"
        if self.index is None:
            return text
        return (
            f"{text}; at {list(self.index)} the device has {self.device_value!r} and CPU "
            f"{self.cpu_value!r}, {self.max_abs_error:.3g} or {self.ulp_error:.3g} ULP apart"
        )


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def values_on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    """A dense tensor with nothing left to resolve. It may be the argument itself."""
    if tensor._is_zerotensor():  # It has no memory.
        return torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")
    values = (tensor.detach() if tensor.requires_grad else tensor).cpu()
    if values.is_quantized:
        return values.dequantize()
    if values.is_nested:
        return values.to_padded_tensor(0.0)
    if values.layout is not torch.strided:
        values = values.to_dense()
    return values.resolve_conj().resolve_neg() if values.is_conj() or values.is_neg() else values


def computable(values: torch.Tensor) -> torch.Tensor:
    """Widens the dtypes for which CPU has no arithmetic."""
    if values.dtype == torch.complex32:
        return values.to(torch.complex64)
    return values.float() if values.is_floating_point() and values.itemsize == 1 else values


def widened(values: torch.Tensor) -> torch.Tensor:
    return values.to(torch.complex128 if values.is_complex() else torch.float64)


def same_bytes(left: torch.Tensor, right: torch.Tensor) -> bool:
    """For `values_on_cpu` of equal dtype and shape."""
    if not (left.is_contiguous() and right.is_contiguous()):
        order = sorted(range(left.dim()), key=left.stride().__getitem__, reverse=True)
        left, right = left.permute(order).contiguous(), right.permute(order).contiguous()
    size = left.nbytes
    is_large = size * (torch.get_num_threads() - 1) >= _PARALLEL_BYTES and size >= 1 << 20
    if is_large and not any(n % 8 for n in (size, left.storage_offset(), right.storage_offset())):
        return torch.equal(left.view(-1).view(torch.int64), right.view(-1).view(torch.int64))
    return not size or not _memcmp(left.data_ptr(), right.data_ptr(), size)


def differing(
    actual: torch.Tensor, expected: torch.Tensor, rtol: float, atol: float
) -> torch.Tensor:
    """The elements that torch.testing.assert_close objects to, if NaN equals NaN."""
    return ~torch.isclose(computable(actual), computable(expected), rtol, atol, equal_nan=True)


def _parts(values: torch.Tensor) -> torch.Tensor:
    """Real and imaginary parts, or the one real value, along a new last dimension."""
    return torch.view_as_real(values) if values.is_complex() else values[..., None]


def _zeros_of_other_sign(actual: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    ours, theirs = _parts(computable(actual)), _parts(computable(expected))
    return ((theirs == 0) & (ours.signbit() != theirs.signbit())).any(-1)


def _ulps_apart(actual: torch.Tensor, expected: torch.Tensor) -> int:
    """How many steps between neighbouring floats lead from one element to the other."""

    def ranks(element: torch.Tensor) -> list[int]:
        parts = _parts(element)
        sign = 1 << 8 * parts.itemsize - 1
        patterns = parts.view(_INTEGER_OF_SIZE[parts.itemsize]).tolist()
        return [bits if bits >= 0 else -(bits + sign) for bits in patterns]

    return max(abs(a - b) for a, b in zip(ranks(actual), ranks(expected), strict=True))


def distance(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """In float64: 0 between equal infinities or two NaNs, and infinite from a NaN to a number."""
    left, right = widened(left), widened(right)
    apart = (left - right).abs().nan_to_num(nan=math.inf, posinf=math.inf)
    return apart.masked_fill(torch.isclose(left, right, 0, 0, equal_nan=True), 0)


def describe_worst(
    subject: str, actual: torch.Tensor, expected: torch.Tensor, wrong: torch.Tensor
) -> Difference:
    """Describes the element that is furthest off among those that `wrong` marks."""
    errors = distance(actual, expected).masked_fill(~wrong, -1)
    index = tuple(map(int, np.unravel_index(int(errors.argmax()), tuple(errors.shape))))
    ours, theirs = actual[index], expected[index]
    if is_inexact(expected.dtype):
        error = float(errors[index])
        ulps = _ulps_apart(ours, theirs) if math.isfinite(error) else math.inf
    else:
        # float64 cannot tell large integers apart.
        error = ulps = abs(ours.item() - theirs.item())
    return Difference(
        subject=subject,
        problem=f"{int(wrong.sum()):,} of {wrong.numel():,} elements differ",
        index=index,
        device_value=ours.item(),
        cpu_value=theirs.item(),
        max_abs_error=error,
        ulp_error=ulps,
    )


def unequal(subject: str, what: str, actual: Any, expected: Any) -> Difference:
    problem = f"the {what} is {actual!r} on the device and {expected!r} on CPU"
    return Difference(subject=subject, problem=problem, device_value=actual, cpu_value=expected)


def form_difference(
    subject: str, actual: torch.Tensor, expected: torch.Tensor
) -> Difference | None:
    if actual.dtype != expected.dtype:
        return unequal(subject, "dtype", actual.dtype, expected.dtype)
    if actual.shape != expected.shape:
        return unequal(subject, "shape", tuple(actual.shape), tuple(expected.shape))
    return None


def layout_difference(
    subject: str, actual: torch.Tensor, expected: torch.Tensor
) -> Difference | None:
    if actual.stride() != expected.stride():
        return unequal(subject, "stride", actual.stride(), expected.stride())
    if actual.storage_offset() != expected.storage_offset():
        return unequal(subject, "offset", actual.storage_offset(), expected.storage_offset())
    return None


def value_difference(
    subject: str, actual: torch.Tensor, expected: torch.Tensor, tolerance: Tolerance
) -> Difference | None:
    """Compares dtype, shape and values of two tensors, on whatever devices they are."""
    if actual.layout != expected.layout:
        return unequal(subject, "layout", actual.layout, expected.layout)
    actual, expected = values_on_cpu(actual), values_on_cpu(expected)
    if difference := form_difference(subject, actual, expected):
        return difference
    if same_bytes(actual, expected):
        return None
    wrong = differing(actual, expected, *tolerance.bounds(expected.dtype))
    if tolerance.signed_zeros and is_inexact(expected.dtype):
        wrong |= _zeros_of_other_sign(actual, expected)
    return describe_worst(subject, actual, expected, wrong) if wrong.any() else None
