"""Arithmetic, minimum and maximum of two operands."""

import itertools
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
    in_place,
    operator,
)
from inputs import (
    BOUNDARY_SIZES,
    CPU_DTYPES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    LAYOUTS_OF_SHAPE,
    ONE_DTYPE_PER_WIDTH,
    OUTS,
    WRITABLE_LAYOUTS,
    all_pairs,
    laid_out,
    positive,
    sample,
    small_integers,
    special_values,
)

ARITHMETIC = dict.fromkeys(["add", "sub", "mul", "div"], Match.BITS) | {"pow": Match.CLOSE}
EXTREMES = dict.fromkeys(["minimum", "maximum", "min", "max"], Match.VALUE)
MATCH = ARITHMETIC | EXTREMES
ROUNDING_MODES = ["trunc", "floor"]
NUMBERS = [True, 3, -2, 0.1]
WITH_NUMBER = {
    "x+n": lambda x, n: x + n,
    "x-n": lambda x, n: x - n,
    "n-x": lambda x, n: n - x,
    "x*n": lambda x, n: x * n,
    "x/n": lambda x, n: x / n,
    "add(n,x)": lambda x, n: torch.add(n, x),
    "div(n,x)": lambda x, n: torch.div(n, x),
}


@cases("dtype", CPU_DTYPES)
@cases("name", list(MATCH))
def test_values(name, dtype):
    x, y = sample((300,), dtype), sample((300,), dtype, seed=1)
    assert_matches_cpu(operator(name), x, y, match=MATCH[name], may_refuse=dtype == torch.bool)


@cases("dtype", INTEGERS + FLOATS)
@cases("name", [*ARITHMETIC, "minimum", "maximum"])
def test_special_values(name, dtype):
    x, y = all_pairs(special_values(dtype), special_values(dtype))
    assert_matches_cpu(operator(name), x, y, match=MATCH[name])


@cases("dtype", CPU_DTYPES)
@cases("name", list(ARITHMETIC))
def test_in_place(name, dtype):
    x, y = sample((70,), dtype), positive((70,), dtype)
    assert_matches_cpu(in_place(name), x, y, match=MATCH[name], may_refuse=dtype not in FLOATS)


@cases("left, right", itertools.permutations([torch.int16, torch.float16, torch.float64], 2))
@cases("name", ["add", "mul", "div"])
def test_in_place_with_another_dtype(name, left, right):
    x, y = sample((70,), left), positive((70,), right)
    assert_matches_cpu(in_place(name), x, y, may_refuse=left not in FLOATS)


@cases("left, right", itertools.combinations(CPU_DTYPES, 2))
@cases("name", ["add", "div", "minimum"])
def test_promotion(name, left, right):
    x, y = all_pairs(special_values(left), special_values(right))
    assert_matches_cpu(operator(name), x, y, match=MATCH[name])


@cases("left, right", itertools.permutations([torch.uint8, torch.int64, torch.bfloat16], 2))
@cases("name", ["sub", "mul", "pow", "maximum"])
def test_promotion_in_either_order(name, left, right):
    x, y = positive((70,), left), positive((70,), right, seed=1)
    assert_matches_cpu(operator(name), x, y, match=MATCH[name])


@cases("dtype", [torch.bool, torch.uint8, torch.int32, *FLOATS])
@cases("number", NUMBERS)
@cases("function", WITH_NUMBER)
def test_python_numbers(function, number, dtype):
    has_bool = dtype == torch.bool or number is True
    assert_matches_cpu(function, sample((70,), dtype), number, may_refuse=has_bool)


@cases(
    "dtype, number",
    [
        (torch.int8, 300),
        (torch.int32, 2**40 + 1),
        (torch.int64, 2**53 + 1),
        (torch.int64, -(2**63)),
        (torch.float16, 1e5),
        (torch.float16, 1e-9),
        (torch.float32, 1e300),
        (torch.float32, -0.0),
        (torch.float32, math.nan),
        (torch.float64, math.inf),
    ],
)
@cases("name", ["add", "mul", "div"])
def test_python_numbers_at_the_limits(name, dtype, number):
    assert_matches_cpu(operator(name), special_values(dtype), number)


@cases("name", list(ARITHMETIC))
@cases("dtype", [torch.int32, torch.float32])
def test_in_place_with_a_python_number(name, dtype):
    x = sample((70,), dtype)
    assert_matches_cpu(in_place(name), x, 3, match=MATCH[name], may_refuse=dtype not in FLOATS)


