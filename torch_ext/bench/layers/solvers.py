"""The cases of Fourier transforms and linear algebra."""

from collections.abc import Callable, Iterator

import torch
from torch import fft, linalg

from torch_ext.bench.layers.steps import Builder
from torch_ext.bench.models.work import Step

Operator = Callable[..., torch.Tensor]
MANY = 100_000


def _matrices(*shape: int) -> torch.Tensor:
    """Well conditioned, so that results can be compared. They need pivoting."""
    return torch.randn(shape) / shape[-1] + 3 * torch.eye(*shape[-2:]).roll(1, 0)


def _positive(*shape: int) -> torch.Tensor:
    x = _matrices(*shape)
    return x @ x.mT


def _complex(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.complex64)


def _case(
    operator: Operator, *inputs: tuple[Callable[..., torch.Tensor], *tuple[int, ...]]
) -> Builder:
    def build(device: str) -> Step:
        arguments = [make(*shape).to(device) for make, *shape in inputs]

        def step() -> torch.Tensor:
            result = operator(*arguments)
            return torch.view_as_real(result) if result.is_complex() else result

        return step

    return build


def small_batches() -> Iterator[tuple[str, Builder]]:
    for n in (3, 4, 8):
        square = (_matrices, MANY, n, n)
        yield f"inv_{n}x{n}", _case(linalg.inv, square)
        yield f"solve_{n}x{n}", _case(linalg.solve, square, (torch.randn, MANY, n, 1))
        yield f"det_{n}x{n}", _case(linalg.det, square)
        yield f"cholesky_{n}x{n}", _case(linalg.cholesky, (_positive, MANY, n, n))
        yield f"matmul_{n}x{n}", _case(torch.matmul, square, square)
    for n in (2, 3):
        yield f"eigh_{n}x{n}", _case(lambda a: linalg.eigh(a)[0], (_positive, MANY, n, n))
    for n in (8, 16):
        yield f"fft_{n}", _case(fft.fft, (_complex, MANY, n))
        yield f"rfft_{n}", _case(fft.rfft, (torch.randn, MANY, n))


def _spectrogram(x: torch.Tensor, window: torch.Tensor) -> torch.Tensor:
    return torch.stft(x, 400, 160, window=window, return_complex=True)


def transforms() -> Iterator[tuple[str, Builder]]:
    yield "fft_1024", _case(fft.fft, (_complex, 256, 1024))
    yield "fft_long", _case(fft.ifft, (_complex, 1 << 20))
    yield "fft_of_real", _case(fft.fft, (torch.randn, 256, 1024))
    yield "rfft_1024", _case(fft.rfft, (torch.randn, 256, 1024))
    yield "fft2", _case(fft.fft2, (_complex, 8, 256, 256))
    yield "irfft2", _case(fft.irfft2, (_complex, 8, 256, 129))
    yield "stft", _case(_spectrogram, (torch.randn, 8, 160_000), (torch.hann_window, 400))


def factorizations() -> Iterator[tuple[str, Builder]]:
    of_any: dict[str, Operator] = {
        "inv": linalg.inv,
        "solve": lambda a: linalg.solve(a, a[..., :8]),
        "slogdet": lambda a: linalg.slogdet(a)[1],
        "qr": lambda a: linalg.qr(a)[0],
        "svd": lambda a: linalg.svd(a)[1],
        "lstsq": lambda a: linalg.lstsq(a[..., : a.shape[-1] // 2], a[..., :2])[0],
        "matrix_exp": linalg.matrix_exp,
    }
    of_positive: dict[str, Operator] = {
        "cholesky": linalg.cholesky,
        "eigh": lambda a: linalg.eigh(a)[0],
        "triangular": lambda a: linalg.solve_triangular(a, a, upper=True),
    }
    for suffix, shape in {"64": (64, 64), "512": (512, 512), "256x32": (256, 32, 32)}.items():
        for make, operators in ((_matrices, of_any), (_positive, of_positive)):
            for name, operator in operators.items():
                yield f"{name}_{suffix}", _case(operator, (make, *shape))
