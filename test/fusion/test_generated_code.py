"""The host's generated loops give the interpreter's bits."""

import pytest
import torch
from forked import result_of
from harness import DEVICE, assert_same_values, cases, jit
from inputs import (
    ALL_DTYPES,
    COMPLEX,
    FLOATS,
    INTEGERS,
    WIDE_UNSIGNED,
    all_pairs,
    sample,
    special_values,
)

from torch_ext import _C
from torch_ext.testing.trees import named_tensors

pytestmark = [pytest.mark.loops, pytest.mark.large]

ALL_INTEGERS = INTEGERS + WIDE_UNSIGNED
GENERATES = _C.target() == "host" and not torch.ext.get_device_name().endswith("baseline")


def assert_tiers_agree(function, *tensors):
    def run(mode):
        with jit(mode):
            result = function(*(tensor.to(DEVICE) for tensor in tensors))
            torch.ext.synchronize()
        return named_tensors("", result).values()

    for result, expected in zip(run("always"), run("never"), strict=True):
        assert_same_values(result, expected)


def pairs(dtype):
    """Enough for wide turns, narrow ones and single elements."""
    if dtype.is_complex:
        parts = pairs(dtype.to_real())
        return torch.complex(*parts), torch.complex(*parts).flip(0)
    special = all_pairs(special_values(dtype), special_values(dtype))
    return [
        torch.cat([sample((1111 - len(each),), dtype, seed), each])
        for seed, each in enumerate(special)
    ]


@cases("dtype", ALL_INTEGERS + FLOATS)
def test_arithmetic_and_comparisons(dtype):
    def run(a, b):
        results = [a + b, a - b, a * b, -a, a.abs(), a.minimum(b), a.maximum(b), a.add(b, alpha=3)]
        return [*results, a == b, a != b, a < b, a <= b, a.where(a < b, b)]

    assert_tiers_agree(run, *pairs(dtype))


@cases("dtype", FLOATS)
def test_floating_point(dtype):
    def run(a, b):
        return a / b, a.floor(), a.ceil(), a.trunc(), a.round(), a.sqrt(), a.rsqrt(), a.copysign(b)

    assert_tiers_agree(run, *pairs(dtype))


@cases("dtype", ALL_INTEGERS)
def test_bits(dtype):
    def run(a, b, shifts):
        return a & b, a | b, a ^ b, a << b, a >> b, a << shifts, a >> shifts

    assert_tiers_agree(run, *pairs(dtype), (torch.arange(1111) % 70).to(dtype))


@cases("dtype", ALL_DTYPES)
def test_casts(dtype):
    x = pairs(dtype)[1]
    if dtype.is_floating_point:
        edges = 2.0 ** torch.tensor([7, 8, 15, 16, 31, 32, 63, 64], dtype=torch.float64)
        x = torch.cat([x, *(each.to(dtype) for each in (edges, -edges, edges * 0.75, -edges - 1))])
    assert_tiers_agree(lambda x: [x.to(to) for to in ALL_DTYPES], x)


@cases("dtype", [torch.uint8, torch.int64, *FLOATS])
@cases("length", [3, 7, 20])
def test_rows_of_one_turn(length, dtype):
    def run(a, b):
        a, b = a[: 50 * length].view(50, length), b[-50:, None]
        return a.minimum(b).float().round(), (a < b).sum(1), (a * b).amax(1), (a + b).half().long()

    assert_tiers_agree(run, *pairs(dtype))


@cases("dtype", COMPLEX)
def test_complex_numbers(dtype):
    def run(a, b):
        return (
            a * b + a,
            a / b,
            a.abs(),
            a * b[3],
            a[::2] * b[1::2][0],
            torch.complex(a.imag, b.real),
        )

    assert_tiers_agree(run, *pairs(dtype))


@cases("dtype", COMPLEX)
def test_a_complex_product_rounds_alike_in_every_loop(dtype):
    a, b = (torch.polar(torch.full((130, 1100), 0.5), sample((130, 1100), seed=i)) for i in (0, 1))
    assert_tiers_agree(lambda a, b: (a + b / 9).mul(2).prod(-1), a.to(dtype), b.to(dtype))


VIEWS = {
    "whole": lambda x: x,
    "row": lambda x: x[0, 1],
    "column": lambda x: x[..., :1],
    "one": lambda x: x[0, 0, 0],
    "plane": lambda x: x[:, :1],
    "backwards": lambda x: x.flip(-1),
    "stepped": lambda x: x.repeat_interleave(3, -1)[..., ::3],
    "padded": lambda x: x.repeat(1, 2, 2)[:, : x.size(1), : x.size(2)],
    "transposed": lambda x: x.mT.contiguous().mT,
}


