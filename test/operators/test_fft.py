"""Fourier transforms against float64, by the library and by our kernel for short signals."""

import functools
import math

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, to_device
from inputs import LAYOUTS_OF_SHAPE, laid_out, sample
from matrices import exact
from torch import fft

from torch_ext import _C

DTYPES = [torch.float32, torch.float64]
# Each is a function, and whether its input is complex.
ALONG_ONE_AXIS = {
    "fft": (fft.fft, True),
    "ifft": (fft.ifft, True),
    "fft_of_real": (fft.fft, False),
    "rfft": (fft.rfft, False),
    "irfft": (fft.irfft, True),
    "hfft": (fft.hfft, True),
}
ALONG_ALL_AXES = {
    "fftn": (fft.fftn, True),
    "ifftn_of_real": (fft.ifftn, False),
    "rfftn": (fft.rfftn, False),
    "irfftn": (fft.irfftn, True),
}


def assert_transforms(function, x):
    """The error of a good FFT grows as the logarithm of the length."""
    result, on_cpu, expected = function(to_device(x)), function(x), function(exact(x))
    assert (result.shape, result.dtype) == (on_cpu.shape, on_cpu.dtype)
    bound = 2 * (math.log2(x.numel()) + 2) * torch.finfo(x.dtype).eps * expected.abs().max()
    assert (exact(result) - expected).abs().max() <= bound


@pytest.mark.loops
@cases("length", range(1, 18))
@cases("case", ALONG_ONE_AXIS)
@cases("dtype", DTYPES)
def test_many_short_signals(dtype, case, length):
    function, is_complex = case
    x = sample((131, length), dtype.to_complex() if is_complex else dtype)
    torch.ext.synchronize()
    before = _C.library_launch_count()
    assert_transforms(functools.partial(function, n=length), x)
    assert_transforms(functools.partial(function, n=length, dim=0, norm="ortho"), x.T.contiguous())
    if function is fft.irfft or torch.ext.target() == "cuda":
        assert (_C.library_launch_count() > before) == (length in (9, 11, 13, 15, 17))


@cases("shape", [(1,), (2, 97), (3, 400), (4096,), (70, 64)])
@cases("case", ALONG_ONE_AXIS)
@cases("dtype", DTYPES)
def test_lengths(dtype, case, shape):
    function, is_complex = case
    x = sample(shape, dtype.to_complex() if is_complex else dtype)
    assert_transforms(functools.partial(function, n=shape[-1]), x)


@cases("dims", [(3,), (1,), (0, 3), (2, 1), (3, 0, 2), (0, 1, 2, 3)])
@cases("layout", LAYOUTS_OF_SHAPE.keys())
@cases("case", ALONG_ALL_AXES)
def test_layouts(case, layout, dims):
    function, is_complex = case
    x = laid_out(layout, torch.complex128 if is_complex else torch.float64)
    if layout.startswith("expanded"):
        assert_transforms(functools.partial(function, dim=dims), x)
    else:
        assert_matches_cpu(function, x, dim=dims, match=Match.CLOSE)


@cases("case", ALONG_ONE_AXIS | ALONG_ALL_AXES)
def test_an_empty_batch_gives_an_empty_result(case):
    function, is_complex = case
    x = torch.ones(1, 3, 8, dtype=torch.complex64 if is_complex else torch.float32)
    expected = function(x, dim=-1)[:0]
    assert_same_values(function(x[:0].to(DEVICE), dim=-1), expected)


@cases("length", [8, 100])
def test_a_nan_stays_in_its_signal(length):
    x = sample((40, length))
    x[3, 2] = math.nan
    is_nan = fft.rfft(to_device(x)).isnan().cpu()
    assert is_nan[3].all() and is_nan.sum() == is_nan[3].sum()


@cases("window", {"none": None, "hann": torch.hann_window(64, dtype=torch.float64)})
@pytest.mark.filterwarnings("ignore:A window was not provided")
def test_a_spectrogram_and_back(window):
    def there_and_back(x, window):
        spectra = torch.stft(x, 64, 16, window=window, return_complex=True)
        return spectra, torch.istft(spectra, 64, 16, window=window, length=x.shape[-1])

    assert_matches_cpu(there_and_back, sample((2, 1001), torch.float64), window, match=Match.CLOSE)


@cases(
    "function",
    {
        "repeated dimension": lambda z: torch.ops.aten._fft_c2c(z, [0, 0], 0, True),
        "no such dimension": lambda z: torch.ops.aten._fft_c2c(z, [2], 0, True),
        "no dimension": lambda z: torch.ops.aten._fft_r2c(z.real, [], 0, True),
        "normalization": lambda z: torch.ops.aten._fft_c2c(z, [0], 3, True),
        "too long": lambda z: torch.ops.aten._fft_c2r(z, [1], 0, 99),
        "half": lambda z: torch.ops.aten._fft_r2c(z.real.half(), [1], 0, True),
    },
)
def test_the_inner_operators_check_their_arguments(function):
    with pytest.raises((RuntimeError, IndexError)) as caught:
        function(to_device(sample((3, 4), torch.complex64)))
    assert "INTERNAL" not in str(caught.value)
