"""`numpy.fft`: discrete Fourier transforms."""

import operator
from collections.abc import Callable, Sequence
from typing import Literal, SupportsIndex, TypeAlias

import torch
from torch import Tensor

from torch_ext.numpy._function import Function
from torch_ext.numpy._missing import module_getattr
from torch_ext.numpy._operands import ArrayLike, operand, to_tensor
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import inexact, widened
from torch_ext.numpy._shapes import Axis, integers, one_axis
from torch_ext.numpy.creation import Device, arange
from torch_ext.numpy.rearranging import roll

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift",
    "ihfft", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip
__getattr__ = module_getattr(__name__)

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Sizes: TypeAlias = Sequence[SupportsIndex | None] | None
# An axis, and the length of the signal along it.
_Step: TypeAlias = tuple[int, int]


class _Transform(Function):
    """PyTorch's transform over several axes, which takes each of them at most once."""

    def __init__(
        self, name: str, transform: Callable[..., Tensor], real: Literal["in", "out"] | None = None
    ) -> None:
        super().__init__(f"fft.{name}")
        self._transform = transform
        self._real = real

    def _apply(self, a: ArrayLike, sizes: _Sizes, axes: Axis, norm: Norm, out: Out) -> Tensor:
        source = operand(a)
        if norm not in (None, "backward", "ortho", "forward"):
            raise ValueError(f'Invalid norm {norm!r}; should be "backward", "ortho" or "forward".')
        steps = self._steps(source.shape, sizes, axes)
        if self._real == "in" and source.dtype.is_complex:
            raise TypeError(f"{self.__name__} takes real numbers, not {source.dtype}")
        x = to_tensor(source, widened(inexact(source.dtype)))
        if steps and x.numel() == 0:
            result = self._of_nothing(x, steps)
        elif len({axis for axis, _ in steps}) < len(steps):
            result = self._one_by_one(x, steps, norm)
        else:
            result = _run(self._transform, x, steps, norm)
        if self._real == "out" and len(steps) == 1 and source.dtype.is_floating_point:
            result = result.to(source.dtype)
        return deliver(result, out, "same_kind")

    def _steps(self, shape: tuple[int, ...], sizes: _Sizes, axes: Axis) -> list[_Step]:
        count = len(shape) if sizes is None else len(sizes)
        indices = [
            one_axis(i, len(shape)) for i in integers(range(-count, 0) if axes is None else axes)
        ]
        if sizes is not None and len(sizes) != len(indices):
            raise ValueError("Shape and axes have different lengths.")
        if self._real and not indices:
            raise IndexError(f"{self.__name__} needs at least one axis")
        steps = []
        for place, index in enumerate(indices):
            given = None if sizes is None else sizes[place]
            is_halved = self._real == "out" and place == len(indices) - 1 and given is None
            size = shape[index] if given is None else operator.index(given)
            size = shape[index] if size == -1 and isinstance(self, _Many) else size
            size = 2 * (size - 1) if is_halved else size
            if size < 1:
                raise ValueError(f"Invalid number of FFT data points ({size}) specified.")
            steps.append((index, size))
        return steps

    def _of_nothing(self, x: Tensor, steps: list[_Step]) -> Tensor:
        """The libraries refuse an empty batch."""
        lengths, (last_axis, last_size) = dict(enumerate(x.shape)) | dict(steps), steps[-1]
        lengths[last_axis] = last_size // 2 + 1 if self._real == "in" else last_size
        dtype = x.dtype.to_real() if self._real == "out" else x.dtype.to_complex()
        return x.new_zeros(list(lengths.values()), dtype=dtype)

    def _one_by_one(self, x: Tensor, steps: list[_Step], norm: Norm) -> Tensor:
        """In NumPy's order, which shows where an axis is repeated with another length."""
        is_inverse = self._transform in (torch.fft.ifftn, torch.fft.irfftn)
        plain = torch.fft.ifftn if is_inverse else torch.fft.fftn
        calls = [*((plain, step) for step in steps[:-1]), (self._transform, steps[-1])]
        for transform, step in calls if self._real == "out" else reversed(calls):
            x = _run(transform, x, [step], norm)
        return x