@cases("view", VIEWS)
@cases("shape", [(2, 70, 3), (3, 9, 13), (2, 3, 64), (2, 65, 300), (2, 2, 2500)])
def test_layouts(view, shape):
    def run(x, y):
        other = view(y)
        torch.ext.synchronize()
        slow = (x * other).tanh() + other.exp() / other
        return x * other + 1, slow, view(x.clone()).mul_(other), (x - other).sum(-1)

    assert_tiers_agree(run, sample(shape, seed=0), sample(shape, seed=1))


@cases("dtype", [torch.float16, torch.float32, torch.float64, torch.int32, torch.int64])
@cases("length", [2, 3, 16, 20, 24, 31, 32, 45, 700, 1024, 1030, 2 * 16384 + 50])
def test_folds(dtype, length):
    def run(x, y):
        z = x * y + 1
        return z.sum(-1), z.amin(-1), z.amax(-1), (x + 1).prod(-1), (z * z).sum()

    rows = 1 + 40_000 // length
    x = torch.randn(rows, length).mul(2).to(dtype)
    assert_tiers_agree(run, x, torch.randn(length).to(dtype))


def test_folds_of_two_widths_and_of_special_values():
    def run(x):
        return (
            (x * 2).sum(1),
            (x * 2).double().sum(1),
            *(x * 0).aminmax(dim=1),
            (-x.abs() * 0).sum(1),
        )

    assert_tiers_agree(run, pairs(torch.float32)[0][10:].view(3, 367))


@cases("width", [1, 5, 64, 1500])
def test_gathers(width):
    def run(table, rows, columns):
        return table[rows] + 1, table.gather(1, columns), table.index_add(0, rows, table[rows] * 2)

    table = torch.randn(50, width)
    assert_tiers_agree(run, table, torch.randint(50, (70,)), torch.randint(width, (50, 37)))


@cases("width", [1, 40])
@cases("place", [0, 17, 98])
def test_a_bad_index_is_named(width, place):
    index = torch.arange(99) % 7
    index[place] = 1234
    table = torch.ones(7, width, device=DEVICE)
    with jit("always"), pytest.raises(IndexError, match="index 1234 is out of bounds"):
        table[index.to(DEVICE)].cpu()


@cases("columns", [2048, 2047])
def test_results_that_no_cache_holds(columns):
    def run(x):
        return x[:, :columns] * 2 + 1, x[:, :columns].exp(), x[:, :columns].softmax(1)

    assert_tiers_agree(run, torch.randn(3100, 2048))


def test_a_products_epilogue():
    def run(x, weight, bias):
        return torch.nn.functional.gelu(torch.addmm(bias, x, weight)).half() * 2

    assert_tiers_agree(run, torch.randn(70, 33), torch.randn(33, 210), torch.randn(210))


def count_compilations(code, **variables):
    counting = "\nresult = torch_ext._C.generated_loop_count()"
    return result_of(code + counting, TORCH_EXT_TARGET="host", **variables)


HOT = """
for size in range(1 << 20, (1 << 20) + 20):
    x = torch.arange(size, dtype=torch.int32, device="ext")
    assert (x * 3 - x).amax().item() == 2 * size - 2
"""
needs_generated_code = pytest.mark.skipif(not GENERATES, reason="these loops are never generated")


@needs_generated_code
def test_only_hot_programs_are_compiled_and_once_for_all_sizes():
    assert count_compilations("torch.ones(99, device='ext').neg().cpu()", TORCH_EXT_JIT=None) == 0
    assert 1 <= count_compilations(HOT, TORCH_EXT_JIT=None) <= 3
    assert count_compilations(HOT, TORCH_EXT_JIT=" Never ") == 0


def test_without_llvm_the_interpreter_goes_on():
    assert count_compilations(HOT, TORCH_EXT_LLVM="no-such-file.so") == 0


@needs_generated_code
def test_code_is_bounded():
    code = """
torch_ext._C.set_most_loops(3)
for steps in range(1, 8):
    x = torch.ones(100, device="ext")
    for _ in range(steps):
        x = x + x
    assert x.cpu().eq(2**steps).all()
"""
    assert count_compilations(code, TORCH_EXT_JIT="always") == 3


@pytest.mark.threads
def test_threads_compile_while_another_forks():
    code = """
import os, threading
torch.set_num_threads(1)
threading.stack_size(256 << 10)

def double(steps):
    x = torch.arange(100, device="ext")
    for _ in range(steps):
        x = x + x
    return x.cpu().equal(torch.arange(100) << steps)

answers = [double(1)]
def work(first):
    answers.extend([double(steps) for steps in range(first, 20, 2)])

threads = [threading.Thread(target=work, args=(first,)) for first in (2, 3)]
for thread in threads:
    thread.start()
for _ in range(3):
    if (child := os.fork()) == 0:
        os._exit(0 if double(1) and double(30) else 1)
    answers.append(os.waitpid(child, 0)[1] == 0)
for thread in threads:
    thread.join()
result = answers
"""
    assert result_of(code, TORCH_EXT_TARGET="host", TORCH_EXT_JIT="always") == [True] * 22
