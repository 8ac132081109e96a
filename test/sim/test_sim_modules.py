"""What loading and launching refuse."""

import numpy as np
import pytest
from sim_cuda import Buffer, Kernel, Status, compile_kernel, fails_with, synchronize, use_device
from sim_instructions import ptx_module
from sim_nvrtc import to_cubin
from sim_process import in_new_process


def setup_module():
    use_device()


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("frobnicate.b32 r, r;", "PTX line 6: frobnicate.b32: unknown instruction"),
        ("add.sideways.u32 r, r, r;", "unsupported modifier .sideways"),
        ("add.rn.f16 r, r, r;", "unsupported type"),
        ("add.u32 r, r;", "too few operands"),
        ("add.u32 r, r, r, r;", "too many operands"),
        ("div.f32 r, r, r;", "needs a rounding modifier"),
        ("mov.u32 r, %clock;", "unknown name '%clock'"),
        ("{ .reg .b32 inner; } mov.u32 r, inner;", "unknown name 'inner'"),
        ("bra nowhere;", "unknown label 'nowhere'"),
        ("call vprintf;", "does not define the function 'vprintf'"),
        ("call probe;", "recursion is unsupported"),
        ("mov.u32 r, 1x;", "'1x' is not a number"),
        ("mov.u32 r, r", "expected ';'"),
        (".shared .b8 big[49153]; mov.u32 r, big;", "49153 bytes of shared memory"),
    ],
)
def test_bad_ptx_is_refused_even_where_it_would_not_run(code, reason, capfd):
    with fails_with(Status.INVALID_PTX):
        Kernel(ptx_module(f".reg .b32 r; ret;\n{code}"))
    assert reason in capfd.readouterr().err


@pytest.mark.parametrize(
    ("image", "status"),
    [
        (ptx_module("", version="9.3"), Status.UNSUPPORTED_PTX_VERSION),
        (ptx_module("", target="sm_100"), Status.INVALID_PTX),
        (ptx_module("")[:-1], Status.INVALID_PTX),
        (b"neither", Status.INVALID_IMAGE),
    ],
)
def test_bad_images(image, status):
    with fails_with(status):
        Kernel(image)


def test_cubins_are_refused():
    with fails_with(Status.NO_BINARY_FOR_GPU):
        Kernel(to_cubin('extern "C" __global__ void probe() {}'))


@in_new_process(EXT_SIM_DRIVER_VERSION="12080")
def test_an_old_driver_refuses_new_ptx():
    use_device()
    Kernel(ptx_module("", version="8.7"))
    with fails_with(Status.UNSUPPORTED_PTX_VERSION):
        Kernel(ptx_module("", version="8.8"))


def test_unknown_kernel_name():
    with fails_with(Status.NOT_FOUND):
        Kernel(ptx_module(""), name="other")


def test_parameter_size_limit():
    Kernel(ptx_module("", ".param .b8 bytes[32764]"))(np.zeros(32764, np.uint8))
    with fails_with(Status.INVALID_PTX):
        Kernel(ptx_module("", ".param .b8 bytes[32765]"))


@pytest.mark.parametrize(
    "configuration",
    [
        {"grid": 0},
        {"grid": 2**31},
        {"grid": (1, 65536, 1)},
        {"grid": (1, 1, 65536)},
        {"block": 0},
        {"block": 1025},
        {"block": (1, 1, 65)},
        {"block": (32, 33, 1)},
        {"shared": 48 * 1024 - 3},
    ],
    ids=str,
)
def test_launch_limits(configuration, capfd):
    kernel = compile_kernel("", "__shared__ volatile int cell; if (i < 0) cell = 0;")
    with fails_with(Status.INVALID_VALUE):
        kernel(**configuration)
    assert "kernel probe" in capfd.readouterr().err
    kernel(block=1024, shared=48 * 1024 - 4)
    synchronize()


def test_launch_bounds():
    kernel = compile_kernel("int* out", "out[t] = t;", attributes="__launch_bounds__(256, 2)")
    out = Buffer(257)
    with fails_with(Status.INVALID_VALUE):
        kernel(out, block=257)
    kernel(out, block=256)
    assert out.read().tolist() == [*range(256), -1]
