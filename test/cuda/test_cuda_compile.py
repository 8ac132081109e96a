"""The generated kernels compile for sm_90 without a spill. NVRTC needs no GPU for this."""

import functools
import re

import torch
from harness import DEVICE, cases, wide_indexing
from inputs import FLOATS, INTEGERS, WIDE_UNSIGNED

from torch_ext import _C


def compiled_kernels(function, *shapes, dtype=torch.float32):
    """The PTX and the register count of each kernel that the function launches."""
    arguments = [torch.ones(shape).to(dtype).to(DEVICE) for shape in shapes]
    _C.start_capture()
    result = function(*arguments)
    sources = _C.stop_capture()
    del result
    assert sources
    kernels = []
    for source in dict.fromkeys(sources):
        ptx, log = _C.compile_cuda(source, "sm_90")
        assert "warning" not in log
        assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, source + log
        kernels.append((ptx, int(re.search(r"Used (\d+) registers", log)[1])))
    return kernels


def arithmetic(x, y):
    x = torch.add(x, y, alpha=2) * torch.sub(x, y).abs() + -y
    x = torch.div(x, y, rounding_mode="floor") + torch.div(y, y, rounding_mode="trunc")
    return torch.where((x < y) | (x >= y) & (x != y), x.pow(y), x.clamp(1, 5).maximum(y))


def elementary(x, y):
    x = (x.exp().log().sqrt().sin().cos().tanh().sigmoid() / y).rsqrt()
    return x, x.isfinite(), x.isnan()


def reductions(x):
    return x.sum(0), x.sum(1), x.min(0), x.max(1), x.amax(0), x.amin()


@cases("dtype", INTEGERS + WIDE_UNSIGNED + FLOATS)
def test_arithmetic(dtype):
    compiled_kernels(arithmetic, 9, 9, dtype=dtype)


@cases("dtype", FLOATS)
def test_elementary_functions(dtype):
    compiled_kernels(elementary, 9, 9, dtype=dtype)


@cases("dtype", [torch.bool, torch.int8, torch.int64, torch.uint32, torch.half, torch.double])
def test_reductions(dtype):
    compiled_kernels(reductions, (9, 9), dtype=dtype)


@cases("dtype", [torch.uint8, torch.int64, torch.bfloat16, torch.float64])
def test_casts_and_factories(dtype):
    def convert(x):
        x = x + torch.linspace(0, 8, 9, dtype=dtype, device=DEVICE)
        x = x + torch.arange(9, dtype=dtype, device=DEVICE)
        return [x.to(other) for other in [torch.bool, *INTEGERS, *WIDE_UNSIGNED, *FLOATS]]

    compiled_kernels(convert, 9, dtype=dtype)


@cases("dtype", [torch.uint8, torch.float32, torch.float64])
def test_the_widest_kernels(dtype):
    def add_all(*terms):
        return functools.reduce(torch.add, terms).min(0)

    with wide_indexing():
        compiled_kernels(add_all, *[(9, 9)] * 31, dtype=dtype)


@cases("dtype", [torch.uint8, torch.float16, torch.float32, torch.float64])
def test_a_map_moves_128_bits_at_a_time(dtype):
    [(ptx, _)] = compiled_kernels(torch.neg, 9, dtype=dtype)
    for instruction in ("ld", "st"):
        assert re.search(rf"{instruction}\.global\.(v4\.[buf]32|v2\.[buf]64)", ptx)


@cases(
    "function, most_registers",
    {
        "neg": (torch.neg, 32),
        "tanh": (torch.tanh, 32),
        "sum": (torch.sum, 48),
        "argmax": (torch.argmax, 64),
    },
)
def test_simple_kernels_leave_room_for_many_threads(function, most_registers):
    [(ptx, registers)] = compiled_kernels(function, 9)
    assert registers <= most_registers
    assert re.search(r"ld\.global\.v4\.[buf]32", ptx)
    assert not re.search(r"\b(div|rem)\.[su](32|64)", ptx)