@cases("scalar_first", [False, True])
@cases("scalar_on", ["cpu", "device"])
@cases(
    "dtype, scalar_dtype",
    [
        (torch.uint8, torch.int64),
        (torch.int32, torch.float64),
        (torch.float16, torch.float32),
        (torch.float32, torch.float64),
        (torch.float64, torch.int8),
    ],
)
@cases("name", ["sub", "mul", "div", "pow", "minimum", "max"])
def test_zero_dim_operand(name, dtype, scalar_dtype, scalar_on, scalar_first):
    cpu_scalar = torch.tensor(2.3, dtype=torch.float64).to(scalar_dtype)

    def function(x, device_scalar):
        scalar = cpu_scalar if scalar_on == "cpu" else device_scalar
        return operator(name)(scalar, x) if scalar_first else operator(name)(x, scalar)

    assert_matches_cpu(function, positive((70,), dtype), cpu_scalar, match=MATCH[name])


@cases("name", list(MATCH))
def test_cpu_scalar_with_a_zero_dim_device_tensor(name):
    scalar, x = torch.tensor(2.5, dtype=torch.float64), torch.tensor(3, dtype=torch.int32)
    assert_matches_cpu(lambda x: operator(name)(scalar, x), x, match=MATCH[name])


def test_cpu_scalar_is_read_at_the_call():
    def function(x):
        scalar = torch.tensor(2.0)
        result = x * scalar
        scalar.fill_(5.0)
        return result

    assert_matches_cpu(function, sample((70,)))


@cases("alpha", [0, 3, -2, 0.5, True])
@cases("dtype", CPU_DTYPES)
@cases("name", ["add", "sub"])
def test_alpha(name, dtype, alpha):
    # These products are exact, so it is of no account whether CPU contracts them into an FMA.
    x, y = small_integers((70,), dtype), small_integers((70,), dtype, seed=1)
    assert_matches_cpu(operator(name, alpha=alpha), x, y, may_refuse=True)


@cases("dtype", [torch.float32, torch.float64])
@cases("form", {"functional": operator, "in_place": in_place})
@cases("name", ["add", "sub"])
def test_alpha_that_rounds(name, form, dtype):
    x, y = sample((70,), dtype), sample((70,), dtype, seed=1)
    assert_matches_cpu(form(name, alpha=0.3), x, y, match=Match.CLOSE)
    assert_matches_cpu(form(name, alpha=0.3), x, 1.7, match=Match.CLOSE)


@cases("dtype", CPU_DTYPES)
@cases("form", {"functional": operator, "in_place": in_place})
@cases("mode", ROUNDING_MODES)
def test_rounding_mode(mode, form, dtype):
    x, y = sample((300,), dtype), positive((300,), dtype)
    if dtype.is_signed:
        y[::2] *= -1
    assert_matches_cpu(form("div", rounding_mode=mode), x, y, may_refuse=dtype == torch.bool)


@cases("dtype", [*INTEGERS, torch.float32, torch.float64])
@cases("mode", ROUNDING_MODES)
def test_rounding_mode_with_special_values(mode, dtype):
    x, y = all_pairs(special_values(dtype), special_values(dtype))
    if dtype in INTEGERS:
        # CPU raises at the first, and the second stops the process with SIGFPE.
        defined = (y != 0) & ~((x == torch.iinfo(dtype).min) & (y == -1))
        x, y = x[defined], y[defined]
    assert_matches_cpu(operator("div", rounding_mode=mode), x, y)


@cases("number", [3, -2, 0.3])
@cases("dtype", [torch.int32, torch.float16, torch.float32])
@cases("mode", ROUNDING_MODES)
def test_rounding_mode_with_a_python_number(mode, dtype, number):
    assert_matches_cpu(operator("div", rounding_mode=mode), sample((300,), dtype), number)


@cases("out", list(OUTS))
@cases("mode", ROUNDING_MODES)
def test_rounding_mode_with_out(mode, out):
    x, y = sample((5, 7), torch.int64), positive((7,), torch.int64)
    assert_out_matches_cpu(out, operator("div", rounding_mode=mode), x, y)


@cases("dtype", [torch.int8, torch.int32, torch.int64])
@cases("mode", ROUNDING_MODES)
def test_least_integer_divided_by_minus_one_wraps(mode, dtype):
    x = torch.full((70,), torch.iinfo(dtype).min, dtype=dtype)
    minus_one = torch.full_like(x, -1, device=DEVICE)
    assert_same_values(torch.div(x.to(DEVICE), minus_one, rounding_mode=mode), x)


@cases("dtype", [*INTEGERS, torch.uint32])
@cases("mode", ROUNDING_MODES)
def test_integer_division_by_zero_raises_by_the_next_read(mode, dtype):
    x, y = sample((70,), dtype).to(DEVICE), positive((70,), dtype)
    y[69] = 0
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        torch.div(x, y.to(DEVICE), rounding_mode=mode).cpu()


def test_division_by_zero_raises_though_its_result_died_and_spares_other_results():
    x = sample((70,), torch.int32)
    on_device = x.to(DEVICE)
    pending = on_device + 1
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        torch.div(on_device, on_device * 0, rounding_mode="floor")
        pending.cpu()
    assert_same_values(pending, x + 1)


