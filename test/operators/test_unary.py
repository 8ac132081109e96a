"""Elementwise operators of one tensor."""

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
    FLOATS,
    LAYOUTS,
    ONE_DTYPE_PER_WIDTH,
    OUTS,
    OUTS_OF_OTHER_DTYPE,
    WRITABLE_LAYOUTS,
    laid_out,
    sample,
    special_values,
)

pytestmark = pytest.mark.loops

EXACT = ["neg", "negative", "abs", "relu"]
ROUNDED = ["exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid"]
PREDICATES = ["isfinite", "isnan", "isinf"]
MATCH = dict.fromkeys(EXACT + PREDICATES, Match.BITS) | dict.fromkeys(ROUNDED, Match.CLOSE)
WITH_OUT = [name for name in MATCH if name != "isfinite"]


def ordinary_and_special(dtype):
    return torch.cat([special_values(dtype), sample((300,), dtype), special_values(dtype)])


@cases("dtype", CPU_DTYPES)
@cases("name", list(MATCH))
def test_values(name, dtype):
    x = ordinary_and_special(dtype)
    assert_matches_cpu(operator(name), x, match=MATCH[name], may_refuse=dtype == torch.bool)


@cases("dtype", CPU_DTYPES)
@cases("name", EXACT + ROUNDED)
def test_in_place(name, dtype):
    x = ordinary_and_special(dtype)
    assert_matches_cpu(in_place(name), x, match=MATCH[name], may_refuse=dtype not in FLOATS)


@cases("dtype", [torch.float16, torch.bfloat16])
@cases("name", list(MATCH))
def test_every_16_bit_float(name, dtype):
    x = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
    assert_matches_cpu(operator(name), x, match=MATCH[name])


@cases("dtype", [torch.float32, torch.float64])
@cases("name", ROUNDED)
def test_every_magnitude(name, dtype):
    magnitudes = torch.logspace(-37, 37, 2000, dtype=dtype)
    assert_matches_cpu(operator(name), torch.cat([magnitudes, -magnitudes]), match=Match.CLOSE)


@cases("dtype", [torch.float32, torch.float64])
@cases("name", ["sqrt", "sin", "tanh"])
def test_results_near_zero_keep_their_precision(name, dtype):
    # Dividing by the leading term keeps the absolute tolerance from hiding the error.
    def relative(x):
        return operator(name)(x) / (x**0.5 if name == "sqrt" else x)

    assert_matches_cpu(relative, torch.logspace(-30, 0, 500, dtype=dtype), match=Match.CLOSE)


@cases("dtype", FLOATS)
@cases("name", ["sqrt", "sin", "tanh"])
def test_zero_keeps_its_sign(name, dtype):
    assert_matches_cpu(operator(name), torch.tensor([0.0, -0.0], dtype=dtype))


@cases("layout", list(LAYOUTS))
@cases("name", list(MATCH))
def test_layouts(name, layout):
    assert_matches_cpu(operator(name), laid_out(layout), match=MATCH[name])


@cases("layout", list(LAYOUTS))
@cases("dtype", [torch.int8, torch.int64])
@cases("name", ["neg", "sqrt", *PREDICATES])
def test_layouts_of_integers(name, dtype, layout):
    assert_matches_cpu(operator(name), laid_out(layout, dtype), match=MATCH[name])


@cases("layout", WRITABLE_LAYOUTS)
@cases("name", ["neg", "relu", "sigmoid"])
def test_in_place_layouts(name, layout):
    assert_matches_cpu(in_place(name), laid_out(layout), match=MATCH[name])


@cases("out", [kind for kind in OUTS if kind not in OUTS_OF_OTHER_DTYPE])
@cases("name", WITH_OUT)
def test_out(name, out):
    assert_out_matches_cpu(out, operator(name), laid_out("transposed"), match=MATCH[name])


@cases("out_dtype", [torch.bool, torch.int32, torch.float16, torch.float32])
@cases("dtype", [torch.int16, torch.float64])
@cases("name", ["neg", "abs", "exp", "sigmoid"])
def test_out_of_another_dtype(name, dtype, out_dtype):
    x, out = sample((70,), dtype), sample((70,), out_dtype)
    assert_matches_cpu(operator(name), x, out=out, match=MATCH[name], may_refuse=True)


@cases("offset", [0, 1])
@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_sizes(dtype, size, offset):
    x, out = (sample((size + 2,), dtype, seed)[offset : offset + size] for seed in (0, 1))
    assert_matches_cpu(torch.neg, x, out=out)


@cases("function", {"neg": torch.neg, "negative": torch.negative, "minus": lambda x: -x})
def test_negating_bool_is_refused(function):
    assert_refused_like_cpu(function, sample((3,), torch.bool))


def test_writing_to_an_expanded_tensor_is_refused():
    assert_refused_like_cpu(in_place("neg"), laid_out("expanded"))


def test_out_that_partly_overlaps_the_input_is_refused():
    x = sample((10,))
    assert_refused_like_cpu(torch.neg, x[1:], out=x[:-1])
