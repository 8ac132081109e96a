"""Products with weights of 8 or 4 bits."""

import pytest
import torch
from counting import launches_of
from harness import Match, assert_matches_cpu, assert_same_tensor, cases, fusion, to_device
from inputs import sample
from products import product_bound

pytestmark = pytest.mark.loops


def int8(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(-128, 128, shape, generator=generator, dtype=torch.int8)


@cases("dtype", [torch.float16, torch.bfloat16, torch.float32])
@cases("sizes", [(1, 37, 200), (3, 5, 7), (20, 70, 90), (2, 3, 0)])
def test_weights_with_scales(sizes, dtype):
    rows, columns, depth = sizes
    x, weight = sample((rows, depth), dtype), int8(columns, depth)
    scales = sample((columns,), dtype, seed=1) / 64
    result = torch._weight_int8pack_mm(*map(to_device, (x, weight, scales)))
    assert result.dtype == dtype
    operands = x, weight.double(), scales
    product_bound(lambda x, w, s: x @ w.T * s, operands, {}, dtype).check(result)


@cases("dtype", [torch.float16, torch.bfloat16, torch.float32])
@cases(
    "sizes", [(1, 8, 32, 32, 2), (3, 72, 512, 128, 8), (20, 104, 768, 256, 4), (2, 8, 4608, 64, 8)]
)
def test_weights_of_four_bits(sizes, dtype):
    rows, columns, depth, group_size, tiles = sizes
    numbers = int8(columns, depth).view(torch.uint8) >> 4
    # With these, every weight and every sum is exact.
    x = (int8(rows, depth, seed=1) // 32).to(dtype)
    scales = (int8(depth // group_size, columns, 2, seed=2) // 32).to(dtype) / 4
    scale, zero = scales.double().repeat_interleave(group_size, 0).unbind(2)
    exact = x.double() @ ((numbers.T.double() - 8) * scale + zero)
    pairs = to_device(numbers[:, ::2] << 4 | numbers[:, 1::2])
    packed = torch._convert_weight_to_int4pack(pairs, tiles)
    assert packed.shape == torch._convert_weight_to_int4pack(pairs.to("meta"), tiles).shape
    result = torch._weight_int4pack_mm(to_device(x), packed, group_size, to_device(scales))
    assert_same_tensor(result, exact.to(dtype), Match.VALUE)


def test_the_weights_are_not_converted_by_an_operator():
    operands = map(to_device, (sample((2, 40)), int8(9, 40), sample((9,))))
    assert launches_of(lambda *x: torch._weight_int8pack_mm(*x).relu(), *operands) == 1


@cases("dtype", [torch.float16, torch.bfloat16, torch.float32])
@cases("rows", [1, 4])
@cases("by_columns", [False, True])
def test_a_few_rows_read_cast_weights_as_bytes(by_columns, rows, dtype):
    x = to_device(sample((rows, 70), dtype) / 8)
    weight = to_device(int8(34, 70))[1:].T if by_columns else to_device(int8(70, 33))
    assert launches_of(lambda: x @ weight.to(dtype)) == 1
    with fusion(False):
        expected = x @ weight.to(dtype)
    assert_same_tensor(x @ weight.to(dtype), expected)


@cases(
    "change",
    {
        "the_bytes": lambda weight, cast: weight.zero_(),
        "the_cast": lambda weight, cast: cast.mul_(2),
        "a_part": lambda weight, cast: cast[3].copy_(weight[4]),
    },
)
def test_cast_weights_keep_eager_order(change):
    def multiply(x, weight):
        cast = weight.float()
        change(weight, cast)
        return x @ cast

    assert_matches_cpu(multiply, int8(1, 20, seed=1).float(), int8(20, 30), match=Match.VALUE)


@cases("by_columns", [False, True])
@cases("sizes", [(1, 9, 40), (20, 33, 1100), (3, 4, 0)])
def test_whole_numbers_are_exact(sizes, by_columns):
    rows, columns, depth = sizes
    a, b = int8(rows, depth), int8(columns, depth, seed=1).T if by_columns else int8(depth, columns)
    # Their sum is beyond a float's 24 bits.
    a[0], b[:, 0] = -127, -127
    result = torch._int_mm(to_device(a), to_device(b))
    assert_same_tensor(result, (a.long() @ b.long()).int(), Match.VALUE)


BAD_CALLS = {
    "a matrix of uint8": lambda x, w, s: torch._convert_weight_to_int4pack(w, 2),
    "makes of rows of 4": lambda x, w, s: torch._weight_int4pack_mm(x, w, 32, s),
    "cannot be multiplied": lambda x, w, s: torch._weight_int8pack_mm(x, w[:, :3], s),
    "to be int8": lambda x, w, s: torch._weight_int8pack_mm(x, w.short(), s),
    "expected 5 scales": lambda x, w, s: torch._weight_int8pack_mm(x, w, s[:2]),
    "first matrix to be int8": lambda x, w, s: torch._int_mm(x, w.T),
}


@cases("message", BAD_CALLS.keys())
def test_bad_operands_are_named(message):
    with pytest.raises(RuntimeError, match=message):
        BAD_CALLS[message](*map(to_device, (sample((2, 4)), int8(5, 4), sample((5,)))))