def _run(transform: Callable[..., Tensor], x: Tensor, steps: list[_Step], norm: Norm) -> Tensor:
    if not steps:
        return x
    axes, sizes = zip(*steps, strict=True)
    return transform(x, sizes, axes, norm).resolve_conj()


class _One(_Transform):
    def __call__(
        self,
        a: ArrayLike,
        n: SupportsIndex | None = None,
        axis: SupportsIndex = -1,
        norm: Norm = None,
        out: Out = None,
    ) -> Tensor:
        return self._apply(a, [n], [axis], norm, out)


class _Many(_Transform):
    def __call__(
        self, a: ArrayLike, s: _Sizes = None, axes: Axis = None, norm: Norm = None, out: Out = None
    ) -> Tensor:
        return self._apply(a, s, axes, norm, out)


class _Two(_Many):
    def __call__(
        self,
        a: ArrayLike,
        s: _Sizes = None,
        axes: Axis = (-2, -1),
        norm: Norm = None,
        out: Out = None,
    ) -> Tensor:
        return self._apply(a, s, axes, norm, out)


fft = _One("fft", torch.fft.fftn)
ifft = _One("ifft", torch.fft.ifftn)
rfft = _One("rfft", torch.fft.rfftn, real="in")
irfft = _One("irfft", torch.fft.irfftn, real="out")
hfft = _One("hfft", torch.fft.hfftn, real="out")
ihfft = _One("ihfft", torch.fft.ihfftn, real="in")
fft2 = _Two("fft2", torch.fft.fftn)
ifft2 = _Two("ifft2", torch.fft.ifftn)
rfft2 = _Two("rfft2", torch.fft.rfftn, real="in")
irfft2 = _Two("irfft2", torch.fft.irfftn, real="out")
fftn = _Many("fftn", torch.fft.fftn)
ifftn = _Many("ifftn", torch.fft.ifftn)
rfftn = _Many("rfftn", torch.fft.rfftn, real="in")
irfftn = _Many("irfftn", torch.fft.irfftn, real="out")


def _frequencies(cycles: Tensor, n: int, d: ArrayLike) -> Tensor:
    spacing = operand(d)
    per_sample = spacing.on(cycles.device, torch.float64).reciprocal() * (1 / n)
    return (cycles.double() * per_sample).to(widened(inexact(spacing.dtype)))


def _count(n: SupportsIndex) -> int:
    if not hasattr(n, "__index__") or operator.index(n) < 0:
        raise ValueError(f"n should be an integer that is not negative, not {n}")
    return operator.index(n)


def fftfreq(n: SupportsIndex, d: ArrayLike = 1.0, device: Device = None) -> Tensor:
    """The frequency of each result of `fft`, for samples that lie `d` apart."""
    count = _count(n)
    bins = arange(count, device=device)
    return _frequencies(torch.where(bins < (count + 1) // 2, bins, bins - count), count, d)


def rfftfreq(n: SupportsIndex, d: ArrayLike = 1.0, device: Device = None) -> Tensor:
    """The frequency of each result of `rfft`, for samples that lie `d` apart."""
    count = _count(n)
    return _frequencies(arange(count // 2 + 1, device=device), count, d)


def _shifted(a: ArrayLike, axes: Axis, direction: int) -> Tensor:
    x = to_tensor(a)
    indices = range(x.ndim) if axes is None else [one_axis(i, x.ndim) for i in integers(axes)]
    return roll(x, [direction * (x.shape[index] // 2) for index in indices], indices)


def fftshift(x: ArrayLike, axes: Axis = None) -> Tensor:
    """Moves frequency zero to the middle."""
    return _shifted(x, axes, 1)


def ifftshift(x: ArrayLike, axes: Axis = None) -> Tensor:
    """Moves frequency zero from the middle back to the front."""
    return _shifted(x, axes, -1)
