"""where and clamp."""

import itertools
import math

import pytest
import torch
from harness import (
    Match,
    assert_matches_cpu,
    assert_out_matches_cpu,
    assert_refused_like_cpu,
    cases,
    in_place,
    operator,
)
from inputs import (
    BOUNDARY_SIZES,
    CPU_DTYPES,
    LAYOUTS,
    LAYOUTS_OF_SHAPE,
    OUTS,
    WRITABLE_LAYOUTS,
    all_pairs,
    laid_out,
    sample,
    special_values,
)

pytestmark = pytest.mark.loops

FORMS = {"functional": operator, "in_place": in_place}
BOUNDS = {"both": ["min", "max"], "min": ["min"], "max": ["max"]}


@cases("dtype", CPU_DTYPES)
def test_where(dtype):
    x, y = all_pairs(special_values(dtype), special_values(dtype))
    assert_matches_cpu(torch.where, sample(x.shape, torch.bool), x, y)


@cases(
    "left, right",
    itertools.permutations([torch.bool, torch.int8, torch.int64, torch.float16, torch.float64], 2),
)
def test_where_promotes(left, right):
    x, y = all_pairs(special_values(left), special_values(right))
    assert_matches_cpu(torch.where, sample(x.shape, torch.bool), x, y)


@cases("number", [True, 3, 0.1, -math.inf])
@cases("dtype", [torch.bool, torch.int16, torch.float16, torch.float32])
def test_where_with_python_numbers(dtype, number):
    condition, x = sample((70,), torch.bool), sample((70,), dtype, seed=1)
    assert_matches_cpu(torch.where, condition, x, number)
    assert_matches_cpu(torch.where, condition, number, x)


@cases("left, right", [(1, 0), (1.5, 2), (True, False)])
def test_where_with_two_python_numbers(left, right):
    assert_matches_cpu(torch.where, sample((70,), torch.bool), left, right)


@cases(
    "function",
    {
        "condition": lambda mask, x: torch.where(torch.tensor(False), x, -x),
        "input": lambda mask, x: torch.where(mask, torch.tensor(0.1, dtype=torch.float64), x),
        "other": lambda mask, x: torch.where(mask, x, torch.tensor(7)),
        "both": lambda mask, x: torch.where(mask, torch.tensor(1), torch.tensor(2.5)),
    },
)
def test_where_with_cpu_scalars(function):
    assert_matches_cpu(function, sample((70,), torch.bool), sample((70,)))


@cases("layout", list(LAYOUTS))
def test_where_layouts(layout):
    operands = laid_out(layout, torch.bool), laid_out(layout, seed=1), laid_out(layout, seed=2)
    assert_matches_cpu(torch.where, *operands)


@cases("first, second", itertools.permutations(LAYOUTS_OF_SHAPE, 2))
def test_where_mixed_layouts(first, second):
    assert_matches_cpu(torch.where, laid_out(first, torch.bool), laid_out(second), sample((5, 1)))


@cases("out", list(OUTS))
def test_where_out(out):
    operands = sample((7, 5), torch.bool).T, sample((5, 1)), sample((7,), seed=1)
    assert_out_matches_cpu(out, torch.where, *operands)


@cases("size", BOUNDARY_SIZES)
def test_where_sizes(size):
    operands = sample((size,), torch.bool), sample((size,)), sample((size,), seed=1)
    assert_matches_cpu(torch.where, *operands)


def test_where_refuses_a_float_condition():
    assert_refused_like_cpu(lambda x: torch.where(x, x, x), sample((3,)))


def test_where_refuses_shapes_that_do_not_broadcast():
    assert_refused_like_cpu(torch.where, sample((3,), torch.bool), sample((4,)), sample((3,)))


@cases("dtype", CPU_DTYPES)
@cases("form", FORMS)
@cases("bounds", BOUNDS)
def test_clamp_to_numbers(bounds, form, dtype):
    x = torch.cat([special_values(dtype), sample((70,), dtype)])
    limits = {bound: {"min": 1, "max": 3}[bound] for bound in bounds}
    clamp = form("clamp", **limits)
    assert_matches_cpu(clamp, x, match=Match.VALUE, may_refuse=dtype == torch.bool)


@cases("dtype", CPU_DTYPES)
@cases("form", FORMS)
@cases("bounds", BOUNDS)
def test_clamp_to_tensors(bounds, form, dtype):
    values = special_values(dtype)
    x, low, high = torch.cartesian_prod(values, values, values).T.contiguous()
    limits = {bound: {"min": low, "max": high}[bound] for bound in bounds}
    clamp = form("clamp")
    assert_matches_cpu(clamp, x, **limits, match=Match.VALUE, may_refuse=dtype == torch.bool)


@cases(
    "low, high",
    [
        (3, 1),
        (0.1, 2.7),
        (-1, 2.5),
        (math.nan, 1),
        (0, math.nan),
        (-math.inf, math.inf),
        (-300, 300),
        (None, 2**53 + 1),
        (None, None),
    ],
)
@cases("dtype", [torch.uint8, torch.int64, torch.float16, torch.float32])
def test_clamp_to_unusual_numbers(dtype, low, high):
    x = special_values(dtype)
    assert_matches_cpu(torch.clamp, x, low, high, match=Match.VALUE, may_refuse=True)


@cases("side", ["min", "max"])
@cases("dtype", [torch.uint8, torch.int64, torch.float16, torch.float32])
def test_clamp_to_nan_on_one_side(dtype, side):
    def clamp(x):
        # CPU's clamp ignores a lone NaN in PyTorch 2.11; its clamp_min and clamp_max never do.
        if x.is_cpu:
            return getattr(torch, f"clamp_{side}")(x, math.nan)
        return torch.clamp(x, **{side: math.nan})

    assert_matches_cpu(clamp, special_values(dtype))


@cases("bound", {"number": 1, "tensor": sample((7,), seed=1)})
@cases("form", FORMS)
@cases("name", ["clamp_min", "clamp_max", "clip"])
def test_other_names_of_clamp(name, form, bound):
    assert_matches_cpu(form(name), sample((5, 7)), bound)


@cases("dtypes", itertools.permutations([torch.int16, torch.float16, torch.float64]))
@cases("form", FORMS)
def test_clamp_promotes(form, dtypes):
    x, low, high = (sample((70,), dtype, seed) for seed, dtype in enumerate(dtypes))
    assert_matches_cpu(form("clamp"), x, low, high, may_refuse=form is in_place)


def test_clamp_to_cpu_scalars():
    low, high = torch.tensor(-1), torch.tensor(2.1, dtype=torch.float64)
    assert_matches_cpu(lambda x: torch.clamp(x, low, high), sample((70,)))


@cases("layout", list(LAYOUTS))
def test_clamp_layouts(layout):
    x = laid_out(layout)
    assert_matches_cpu(torch.clamp, x, -1, 2)
    assert_matches_cpu(torch.clamp, x, sample(x.shape, seed=1), sample(x.shape[-1:], seed=2))


@cases("layout", WRITABLE_LAYOUTS)
def test_clamp_in_place_layouts(layout):
    assert_matches_cpu(in_place("clamp"), laid_out(layout), -1, 2)


@cases("bounds", {"numbers": (-1, 2), "tensors": (sample((7,), seed=1), sample((5, 1), seed=2))})
@cases("out", list(OUTS))
def test_clamp_out(out, bounds):
    assert_out_matches_cpu(out, torch.clamp, sample((7, 5)).T, *bounds)
