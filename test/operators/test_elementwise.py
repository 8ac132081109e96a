"""The rest of the elementwise operators, on every special value or pair of them."""

import pytest
import torch
from harness import Match, assert_matches_cpu, assert_out_matches_cpu, cases, in_place
from inputs import CPU_DTYPES, INTEGERS, all_pairs, laid_out, small_integers, special_values

pytestmark = pytest.mark.loops

EXACT_UNARY = """
    angle bitwise_not ceil floor frac isneginf isposinf logical_not nan_to_num round sgn sign
    signbit trunc
""".split()
ROUNDED_UNARY = """
    acos acosh asin asinh atan atanh cosh erf erfc exp2 expm1 lgamma log10 log1p log2 logit
    reciprocal rsqrt sinc sinh special_entr tan
""".split()
EXACT_BINARY = """
    bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign fmax fmin
    gcd heaviside lcm logical_and logical_or logical_xor
""".split()
ROUNDED_BINARY = "atan2 hypot logaddexp logaddexp2 special_xlog1py xlogy".split()
DIVISIONS = "floor_divide fmod remainder".split()
TERNARY = "addcdiv addcmul lerp".split()
ARITY = {
    name: count
    for count, names in enumerate(
        [EXACT_UNARY + ROUNDED_UNARY, EXACT_BINARY + ROUNDED_BINARY + DIVISIONS, TERNARY], 1
    )
    for name in names
}


def operator(name):
    return getattr(torch.ops.aten, name)


def match_for(name):
    return Match.VALUE if name in EXACT_UNARY + EXACT_BINARY else Match.CLOSE


def one_by_one(function):
    """With gaps, CPU runs its scalar loop. Its vector loop overflows early in several functions."""
    return lambda *tensors: function(*(torch.stack([x, x], -1)[..., 0] for x in tensors))


@cases("dtype", CPU_DTYPES)
@cases("name", EXACT_UNARY + ROUNDED_UNARY)
def test_unary_special_values(name, dtype):
    x = special_values(dtype)
    assert_matches_cpu(one_by_one(operator(name)), x, match=match_for(name), may_refuse=True)


@cases("dtype", CPU_DTYPES)
@cases("name", EXACT_BINARY + ROUNDED_BINARY + DIVISIONS)
def test_binary_special_values(name, dtype):
    left = right = special_values(dtype)
    if name in [*DIVISIONS, "gcd", "lcm"] and dtype in INTEGERS:
        # CPU itself raises or traps on these.
        left, right = left[left > torch.iinfo(dtype).min], right[right > torch.iinfo(dtype).min]
        right = right[right != 0] if name in DIVISIONS else right
    pairs = all_pairs(left, right)
    assert_matches_cpu(one_by_one(operator(name)), *pairs, match=match_for(name), may_refuse=True)


def operands(name):
    dtype = torch.int32 if name.startswith(("bitwise", "gcd", "lcm")) else torch.float32
    layouts = ["transposed", "sliced", "channels_last"][: ARITY[name]]
    return [laid_out(layout, dtype, seed) for seed, layout in enumerate(layouts)]


@cases("out_kind", ["strided", "too_large"])
@cases("name", list(ARITY))
def test_out(name, out_kind):
    assert_out_matches_cpu(out_kind, operator(name), *operands(name), match=match_for(name))


@cases("name", [name for name in ARITY if hasattr(torch.Tensor, f"{name}_")])
def test_in_place(name):
    assert_matches_cpu(in_place(name), *operands(name), match=match_for(name))


@cases("dtype", INTEGERS)
def test_shift_operators(dtype):
    def shift(x, count):
        x <<= 1
        x >>= count
        return x << count, x >> 2, 1 << count

    assert_matches_cpu(shift, small_integers((70,), dtype), small_integers((70,), dtype, seed=1))
