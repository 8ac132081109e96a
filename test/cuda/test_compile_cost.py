"""What keeps the wait for NVRTC short: little code, few kernels, and many compiled at once."""

import re

import pytest
import torch
from forked import result_of
from harness import DEVICE, Match, assert_same_values, cases, fusion
from processes import ON_SIMULATOR

from torch_ext import _C

pytestmark = pytest.mark.skipif(torch.ext.target() != "cuda", reason="needs the CUDA target")


def sines(x):
    return sum((k * x).sin() / k for k in range(1, 100))


def lgammas(x):
    return sum(x.double().pow(k + 0.5).lgamma() for k in range(1, 40))


def runge_kutta(slope, state, steps, h=0.01):
    def moved(by, rates):
        return [y + by * rate for y, rate in zip(state, rates, strict=True)]

    for _ in range(steps):
        k1 = slope(*state)
        k2 = slope(*moved(h / 2, k1))
        k3 = slope(*moved(h / 2, k2))
        k4 = slope(*moved(h, k3))
        rates = zip(k1, k2, k3, k4, strict=True)
        state = moved(h / 6, [a + 2 * b + 2 * c + d for a, b, c, d in rates])
    return state[0]


def pendulum(x):
    return runge_kutta(lambda y: [y.sin() - 0.1 * y], [x], 400)


def lorenz(x):
    def slope(x, y, z):
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    return runge_kutta(slope, [x, x + 1, x + 2], 150, h=0.001)


def sources_of(function, x):
    _C.start_capture()
    result = function(x)
    return set(_C.stop_capture()), result


@cases(
    "loop, kernels",
    {
        "sines": (sines, 3),
        "lgammas": (lgammas, 1),
        "pendulum": (pendulum, 4),
        # A step has more live arrays than a kernel takes, so it is three launches.
        "lorenz": (lorenz, 12),
    },
)
def test_a_long_loop_needs_few_kernels_and_little_code(loop, kernels):
    x = torch.linspace(0.5, 1.5, 40)
    sources, result = sources_of(loop, x.to(DEVICE))
    assert len(sources) <= kernels
    ptx, _ = _C.compile_cuda(max(sources, key=len), "compute_90")
    assert ptx.count(";") < 5000
    torch.testing.assert_close(result.cpu(), loop(x), rtol=1e-4, atol=1e-4)
    with fusion(False):
        assert_same_values(result, loop(x.to(DEVICE)))


def test_a_kernel_holds_only_some_of_the_longest_functions():
    def many(x):
        return torch.special.zeta(x + 1, x) + torch.igamma(x, x * 2) + x.lgamma() + x.erfc()

    x = torch.linspace(0.5, 1.5, 40, dtype=torch.float64)
    sources, result = sources_of(many, x.to(DEVICE))
    assert max(len(set(re.findall(r"\b(Zeta|GammaTail|Lgamma)\b", each))) for each in sources) < 3
    assert_same_values(result, many(x), Match.CLOSE)


@pytest.mark.skipif(not ON_SIMULATOR, reason="needs the simulator")
def test_a_cold_model_is_compiled_at_once_and_a_warm_one_starts_early(tmp_path):
    code = """
        def model(x):
            for activation in (torch.relu, torch.abs, torch.neg, torch.floor):
                x = activation(x @ x)
            return x

        x = torch.ones(1024, 1024).ext()
        result = []
        for _ in ("cold", "warm"):
            launches = torch_ext._C.launch_count()
            y = model(x)
            result.append(torch_ext._C.launch_count() - launches)
            try:
                torch.ext.synchronize()
            except RuntimeError:
                result.append(torch_ext._C.compilation_count())
                torch.ext.synchronize()
    """
    variables = {"EXT_SIM_DRY": 1, "EXT_SIM_FAIL": "cuLaunchKernel:1:701"}
    early, at_first_launch, warm = result_of(code, TORCH_EXT_CACHE_DIR=tmp_path, **variables)
    assert (early, at_first_launch) == (0, 4)
    assert warm > 0
