"""The six comparisons."""

import itertools
import math

import pytest
import torch
from harness import (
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
    OUTS,
    all_pairs,
    laid_out,
    sample,
    small_integers,
    special_values,
)

pytestmark = pytest.mark.loops

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


@cases("dtype", CPU_DTYPES)
@cases("name", COMPARISONS)
def test_special_values(name, dtype):
    assert_matches_cpu(operator(name), *all_pairs(special_values(dtype), special_values(dtype)))


@cases("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.float32])
@cases("name", COMPARISONS)
def test_in_place(name, dtype):
    x, y = small_integers((70,), dtype), small_integers((70,), dtype, seed=1)
    assert_matches_cpu(in_place(name), x, y)
    assert_matches_cpu(in_place(name), x, 1)


@cases(
    "left, right",
    itertools.permutations([torch.uint8, torch.int8, torch.int64, torch.float16, torch.float32], 2),
)
@cases("name", ["eq", "lt"])
def test_promotion(name, left, right):
    assert_matches_cpu(operator(name), *all_pairs(special_values(left), special_values(right)))


@cases(
    "dtype, number",
    [
        (torch.bool, True),
        (torch.bool, 2),
        (torch.uint8, -1),
        (torch.int8, 300),
        (torch.int32, 2.5),
        (torch.int64, 2**53 + 1),
        (torch.int64, 2.0**53),
        (torch.float16, 1.0001),
        (torch.float16, 1e6),
        (torch.bfloat16, 1001),
        (torch.float32, 1 + 1e-10),
        (torch.float32, math.nan),
        (torch.float32, -0.0),
        (torch.float64, -math.inf),
    ],
)
@cases("name", COMPARISONS)
def test_python_numbers(name, dtype, number):
    assert_matches_cpu(operator(name), special_values(dtype), number)


@cases("dtype", [torch.int32, torch.float16])
@cases("name", COMPARISONS)
def test_cpu_scalar_on_either_side(name, dtype):
    scalar, compare = torch.tensor(1.0001, dtype=torch.float64), operator(name)
    assert_matches_cpu(lambda x: compare(x, scalar), special_values(dtype))
    assert_matches_cpu(lambda x: compare(scalar, x), special_values(dtype))


@cases("layout", list(LAYOUTS))
@cases("name", COMPARISONS)
def test_layouts(name, layout):
    x = laid_out(layout, values=small_integers)
    assert_matches_cpu(operator(name), x, small_integers(x.shape, seed=1))


@cases("other", {"tensor": small_integers((7,), seed=1), "number": 1})
@cases("out", list(OUTS))
@cases("name", COMPARISONS)
def test_out(name, out, other):
    assert_out_matches_cpu(out, operator(name), small_integers((7, 5)).T, other)


@cases("size", BOUNDARY_SIZES)
def test_sizes_where_the_result_is_narrower(size):
    x, y = sample((size,), torch.float64), sample((size,), torch.float64, seed=1)
    assert_matches_cpu(torch.lt, x, y)


@cases("name", COMPARISONS)
def test_shapes_that_do_not_broadcast_are_refused(name):
    assert_refused_like_cpu(operator(name), sample((2, 3)), sample((4,)))
