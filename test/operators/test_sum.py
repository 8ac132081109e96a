"""sum and mean."""

import math

import pytest
import torch
from harness import (
    DEVICE,
    Match,
    assert_matches_cpu,
    assert_out_matches_cpu,
    assert_refused_like_cpu,
    assert_same_values,
    cases,
    operator,
)
from inputs import (
    BOUNDARY_SIZES,
    CPU_DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    ONE_DTYPE_PER_WIDTH,
    OUTS,
    REDUCTION_SHAPES,
    all_pairs,
    laid_out,
    positive,
    sample,
    small_integers,
    special_values,
)

pytestmark = pytest.mark.loops

# For small integers, whose sums are exact whatever the order of addition.
MATCH = {"sum": Match.BITS, "mean": Match.CLOSE}


@cases("dim", [None, 0, 1])
@cases("dtype", CPU_DTYPES)
@cases("name", list(MATCH))
def test_dtypes(name, dtype, dim):
    x, refusable = positive((9, 37), dtype), name == "mean" and dtype not in FLOATS
    assert_matches_cpu(operator(name), x, dim, match=Match.CLOSE, may_refuse=refusable)


@cases("dtype", INTEGERS + FLOATS)
def test_pairs_of_special_values(dtype):
    x = torch.stack(all_pairs(special_values(dtype), special_values(dtype)))
    assert_matches_cpu(torch.sum, x, 0)


@cases("values", [[math.nan], [math.inf], [math.inf, -math.inf], [3e38, 3e38]])
@cases("name", list(MATCH))
def test_special_values_in_a_long_reduction(name, values):
    x = positive((70_001,))
    x[5 : 5 + len(values)] = torch.tensor(values)
    assert_matches_cpu(operator(name), x)


@cases(
    "dtype, result_dtype",
    [
        (torch.bool, torch.bool),
        (torch.bool, torch.float32),
        (torch.int8, torch.int8),
        (torch.int64, torch.uint8),
        (torch.int32, torch.float64),
        (torch.float16, torch.float32),
        (torch.float32, torch.int32),
        (torch.float32, torch.bfloat16),
        (torch.float32, torch.float64),
        (torch.float64, torch.float32),
    ],
)
@cases("name", list(MATCH))
def test_dtype_argument(name, dtype, result_dtype):
    x, refusable = positive((9, 137), dtype), name == "mean" and result_dtype not in FLOATS
    function = operator(name, dtype=result_dtype)
    assert_matches_cpu(function, x, 1, match=Match.CLOSE, may_refuse=refusable)


@cases("keepdim", [False, True])
@cases("layout", list(LAYOUTS))
@cases("dtype", [torch.bfloat16, torch.float32])
@cases("name", list(MATCH))
def test_each_dimension_of_layouts(name, dtype, layout, keepdim):
    x = laid_out(layout, dtype, values=small_integers)
    for dim in range(-1, x.dim()):
        assert_matches_cpu(operator(name), x, dim, keepdim, match=MATCH[name])


@cases("layout", list(LAYOUTS))
@cases("name", list(MATCH))
def test_whole_tensor_layouts(name, layout):
    assert_matches_cpu(operator(name), laid_out(layout, values=small_integers), match=MATCH[name])


@cases("keepdim", [False, True])
@cases("dims", [(0, 1), (2, 3), (0, 2), (3, 0), (1, 2), (0, -1, 1), (0, 1, 2, 3), (), None])
@cases("layout", ["contiguous", "channels_last", "sliced", "expanded", "eight_dims"])
@cases("name", list(MATCH))
def test_several_dimensions(name, layout, dims, keepdim):
    x = laid_out(layout, values=small_integers)
    assert_matches_cpu(operator(name), x, dims, keepdim, match=MATCH[name])


@cases("shape, dim", REDUCTION_SHAPES)
@cases("dtype", [torch.int8, torch.float32])
def test_shapes(dtype, shape, dim):
    assert_matches_cpu(torch.sum, small_integers(shape, dtype), dim)


@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_padding_adds_nothing(dtype, size):
    # A lane beyond the end would hold 0 + 1 if it were counted.
    x = small_integers((size + 2,), dtype)[1:-1]
    assert_matches_cpu(lambda x: (x + 1).sum(dtype=torch.float32), x)


@cases(
    "values", {"random": positive, "tenths": lambda shape, dtype: torch.full(shape, 0.1).to(dtype)}
)
@cases("shape, dim", [((1_000_003,), 0), ((3, 200_003), 1), ((200_003, 3), 0), ((10_007, 70), 0)])
@cases("dtype", [torch.bfloat16, torch.float32])
@cases("name", list(MATCH))
def test_long_reductions_are_accurate(name, dtype, shape, dim, values):
    x = values(shape, dtype)
    expected = operator(name)(x.double(), dim).to(dtype)
    assert_same_values(operator(name)(x.to(DEVICE), dim), expected, Match.CLOSE)


def test_float16_mean_survives_a_sum_that_float16_cannot_hold():
    assert_matches_cpu(torch.mean, torch.full((5000,), 100, dtype=torch.float16))


@cases("dim, keepdim", [(None, False), (1, False), (1, True)])
@cases("out", list(OUTS))
@cases("name", list(MATCH))
def test_out(name, out, dim, keepdim):
    # Dividing by a power of two is exact, in whichever dtype out= makes it happen.
    x = small_integers((8, 4, 2)).transpose(0, 2)
    assert_out_matches_cpu(out, operator(name), x, dim, keepdim)


@cases("dim", [2, -3, (1, -1)])
@cases("name", list(MATCH))
def test_bad_dimension_is_refused(name, dim):
    assert_refused_like_cpu(operator(name), sample((2, 3)), dim)


def test_out_that_contradicts_dtype_is_refused():
    assert_refused_like_cpu(torch.sum, sample((2, 3)), 0, dtype=torch.float64, out=sample((3,)))
