"""linspace, logspace, arange, fill_ and the factories built on them."""

import math

import torch
from harness import (
    DEVICE,
    Match,
    assert_matches_cpu,
    assert_out_matches_cpu,
    assert_refused_like_cpu,
    assert_same_values,
    cases,
)
from inputs import (
    ALL_DTYPES,
    BOUNDARY_SIZES,
    FLOATS,
    HALVES,
    INTEGERS,
    LAYOUTS,
    ONE_DTYPE_PER_WIDTH,
    OUTS,
    WRITABLE_LAYOUTS,
    laid_out,
    sample,
    special_values,
)

ENDPOINTS = [(0, 1), (-25, 120), (100, 3), (7, 7), (0.1, 99.7), (-3.9, -0.3)]


@cases("steps", [0, 1, 2, 3, 10, 101])
@cases("start, end", ENDPOINTS)
@cases("dtype", [None, torch.float64, *INTEGERS])
def test_linspace(dtype, start, end, steps):
    options = {"dtype": dtype, "device": DEVICE, "may_refuse": dtype == torch.uint8 and start < 0}
    assert_matches_cpu(torch.linspace, start, end, steps, match=Match.CLOSE, **options)


@cases("steps", [0, 1, 2, 3, 10, 101, 3000])
@cases("start, end", ENDPOINTS)
@cases("dtype", HALVES)
def test_linspace_of_halves_is_as_exact_as_cpu(dtype, start, end, steps):
    # CPU rounds the step and the index to 16 bits, so float64 is the judge.
    exact = torch.linspace(start, end, steps, dtype=torch.float64)
    on_cpu = torch.linspace(start, end, steps, dtype=dtype)
    result = torch.linspace(start, end, steps, dtype=dtype, device=DEVICE).cpu()
    assert (result.dtype, result.shape) == (on_cpu.dtype, on_cpu.shape)
    assert (result - exact).abs().sum() <= (on_cpu - exact).abs().sum()


@cases("steps", [2, 7, 1000, 70_001])
@cases("start, end", [(0.1, 0.7), (147.3, -25.1), (1e-3, 6e4)])
@cases("dtype", FLOATS)
def test_linspace_hits_both_endpoints(dtype, start, end, steps):
    result = torch.linspace(start, end, steps, dtype=dtype, device=DEVICE)
    assert_same_values(result[:: steps - 1], torch.tensor([start, end], dtype=dtype))


@cases("start, end", [(0, 2**40), (-(2**52), 2**52), (2**62, 0)])
def test_linspace_of_large_integers(start, end):
    assert_matches_cpu(torch.linspace, start, end, 17, dtype=torch.int64, device=DEVICE)


@cases("steps", BOUNDARY_SIZES)
def test_linspace_sizes(steps):
    assert_matches_cpu(torch.linspace, -25, 147, steps, device=DEVICE, match=Match.CLOSE)


@cases("steps", [0, 1, 50])
@cases("dtype", [None, torch.int32, torch.float64])
@cases(
    "start, end",
    {
        "both": (torch.tensor(-2.5), torch.tensor(40)),
        "start": (torch.tensor(9, dtype=torch.int8), -3),
        "end": (0.5, torch.tensor(7.25, dtype=torch.float64)),
    },
)
def test_linspace_between_tensors(start, end, dtype, steps):
    options = {"dtype": dtype, "device": DEVICE, "match": Match.CLOSE}
    assert_matches_cpu(torch.linspace, start, end, steps, **options)
    assert_matches_cpu(lambda **kwargs: torch.linspace(start, end, steps, **kwargs), **options)


@cases("out", list(OUTS))
@cases("start", {"number": -8, "tensor": torch.tensor(-8)})
def test_linspace_out(start, out):
    assert_out_matches_cpu(out, torch.linspace, start, 8, 33)


@cases("function", {"linspace": (torch.linspace, 0, 34, 35), "arange": (torch.arange, 0, 35, 1)})
def test_out_with_the_right_count_keeps_its_shape(function):
    assert_matches_cpu(*function, out=sample((5, 7)).T)


@cases(
    "args, dtype",
    {
        "negative_steps": ((0, 1, -1), None),
        "bool": ((0, 1, 3), torch.bool),
        "vector_endpoint": ((torch.zeros(2), 1, 3), None),
        "endpoint_out_of_range": ((0, 300, 3), torch.int8),
    },
)
def test_bad_linspace_is_refused(args, dtype):
    assert_refused_like_cpu(torch.linspace, *args, dtype=dtype, device=DEVICE)


@cases("base", [2, 3, 10])
def test_integer_logspace_hits_whole_powers(base):
    powers = torch.logspace(0, 15, 16, base, dtype=torch.int64, device=DEVICE)
    assert_same_values(powers, base ** torch.arange(16))


@cases("args", [(0,), (1,), (100,), (3, 90, 7), (90, 3, -7), (5, 5), (0.5, 20, 0.25)])
@cases("dtype", [None, torch.uint8, torch.int8, torch.int16, torch.int32, *FLOATS])
def test_arange(dtype, args):
    assert_matches_cpu(torch.arange, *args, dtype=dtype, device=DEVICE)


