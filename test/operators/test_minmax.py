"""min, max, amin, amax, argmin and argmax as reductions."""

import math

import pytest
import torch
from harness import (
    Match,
    assert_matches_cpu,
    assert_out_matches_cpu,
    assert_refused_like_cpu,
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
    sample,
    small_integers,
    special_values,
)

pytestmark = pytest.mark.loops

NAMES = ["min", "max", "amin", "amax", "argmin", "argmax"]
WITH_INDICES = ["min", "max", "argmin", "argmax"]


@cases("dtype", CPU_DTYPES)
@cases("name", NAMES)
def test_whole_tensor(name, dtype):
    assert_matches_cpu(operator(name), sample((9, 37), dtype), may_refuse=dtype == torch.bool)


@cases("dim", [0, 1])
@cases("dtype", CPU_DTYPES)
@cases("name", NAMES)
def test_ties_take_the_first_index(name, dtype, dim):
    x = small_integers((9, 37), dtype)
    assert_matches_cpu(operator(name), x, dim, may_refuse=dtype == torch.bool)


@cases("dtype", INTEGERS + FLOATS)
@cases("name", NAMES)
def test_pairs_of_special_values(name, dtype):
    x = torch.stack(all_pairs(special_values(dtype), special_values(dtype)))
    # With indices, the sign of a zero is that of the element at the index.
    assert_matches_cpu(
        operator(name), x, 0, match=Match.BITS if name in WITH_INDICES else Match.VALUE
    )


@cases("dtype", [torch.int8, torch.int64, torch.float16, torch.float32])
@cases("name", NAMES)
def test_rows_of_one_value(name, dtype):
    # Some rows hold nothing but the value that a reduction would start from.
    x = special_values(dtype)[:, None].repeat(1, 70)
    assert_matches_cpu(operator(name), x, 1)


@cases("positions", [[0], [63], [64, 65], [1024, 31], [69_999, 40_000], [70_000]])
@cases("value", [math.nan, math.inf, -math.inf])
@cases("name", NAMES)
def test_first_special_value_wins_in_a_long_reduction(name, value, positions):
    x = sample((70_001,))
    x[positions] = value
    assert_matches_cpu(operator(name), x)


@cases("dim", [0, 1])
@cases("dtype", FLOATS)
@cases("name", ["min", "amax", "argmax"])
def test_nan_propagates_along_a_dimension(name, dtype, dim):
    x = sample((70, 70), dtype)
    x[sample((70, 70), seed=1) > 6] = math.nan
    assert_matches_cpu(operator(name), x, dim)


@cases("layout", list(LAYOUTS))
@cases("name", NAMES)
def test_whole_tensor_layouts(name, layout):
    x = laid_out(layout, values=small_integers)
    assert_matches_cpu(operator(name), x, may_refuse=layout == "empty")


@cases("keepdim", [False, True])
@cases("layout", list(LAYOUTS))
@cases("name", NAMES)
def test_each_dimension_of_layouts(name, layout, keepdim):
    x = laid_out(layout, values=small_integers)
    for dim in range(-1, x.dim()):
        assert_matches_cpu(operator(name), x, dim, keepdim, may_refuse=layout == "empty")


@cases("keepdim", [False, True])
@cases("dims", [(0, 1), (2, 3), (0, 2), (3, 0), (1, 2), (0, -1, 1), (0, 1, 2, 3), ()])
@cases("layout", ["contiguous", "channels_last", "sliced", "expanded", "eight_dims"])
@cases("name", ["amin", "amax"])
def test_several_dimensions(name, layout, dims, keepdim):
    assert_matches_cpu(operator(name), laid_out(layout), dims, keepdim)


@cases("name", ["argmin", "argmax"])
def test_flat_index_with_keepdim(name):
    assert_matches_cpu(operator(name), laid_out("transposed"), keepdim=True)


@cases("shape, dim", REDUCTION_SHAPES)
@cases("dtype", [torch.int8, torch.float32])
@cases("name", ["min", "amax"])
def test_shapes(name, dtype, shape, dim):
    assert_matches_cpu(operator(name), sample(shape, dtype), dim)


@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_last_element_counts_and_its_neighbours_do_not(dtype, size):
    base = small_integers((size + 2,), dtype)
    base[0], base[-2], base[-1] = -100, -50, -100
    assert_matches_cpu(torch.min, base[1:-1], 0)


@cases("out", list(OUTS))
@cases("name", NAMES)
def test_whole_tensor_out(name, out):
    assert_out_matches_cpu(out, operator(name), laid_out("transposed"))


@cases("keepdim", [False, True])
@cases("out", list(OUTS))
@cases("name", NAMES)
def test_out_along_a_dimension(name, out, keepdim):
    assert_out_matches_cpu(out, operator(name), laid_out("transposed"), 1, keepdim)


@cases("kept", ["values", "indices"])
@cases("name", ["min", "max"])
def test_only_one_result_is_kept(name, kept):
    assert_matches_cpu(lambda x: getattr(operator(name)(-x, 1), kept), sample((9, 37)))


@cases("shape, dim", [((2, 3), 2), ((2, 3), -3), ((), 1), ((0, 3), 0)])
@cases("name", NAMES)
def test_bad_dimension_is_refused(name, shape, dim):
    assert_refused_like_cpu(operator(name), sample(shape), dim)


@cases("name", ["amin", "amax"])
def test_repeated_dimension_is_refused(name):
    assert_refused_like_cpu(operator(name), sample((2, 3)), (1, -1))
