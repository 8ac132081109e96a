"""uint16, uint32 and uint64: against CPU where it has a kernel, against NumPy elsewhere."""

import numpy as np
import pytest
import torch
from harness import (
    DEVICE,
    Match,
    assert_matches_cpu,
    assert_refused_like_cpu,
    assert_same_values,
    cases,
    in_place,
    operator,
    to_device,
)
from inputs import (
    LAYOUTS,
    WIDE_UNSIGNED,
    all_pairs,
    laid_out,
    sample,
    small_integers,
    special_values,
)

pytestmark = pytest.mark.loops

SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}

# PyTorch's name and options, and NumPy's function.
UNARY = {
    "neg": ("neg", {}, np.negative),
    "abs": ("abs", {}, np.abs),
    "relu": ("relu", {}, np.copy),
    "clamp": ("clamp", {"min": 2, "max": 40_000}, lambda x: np.clip(x, 2, 40_000)),
    "add_number": ("add", {"other": 40_000}, lambda x: x + 40_000),
    "pow_number": ("pow", {"exponent": 3}, lambda x: x**3),
    "lt_number": ("lt", {"other": 40_000}, lambda x: x < 40_000),
}
BINARY = {
    "add": ("add", {}, np.add),
    "add_alpha": ("add", {"alpha": 3}, lambda x, y: x + 3 * y),
    "sub": ("sub", {}, np.subtract),
    "mul": ("mul", {}, np.multiply),
    "pow": ("pow", {}, np.power),
    "minimum": ("minimum", {}, np.minimum),
    "maximum": ("maximum", {}, np.maximum),
    "clamp": ("clamp", {}, np.maximum),
    "eq": ("eq", {}, np.equal),
    "ne": ("ne", {}, np.not_equal),
    "lt": ("lt", {}, np.less),
    "le": ("le", {}, np.less_equal),
    "gt": ("gt", {}, np.greater),
    "ge": ("ge", {}, np.greater_equal),
}
REDUCTIONS = {"amin": np.min, "amax": np.max, "argmin": np.argmin, "argmax": np.argmax}


def assert_matches_numpy(result, expected):
    assert_same_values(result, torch.from_numpy(np.array(expected)))


def assert_each_form_matches_numpy(name, options, reference, *operands):
    expected = reference(*(operand.numpy() for operand in operands))
    on_device = [to_device(operand) for operand in operands]
    result = operator(name, **options)(*on_device)
    assert_matches_numpy(result, expected)

    out = result.new_empty(0)
    operator(name, **options)(*on_device, out=out)
    assert_matches_numpy(out, expected)

    if hasattr(torch.Tensor, f"{name}_"):
        in_place(name, **options)(*on_device)
        assert_matches_numpy(on_device[0], expected.astype(operands[0].numpy().dtype))


def special_pairs(dtype):
    return all_pairs(special_values(dtype), special_values(dtype))


@cases("dtype", WIDE_UNSIGNED)
@cases("name, options, reference", UNARY)
def test_unary(name, options, reference, dtype):
    assert_each_form_matches_numpy(name, options, reference, special_values(dtype))


@cases("dtype", WIDE_UNSIGNED)
@cases("name, options, reference", BINARY)
def test_binary(name, options, reference, dtype):
    assert_each_form_matches_numpy(name, options, reference, *special_pairs(dtype))


@cases("dtype", WIDE_UNSIGNED)
@cases("mode", ["trunc", "floor"])
def test_integer_division(mode, dtype):
    x, y = all_pairs(special_values(dtype), special_values(dtype)[1:])
    assert_each_form_matches_numpy("div", {"rounding_mode": mode}, np.floor_divide, x, y)


@cases("dtype", WIDE_UNSIGNED)
def test_clamp_to_tensors(dtype):
    x, low = special_pairs(dtype)
    assert_each_form_matches_numpy("clamp", {}, np.clip, x, low, sample(x.shape, dtype))


@cases("dtype", WIDE_UNSIGNED)
def test_where(dtype):
    x, y = special_pairs(dtype)
    assert_each_form_matches_numpy("where", {}, np.where, sample(x.shape, torch.bool), x, y)


