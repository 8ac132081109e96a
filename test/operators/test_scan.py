"""Scans, and the operators that place elements by one, at sizes that reach every path."""

import functools

import pytest
import torch
from counting import peak_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases
from inputs import (
    LAYOUTS,
    OUTS,
    OUTS_OF_OTHER_DTYPE,
    REDUCTION_SHAPES,
    laid_out,
    sample,
    small_integers,
    special_values,
)


@cases("shape, dim", REDUCTION_SHAPES)
@cases("dtype", [torch.int64, torch.float32, torch.complex64])
def test_cumsum(shape, dim, dtype):
    assert_matches_cpu(torch.cumsum, small_integers(shape, dtype), dim)


@cases("shape, dim", REDUCTION_SHAPES)
@cases("name", ["cummin", "cummax"])
def test_the_last_of_equal_extremes_is_named(shape, dim, name):
    x = sample(shape).round()
    x[x == 7] = torch.nan
    assert_matches_cpu(getattr(torch, name), x, dim)


@cases("shape, dim", [((5, 33), 1), ((4097, 5), 0), ((2, 70_001), 1)])
@cases("name", ["cumprod", "logcumsumexp"])
def test_other_scans(shape, dim, name):
    assert_matches_cpu(getattr(torch, name), 1 + sample(shape) / 1000, dim, match=Match.CLOSE)


@cases("name", ["cumsum", "cummin", "cummax", "logcumsumexp"])
@cases("dtype", [torch.float16, torch.float64])
def test_special_values(name, dtype):
    values = special_values(dtype)
    pairs = torch.cartesian_prod(values, values)
    assert_matches_cpu(getattr(torch, name), pairs, 1, match=Match.CLOSE)


@cases("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_a_long_sum_does_not_stall(dtype):
    x = torch.full((50_000,), 0.1, dtype=dtype)
    assert_same_values(x.to(DEVICE).cumsum(0), x.double().cumsum(0).to(dtype), Match.CLOSE)


def test_a_fused_update_happens_once():
    assert_matches_cpu(lambda x: x.add_(1).cumsum(0), small_integers((300_007,), torch.int64))


def test_a_scan_shares_a_kernel_with_what_feeds_it():
    x = sample((9, 300)).to(DEVICE)
    torch.ext.reset_stats()
    result = (x * x + 1).cumsum(1)
    assert torch.ext.stats()["kernel_launches"] == 1
    assert_same_values(result, (x.cpu() ** 2 + 1).cumsum(1), Match.CLOSE)


@cases("layout", list(LAYOUTS))
def test_masks(layout):
    def by_mask(x):
        mask = x > 0
        return x.nonzero(), x[mask], x.masked_select(mask), x.masked_scatter(mask, x * 2)

    assert_matches_cpu(by_mask, laid_out(layout, values=small_integers))


@cases("shape", [(300_007,), (130, 260), (70_001, 2)])
def test_long_masks(shape):
    assert_matches_cpu(lambda x: (x.nonzero(), x.masked_select(x > 0)), small_integers(shape))


@cases("share", [0, 0.0002, 0.03, 0.5, 0.99, 1])
@cases("length", [7, 64, 203, 140_001])
def test_masks_of_any_density(length, share):
    mask = torch.rand(length, generator=torch.Generator().manual_seed(length)) < share
    for chosen in (mask, mask & (torch.arange(length) < length // 3), mask[1:]):
        x = torch.arange(len(chosen))
        assert_matches_cpu(lambda x, mask: (mask.nonzero(), x.masked_select(mask)), x, chosen)


@cases("kind", list(OUTS))
def test_masks_fill_any_out(kind):
    x = small_integers((300,))
    count = int(x.count_nonzero())
    check = functools.partial(assert_matches_cpu, may_refuse=kind in OUTS_OF_OTHER_DTYPE)
    check(torch.nonzero, x, out=OUTS[kind]((count, 1), torch.int64))
    check(torch.masked_select, x, x != 0, out=OUTS[kind]((count,), x.dtype))


@cases("shape", [(6,), (2, 3), (40, 30)])
@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
def test_nonzero_may_replace_its_input(shape):
    x = small_integers(shape, torch.int64)
    on_device = x.to(DEVICE)
    assert_same_values(torch.nonzero(on_device, out=on_device), x.nonzero())


def test_too_few_elements_to_scatter():
    x = torch.zeros(5, device=DEVICE)
    with pytest.raises(RuntimeError, match="Number of elements of source"):
        x.masked_scatter(x == 0, torch.ones(4, device=DEVICE)).cpu()


@cases("repeats", [[0, 0, 3, 0, 1, 0], [0], [5000, 1, 0, 2], []])
def test_repeat_interleave(repeats):
    assert_matches_cpu(torch.repeat_interleave, torch.tensor(repeats, dtype=torch.int64))


@cases("name", ["tril_indices", "triu_indices"])
@cases("shape, offset", [((2**28, 2), 1 - 2**28), ((2, 2**28), 2**28 - 2), ((70, 50), 9)])
def test_triangle_indices_need_memory_only_for_their_result(name, shape, offset):
    if abs(offset) > 9 and (offset < 0) != (name == "tril_indices"):
        shape, offset = shape[::-1], -offset
    assert_matches_cpu(getattr(torch, name), *shape, offset, device=DEVICE)
    assert peak_of(lambda: getattr(torch, name)(*shape, offset, device=DEVICE)) < 2**20