@cases("exponent", [0, 1, 2, 3, 7, -1, -2, 0.5, -0.5, 1.7, 2.0, True])
@cases("dtype", [torch.bool, torch.int8, torch.int64, *FLOATS])
def test_pow_of_a_python_number(dtype, exponent):
    x = torch.cat([special_values(dtype), sample((70,), dtype)])
    assert_matches_cpu(torch.pow, x, exponent, match=Match.CLOSE, may_refuse=dtype not in FLOATS)


@cases("base", [0, 1, 2, -3, 0.5])
@cases("dtype", [torch.uint8, torch.int32, torch.float16, torch.float32])
def test_python_number_to_a_power(dtype, base):
    x = torch.cat([small_integers((30,), dtype), positive((40,), dtype)])
    assert_matches_cpu(torch.pow, base, x, match=Match.CLOSE)


@cases("out", list(OUTS))
@cases("number_first", [False, True])
def test_pow_with_a_python_number_and_out(number_first, out):
    x = small_integers((5, 7)).T
    assert_out_matches_cpu(out, torch.pow, *((2, x) if number_first else (x, 2)))


@cases("layout", list(LAYOUTS))
@cases("name", list(MATCH))
def test_layouts(name, layout):
    x, y = laid_out(layout, values=positive), laid_out(layout, seed=1)
    assert_matches_cpu(operator(name), x, y, match=MATCH[name])


@cases("left, right", itertools.permutations([*LAYOUTS_OF_SHAPE, "zero_dim_offset"], 2))
@cases("right_dtype", [torch.float32, torch.int16])
def test_mixed_layouts(left, right, right_dtype):
    assert_matches_cpu(torch.sub, laid_out(left), laid_out(right, right_dtype, seed=1))


@cases("layout", WRITABLE_LAYOUTS)
@cases("name", ["add", "div"])
def test_in_place_layouts(name, layout):
    x = laid_out(layout)
    assert_matches_cpu(in_place(name), x, positive(x.shape))


@cases(
    "left, right",
    [
        ((5, 1), (7,)),
        ((1,), (70,)),
        ((3, 1, 5), (4, 1)),
        ((33, 65), (65,)),
        ((33, 65), (33, 1)),
        ((700, 3), (3,)),
        ((3, 1100), (3, 1)),
        ((0,), (3, 1)),
        ((2, 1, 2, 1, 2, 1, 2, 1), (3, 1, 3, 1, 3, 1, 3)),
    ],
)
@cases("name", ["sub", "minimum"])
def test_broadcasting(name, left, right):
    assert_matches_cpu(operator(name), sample(left), sample(right, seed=1), match=MATCH[name])


@cases("out", list(OUTS))
@cases("name", list(MATCH))
def test_out(name, out):
    # Whole results: a rounded float32 would be held to the tolerance of a float64 out=.
    x, y = small_integers((7, 5)).T, torch.tensor([1.0, 2.0, 4.0, 2.0, 1.0, 2.0, 4.0])
    assert_out_matches_cpu(out, operator(name), x, y, match=MATCH[name])


@cases("name", ["sub", "div", "minimum"])
def test_out_is_an_operand(name):
    x, y = sample((70,)), positive((70,))
    assert_matches_cpu(lambda x, y: operator(name)(x, y, out=y), x, y, match=MATCH[name])
    assert_matches_cpu(lambda x: operator(name)(x, x, out=x), x, match=MATCH[name])


@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_sizes_with_unequal_alignment(dtype, size):
    assert_matches_cpu(torch.add, sample((size,), dtype), sample((size + 3,), dtype, seed=1)[3:])


@cases("name", list(MATCH))
def test_shapes_that_do_not_broadcast_are_refused(name):
    assert_refused_like_cpu(operator(name), sample((2, 3)), sample((4,)))


@cases(
    "function",
    {
        "growing_in_place": lambda x: x[0].add_(x),
        "partial_overlap": lambda x: x[1:].add_(x[:-1]),
        "expanded_out": lambda x: torch.add(x, x, out=x.new_zeros(1).expand(3, 4)),
        "unknown_rounding_mode": lambda x: torch.div(x, x, rounding_mode="round"),
        "negative_integer_power": lambda x: x.int() ** -1,
        "alpha_out_of_range": lambda x: x.char().add(x.char(), alpha=300),
    },
)
def test_bad_calls_are_refused(function):
    assert_refused_like_cpu(function, sample((3, 4)))


@cases("name", list(MATCH))
def test_cpu_tensor_with_dimensions_is_refused(name):
    with pytest.raises(RuntimeError, match="same device"):
        operator(name)(sample((3,)).to(DEVICE), sample((3,)))
