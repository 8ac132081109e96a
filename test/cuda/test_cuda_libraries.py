"""How the CUDA target meets cuFFT and cuSOLVER."""

import pytest
import torch
from forked import result_of
from harness import DEVICE, Match, assert_matches_cpu, cases, to_device
from inputs import sample
from matrices import assert_near, exact, well_conditioned
from processes import ON_SIMULATOR

pytestmark = pytest.mark.skipif(not ON_SIMULATOR, reason="start pytest with test/sim/run")


@cases(
    "variable, call, package",
    [
        ("TORCH_EXT_CUFFT", "torch.fft.rfft", "nvidia-cufft>=12,<13"),
        ("TORCH_EXT_CUSOLVER", "torch.linalg.cholesky", "nvidia-cusolver>=12,<13"),
    ],
)
def test_a_missing_library_names_its_package_and_other_work_goes_on(variable, call, package):
    code = f"""
        x = torch.eye(2).ext()
        try:
            {call}(x).cpu()
        except RuntimeError as error:
            message = str(error)
        result = message, (-x).tolist(), {call}(x.expand(20, 2, 2)).abs().sum().item() > 0
    """
    message, values, small_batches_work = result_of(code, **{variable: "/nowhere"})
    assert f'pip install "{package}"' in message and "[cuda-math]" in message
    assert values == [[-1, 0], [0, -1]] and small_batches_work


@cases("function", [torch.linalg.cholesky, torch.linalg.eigvalsh, torch.linalg.svdvals])
def test_a_batch_past_the_librarys_limit(function):
    a = (1 + torch.arange(33_000.0)).view(-1, 1, 1).to(torch.complex128)
    assert_matches_cpu(function, a, match=Match.CLOSE)


def test_each_stream_has_its_own_order():
    a, x = well_conditioned((12, 12)), sample((3, 50))
    results = []
    for stream in (torch.ext.Stream(), torch.ext.current_stream()):
        with torch.ext.stream(stream):
            inverse = torch.linalg.inv_ex(to_device(a) * 2).inverse * 2
            results.append((inverse, torch.fft.irfft(torch.fft.rfft(to_device(x) + 1)) - 1))
    torch.ext.synchronize()
    for inverse, signal in results:
        assert_near(inverse, torch.linalg.inv(exact(a)), a.dtype)
        assert_near(signal, x, x.dtype)


def test_a_real_signal_need_not_be_aligned_as_complex():
    x = sample((101,), torch.float64)
    assert_matches_cpu(lambda x: torch.fft.rfft(x[1:]), x, match=Match.CLOSE)


def test_more_transforms_than_there_is_room_for_plans():
    x = torch.ones(300, dtype=torch.complex64).to(DEVICE)
    for length in [*range(1, 300), 1]:
        assert torch.fft.fft(x[:length])[0].item() == length


def test_a_work_area_that_does_not_fit_leaves_the_input_and_the_device_usable():
    code = """
        x = torch.ones(1 << 20, dtype=torch.complex64).ext()
        try:
            torch.fft.fft(x)[0].item()
        except torch.OutOfMemoryError:
            result = x.real.sum().item(), torch.fft.fft(x[:100])[0].item()
    """
    assert result_of(code, EXT_SIM_MEMORY=22 << 20) == (1 << 20, 100)