@cases("dtype", WIDE_UNSIGNED)
@cases(
    "name", ["isfinite", "isnan", "isinf", "exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid"]
)
def test_unary_that_cpu_has(name, dtype):
    assert_matches_cpu(operator(name), special_values(dtype), match=Match.CLOSE)


@cases("dtype", WIDE_UNSIGNED)
@cases(
    "function",
    {
        "div": torch.div,
        "add_float_number": lambda x, y: x + 0.5,
        "minimum_with_float": lambda x, y: torch.minimum(x, y.double()),
        "sum": lambda x, y: x.sum(),
        "mean": lambda x, y: x.mean(dtype=torch.float64),
    },
)
def test_promotion_that_cpu_has(function, dtype):
    assert_matches_cpu(function, *special_pairs(dtype), match=Match.CLOSE)


@cases("dtype", WIDE_UNSIGNED)
@cases("other", [torch.bool, torch.int32, torch.uint8])
def test_promotion_with_other_integers_is_refused(other, dtype):
    assert_refused_like_cpu(torch.add, sample((3,), dtype), sample((3,), other))


def test_python_number_beyond_int64():
    x, number = special_values(torch.uint64), 2**63 + 1
    assert_matches_numpy(to_device(x) + number, x.numpy() + number)
    assert_matches_numpy(to_device(x) < number, x.numpy() < number)


@cases("dtype", WIDE_UNSIGNED)
def test_cpu_scalar_on_either_side(dtype):
    x, scalar = special_values(dtype), torch.tensor(40_000, dtype=dtype)
    assert_matches_numpy(torch.minimum(to_device(x), scalar), np.minimum(x.numpy(), 40_000))
    assert_matches_numpy(torch.sub(scalar, to_device(x)), 40_000 - x.numpy())


@cases("dim", [None, 0, 1])
@cases("dtype", WIDE_UNSIGNED)
@cases("name", list(REDUCTIONS))
def test_reductions(name, dtype, dim):
    x = torch.stack(special_pairs(dtype))
    assert_matches_numpy(operator(name, dim=dim)(to_device(x)), REDUCTIONS[name](x.numpy(), dim))


@cases("dtype", WIDE_UNSIGNED)
@cases("name", ["min", "max"])
def test_min_and_max(name, dtype):
    x = torch.stack(special_pairs(dtype))
    assert_matches_numpy(operator(name)(to_device(x)), REDUCTIONS[f"a{name}"](x.numpy()))
    values, indices = operator(name)(to_device(x), 0)
    assert_matches_numpy(values, REDUCTIONS[f"a{name}"](x.numpy(), 0))
    assert_matches_numpy(indices, REDUCTIONS[f"arg{name}"](x.numpy(), 0))


@cases("dtype", WIDE_UNSIGNED)
def test_sum_in_the_same_dtype_wraps(dtype):
    x = special_values(dtype)
    assert_matches_numpy(to_device(x).sum(dtype=dtype), x.numpy().sum(dtype=x.numpy().dtype))


@cases("layout", list(LAYOUTS))
@cases("dtype", WIDE_UNSIGNED)
@cases("function", {"add": lambda x: x + x, "amin": lambda x: x.amin(-1, keepdim=True)})
def test_layouts(function, dtype, layout):
    # Small values have the same bits in the signed dtype, for which CPU shows the strides too.
    def unsigned_on_device(x):
        return function(x if x.is_cpu else x.view(dtype)).view(x.dtype)

    x = laid_out(layout, dtype, values=small_integers).view(SIGNED[dtype])
    assert_matches_cpu(unsigned_on_device, x)


@cases("dtype", WIDE_UNSIGNED)
def test_ranges(dtype):
    options = {"dtype": dtype, "device": DEVICE}
    rising = torch.arange(0, 60_001, 500).to(dtype)
    assert_same_values(torch.arange(0, 60_001, 500, **options), rising)
    assert_same_values(torch.linspace(0, 60_000, 121, **options), rising)
    assert_matches_numpy(torch.linspace(60_000, 0, 121, **options), rising.numpy()[::-1])