@cases("args", [(0, 1, 0.1), (-1.3, 50, 0.37), (1, -1, -1e-3)])
@cases("dtype", [torch.float32, torch.float64])
def test_arange_with_a_step_that_rounds(dtype, args):
    assert_matches_cpu(torch.arange, *args, dtype=dtype, device=DEVICE, match=Match.CLOSE)


@cases("args", [(2**53, 2**53 + 70), (-(2**61), 2**61, 2**57 + 1), (0.5, 9.5, 2.0)])
def test_arange_of_int64(args):
    assert_matches_cpu(torch.arange, *args, dtype=torch.int64, device=DEVICE)


@cases("size", BOUNDARY_SIZES)
def test_arange_sizes(size):
    assert_matches_cpu(torch.arange, size, device=DEVICE)


@cases("out", list(OUTS))
def test_arange_out(out):
    assert_out_matches_cpu(out, torch.arange, 3, 40, 2)


@cases("args", [(0, 5, 0), (0, 5, -1), (5, 0, 1), (0, math.inf), (math.nan, 1)])
def test_bad_arange_is_refused(args):
    assert_refused_like_cpu(torch.arange, *args, device=DEVICE)


def test_arange_of_bool_is_refused():
    assert_refused_like_cpu(torch.arange, 2, dtype=torch.bool, device=DEVICE)


@cases(
    "function",
    {
        "slice": lambda ramp: ramp[5::3] * 2,
        "transpose": lambda ramp: ramp.view(8, 9).T + 1,
        "broadcast": lambda ramp: ramp[:, None] - ramp,
        "reduce": lambda ramp: ramp.view(8, 9).sum(0),
    },
)
@cases("factory", {"arange": (torch.arange, 72.0), "linspace": (torch.linspace, 0, 71, 72)})
def test_views_of_a_range_that_is_still_pending(factory, function):
    make, *args = factory
    assert_matches_cpu(lambda device: function(make(*args, device=device)), device=DEVICE)


@cases("dtype", ALL_DTYPES)
def test_fill_with_special_values(dtype):
    for value in special_values(dtype).tolist():
        assert_matches_cpu(torch.Tensor.fill_, sample((70,), dtype), value)


@cases("value", [True, -1, 2.7, 300, 1e10, math.nan])
@cases("dtype", [torch.bool, torch.uint8, torch.int32, torch.float16])
def test_fill_converts_or_refuses_its_value(dtype, value):
    assert_matches_cpu(torch.Tensor.fill_, sample((70,), dtype), value, may_refuse=True)


@cases("dtype", [torch.int16, torch.float32])
def test_fill_with_a_tensor(dtype):
    value = torch.tensor(2.7, dtype=torch.float64)
    assert_matches_cpu(torch.Tensor.fill_, sample((70,), dtype), value)
    assert_matches_cpu(lambda x: x.fill_(value), sample((70,), dtype))


def test_fill_with_an_element_of_the_same_tensor():
    assert_matches_cpu(lambda x: x.fill_(x[40]), sample((3000,)))


def test_fill_refuses_a_vector():
    assert_refused_like_cpu(torch.Tensor.fill_, sample((3,)), sample((3,)))


@cases("layout", list(LAYOUTS))
@cases("function", {"fill": lambda x: x.fill_(7), "zero": torch.Tensor.zero_})
def test_fill_layouts(function, layout):
    assert_matches_cpu(function, laid_out(layout))


@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_fill_sizes(dtype, size):
    assert_matches_cpu(torch.Tensor.fill_, sample((size + 2,), dtype)[1:-1], 7)


@cases("dtype", ALL_DTYPES)
@cases(
    "factory",
    {
        "zeros": (torch.zeros, (3, 5)),
        "ones": (torch.ones, (3, 5)),
        "full": (torch.full, (3, 5), 7),
        "scalar_tensor": (torch.scalar_tensor, 7),
        "tensor": (torch.tensor, [[1, 0], [2, 3]]),
    },
)
def test_constant_factories(factory, dtype):
    assert_matches_cpu(*factory, dtype=dtype, device=DEVICE)


@cases("layout", list(LAYOUTS))
@cases(
    "function",
    {
        "zeros_like": torch.zeros_like,
        "full_like": lambda x: torch.full_like(x, 3, dtype=torch.int16),
        "empty_like": lambda x: torch.empty_like(x).fill_(1),
        "new_ones": lambda x: x.new_ones(x.shape),
    },
)
def test_factories_that_follow_a_tensor(function, layout):
    assert_matches_cpu(function, laid_out(layout))


@cases("layout", WRITABLE_LAYOUTS)
def test_empty_strided(layout):
    x = laid_out(layout)
    assert_matches_cpu(lambda x: x.new_empty_strided(x.shape, x.stride()).copy_(x), x)


def test_empty_in_channels_last():
    def function(device):
        return torch.empty(2, 3, 4, 5, memory_format=torch.channels_last, device=device).zero_()

    assert_matches_cpu(function, device=DEVICE)


def test_negative_size_is_refused():
    assert_refused_like_cpu(torch.empty, (2, -1), device=DEVICE)
