"""The shortcuts that keep an operator's time near the data that it touches."""

import numpy
import pytest
import torch
from counting import launches_of
from harness import assert_matches_cpu, assert_same_values, cases, jit, to_device
from inputs import sample, small_integers

ROWS = torch.tensor([90, 3, 90, 90])
UPDATES = {
    "index_add": lambda x, rows, values: x.index_add_(0, rows, values),
    "index_put": lambda x, rows, values: x.index_put_((rows,), values, accumulate=True),
    "scatter_add": lambda x, rows, values: x.scatter_add_(0, rows[:, None].expand(-1, 5), values),
    "scatter_reduce": lambda x, rows, values: x.scatter_reduce_(
        0, rows[:, None].expand(-1, 5), values, "sum", include_self=False
    ),
    "put": lambda x, rows, values: x[:, :1].contiguous().put_(rows, values[:, 1], accumulate=True),
}


@cases("dtype", [torch.float16, torch.bfloat16])
@cases("transposed", [False, True])
@cases("update", UPDATES)
def test_a_few_rows_of_a_half_table_accumulate_in_float(update, transposed, dtype):
    table = torch.arange(500.0).view(100, 5) * 8
    table = (table.T.contiguous().T if transposed else table).to(dtype)
    values = (torch.arange(20.0).view(4, 5) / 4).to(dtype)
    expected = update(table.float(), ROWS, values.float()).to(dtype)
    assert_same_values(update(*map(to_device, (table, ROWS, values))), expected)


@cases("update", UPDATES)
def test_a_bad_row_of_a_half_table_is_named(update):
    table, values = to_device(torch.zeros(90, 5).half()), to_device(torch.ones(4, 5).half())
    with pytest.raises((IndexError, RuntimeError), match="index 90 is out of bounds"):
        update(table, to_device(ROWS), values).cpu()
    assert table.isfinite().all()


@pytest.mark.large
@cases("place", [None, (0, 0), (1, 3), (599, 999)])
def test_large_tensors_are_equal_only_throughout(place):
    x = torch.zeros(600, 1000)
    y = x.T.contiguous().T
    if place:
        y[place] = 1
    assert torch.equal(to_device(x), to_device(y)) == (place is None)


@cases("shared_columns", [0, 10, 69])
def test_unique_long_rows(shared_columns):
    rows = small_integers((9, 70), torch.int32)
    rows[:, :shared_columns] = 1
    rows = rows[torch.tensor([3, 1, 4, 1, 5, 8, 2, 6, 5, 3, 7, 0])]
    assert_matches_cpu(torch.unique, rows, dim=0, return_inverse=True, return_counts=True)


def test_unique_rows_that_differ_early_are_not_sorted_by_every_column():
    rows = to_device(torch.arange(3000).view(3, 1000).flip(0))
    assert launches_of(lambda: rows.unique(dim=0)) < 50


@pytest.mark.loops
@cases("dtype", [torch.float32, torch.float64])
@cases("quotient", [0.7, 300, 2**21, 2**24, 2**50, 2**60])
@cases("scale", [1, 2**-140])
def test_fmod_is_exact_beside_whole_quotients(scale, quotient, dtype):
    torch.manual_seed(0)
    divisors = (torch.randn(600, dtype=torch.float64) * scale).to(dtype)
    multiples = divisors * (torch.randn(600, dtype=dtype) * quotient / 4).round()
    for toward in (multiples, 0 * multiples, 2 * multiples, divisors):
        dividends = multiples.nextafter(toward)
        expected = torch.from_numpy(numpy.fmod(dividends.numpy(), divisors.numpy()))
        assert_same_values(to_device(dividends).fmod(to_device(divisors)), expected)


@cases("dim", [0, 1])
def test_many_small_tensors_share_kernels(dim):
    parts = [sample((1 + count % 3, 2), seed=count).transpose(0, dim) for count in range(120)]
    assert_matches_cpu(lambda *parts: torch.cat([*parts, parts[0]], dim), *parts)
    parts = [to_device(part) for part in parts]
    assert launches_of(lambda: torch.cat(parts, dim)) <= 12


@pytest.mark.large
@pytest.mark.loops
@cases("dtype", [torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128])
@cases("shape", [(3, 300, 70), (2, 37, 100), (1, 1100, 333)])
@cases("mode", ["never", "always"])
def test_transposed_operands(mode, shape, dtype):
    x, y = sample(shape, dtype), sample((shape[0], shape[2], shape[1]), dtype, seed=1)
    with jit(mode):
        assert_matches_cpu(
            lambda x, y: (x.mT.contiguous(), y.add_(x.mT), x[:, 5:].mT + y[..., 5:]), x, y
        )


@cases("dtype", [torch.float16, torch.float32, torch.int64])
@cases("channels", [5, 64, 100])
def test_a_transposed_result(channels, dtype):
    x = small_integers((2, 3, 30, channels), dtype).permute(0, 3, 1, 2)
    assert_matches_cpu(torch.cumsum, x, -1)


@cases("dtype", [torch.float64, torch.int64])
@cases("length", [2, 3, 16, 17, 700, 40_000])
def test_wide_keys_that_tie_in_their_high_digits(length, dtype):
    generator = torch.Generator().manual_seed(0)
    high, middle, low = (
        torch.randint(top, (2, length), generator=generator) for top in (3, 4, 1 << 20)
    )
    keys = ((high << 52) + (middle << 25) + low // 3 * 3).to(dtype)
    assert_matches_cpu(torch.sort, keys, stable=True)


PICKS = {
    "topk": (lambda x: x.topk(3, largest=False), slice(3)),
    "many": (lambda x: x.topk(9000, largest=False), slice(9000)),
    "kthvalue": (lambda x: x.kthvalue(70_001, keepdim=True), slice(70_000, 70_001)),
    "median": (lambda x: x.median(-1, keepdim=True), slice(149_999, 150_000)),
}


@pytest.mark.large
@cases("dtype", [torch.int8, torch.float16, torch.float32, torch.int64, torch.float64])
@cases("distinct", [1, 3, 50, 100_000])
@cases("pick, ranks", PICKS)
def test_a_few_ranks_of_a_long_row(pick, ranks, distinct, dtype):
    # Falling keys defeat the heap that keeps the lowest.
    x = (torch.arange(300_000).flip(0) * distinct // 300_000 - distinct // 2).to(dtype)
    for result, expected in zip(pick(to_device(x)), x.sort(stable=True), strict=True):
        assert_same_values(result, expected[ranks])


@pytest.mark.large
@pytest.mark.skipif(torch.ext.target() != "host", reason="a GPU sorts the whole row")
@cases("pick, ranks", PICKS)
def test_a_few_ranks_need_no_sorted_copy(pick, ranks):
    x = to_device(torch.randn(2_000_000))
    before = torch.ext.memory_allocated()
    torch.ext.reset_peak_memory_stats()
    pick(x).values.cpu()
    assert torch.ext.max_memory_allocated() - before < 1.5 * x.nbytes
