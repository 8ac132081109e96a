"""Gathers, scatters and searches, at sizes that reach every path."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases
from inputs import LAYOUTS_OF_SHAPE, laid_out, sample, small_integers


def indices(shape, high, low=0):
    return torch.randint(low, high, shape, generator=torch.Generator().manual_seed(1))


# The destination's shape, the dimension, and the number of entries along it.
SCATTERS = [
    ((7,), 0, 5),
    ((7,), 0, 5000),
    ((3000,), 0, 70_001),
    ((50, 3), 0, 3000),
    ((3, 50), 1, 3000),
    ((20, 1100), 0, 300),
    ((4, 30, 130), 1, 300),
    ((9000, 4), 1, 9),
    ((3, 40, 2), 1, 2100),
    ((90_000,), 0, 2100),
    ((9000, 9), 0, 100),
]
DTYPES = [torch.int8, torch.int64, torch.float32, torch.complex128]


def source_for(shape, dim, count, dtype):
    source = sample((*shape[:dim], count, *shape[dim + 1 :]), dtype, seed=2)
    # A GPU adds long runs of one index in pieces. Whole numbers add exactly even so.
    if count > 100 * shape[dim] and torch.ext.target() == "cuda":
        return small_integers(source.shape).to(dtype)
    return source


def start_for(shape, dim, count, dtype):
    return source_for(shape, dim, count, dtype).narrow(dim, 0, 1).expand(shape).clone()


@cases("shape, dim, count", SCATTERS)
@cases("dtype", DTYPES)
def test_gathers(shape, dim, count, dtype):
    def read(x, vector, index):
        return x.index_select(dim, vector), x.gather(dim, index), x.take(index - 1), x[vector % 3]

    index = indices(source_for(shape, dim, min(count, 300), dtype).shape, shape[dim])
    assert_matches_cpu(read, sample(shape, dtype), indices((min(count, 99),), shape[dim]), index)


@cases("shape, dim, count", SCATTERS)
@cases("dtype", DTYPES)
@cases("name", ["scatter", "scatter_add"])
def test_repeated_elements_take_effect_in_order(shape, dim, count, dtype, name):
    source = source_for(shape, dim, count, dtype)
    index = indices(source.shape, shape[dim])
    assert_matches_cpu(
        getattr(torch, name), start_for(shape, dim, count, dtype), dim, index, source
    )


@cases("shape, dim, count", SCATTERS)
@cases("dtype", DTYPES)
def test_repeated_slices_take_effect_in_order(shape, dim, count, dtype):
    source = source_for(shape, dim, count, dtype)
    index = indices((count,), shape[dim])
    assert_matches_cpu(torch.index_add, start_for(shape, dim, count, dtype), dim, index, source)


@cases("shape", [(), (2,), (9,)])
@cases("is_shared", [False, True])
@cases("reduce", ["sum", "amax"])
def test_runs_of_one_index_of_every_length(reduce, is_shared, shape):
    lengths = torch.tensor([1, 127, 128, 129, 255, 256, 257, 2, 128 * 128 + 300, 3, 1000])
    index = torch.arange(11).repeat_interleave(lengths)
    index = index[torch.randperm(len(index))].view(-1, *[1] * len(shape)).expand(-1, *shape)
    index = index if is_shared else (index + indices(shape, 11)) % 11
    start, source = small_integers((11, *shape)).float(), small_integers(index.shape).float()
    assert_matches_cpu(torch.scatter_reduce, start, 0, index, source, reduce, match=Match.VALUE)


@cases("shape, dim, count", SCATTERS)
def test_the_last_of_repeated_slices_stays(shape, dim, count):
    source, index = source_for(shape, dim, count, torch.float32), indices((count,), shape[dim])
    last = torch.full((shape[dim],), -1).scatter_reduce(0, index, torch.arange(count), "amax")
    expected = torch.zeros(shape).index_copy(
        dim, (last >= 0).nonzero()[:, 0], source.index_select(dim, last[last >= 0])
    )
    result = torch.zeros(shape, device=DEVICE).index_copy(dim, index.to(DEVICE), source.to(DEVICE))
    assert_same_values(result, expected)


@cases("shape, dim, count", SCATTERS)
@cases("name", ["scatter_", "scatter_add_"])
def test_many_bad_indices_write_nothing(shape, dim, count, name):
    source = source_for(shape, dim, count, torch.float32).to(DEVICE)
    memory = torch.zeros(3, *shape, device=DEVICE)
    with pytest.raises(RuntimeError, match="out of bounds"):
        getattr(memory[1], name)(dim, torch.full_like(source, shape[dim], dtype=torch.long), source)
        memory.cpu()
    assert not memory.any()


@cases("reduce", ["amin", "amax", "mean", "prod"])
@cases("include_self", [False, True])
def test_scatter_reduce(reduce, include_self):
    source = 1 + sample((3000,)) / 100
    source[5] = torch.nan
    arguments = sample((900,)), 0, indices((3000,), 800), source, reduce
    assert_matches_cpu(
        torch.scatter_reduce, *arguments, include_self=include_self, match=Match.CLOSE
    )


def test_a_mean_whose_count_wraps_around():
    arguments = sample((2,), torch.uint8), 0, indices((256,), 1), sample((256,), torch.uint8)
    assert_matches_cpu(torch.scatter_reduce, *arguments, "mean", include_self=False)


@cases("layout", list(LAYOUTS_OF_SHAPE))
def test_several_indices(layout):
    def read_and_write(x, i, j):
        y = x.clone()
        y.index_put_((i % 3, j), x[0, 0], accumulate=True)
        return x[:, j, i], x[i % 3, :, :, j], x[..., i, :][1], y

    x = laid_out(layout, values=small_integers)
    assert_matches_cpu(read_and_write, x, indices((7, 1), 5, -5), indices((40,), 4, -4))


def test_an_index_may_stay_on_cpu():
    assert_matches_cpu(lambda x: x[torch.tensor([2, 0])], sample((4, 6)))


def test_half_types_accumulate_in_float():
    ones = torch.ones(5000, dtype=torch.float16, device=DEVICE)
    first = torch.zeros(5000, dtype=torch.int64, device=DEVICE)
    for total in [
        ones.new_zeros(1).index_add_(0, first, ones),
        ones.new_zeros(1).scatter_add_(0, first, ones),
        ones.new_zeros(1).index_put_((first,), ones, accumulate=True),
        ones.new_zeros(1).put_(first, ones, accumulate=True),
    ]:
        assert total.item() == 5000


@cases(
    "function, error",
    {
        "index": (lambda x, i: x[i], IndexError),
        "index_put": (lambda x, i: x.index_put_((i,), x.new_ones(())), IndexError),
        "index_select": (lambda x, i: x.index_select(0, i), IndexError),
        "index_fill": (lambda x, i: x.index_fill_(0, i, 1), IndexError),
        "index_copy": (lambda x, i: x.index_copy_(0, i, x.new_ones(1)), IndexError),
        "index_add": (lambda x, i: x.index_add_(0, i, x.new_ones(1)), IndexError),
        "take": (lambda x, i: x.take(i), IndexError),
        "put": (lambda x, i: x.put_(i, x.new_ones(1)), IndexError),
        "gather": (lambda x, i: x.gather(0, i), RuntimeError),
        "scatter": (lambda x, i: x.scatter_(0, i, 1), RuntimeError),
    },
)
@cases("bad", [5, -6, 2**62, -(2**63)])
def test_a_bad_index_is_an_error_and_writes_nothing(function, error, bad):
    whole = torch.zeros(30, device=DEVICE)
    with pytest.raises(error, match=rf"\w+\(\): index {bad} is out of bounds for size 5"):
        function(whole[4:24:4], torch.tensor([bad], device=DEVICE))
        torch.ext.synchronize()
    assert whole.tolist() == [0] * 30


def test_a_gather_sees_memory_as_it_was_at_the_call():
    def program(x, i):
        before = x[i]
        x.mul_(2)
        x.copy_(x[i])
        x.scatter_add_(0, i, before)
        return before, x[i]

    assert_matches_cpu(program, small_integers((5000,)), indices((5000,), 5000))


def test_a_gather_fuses():
    x, i = sample((50, 64)).to(DEVICE), indices((9,), 50).to(DEVICE)
    torch.ext.reset_stats()
    result = (x[i] * 2).relu().sum(1)
    assert torch.ext.stats()["kernel_launches"] == 1
    assert_same_values(result, (x.cpu()[i.cpu()] * 2).relu().sum(1), Match.CLOSE)


@pytest.mark.filterwarnings("ignore:.*expanded tensors")
@cases("shape", [(3, 4, 5), (4, 1), (5,), ()])
def test_masked_fill_of_an_expanded_tensor(shape):
    def fill(x, mask):
        return x.expand(3, 4, 5).masked_fill_(mask, 7)

    assert_matches_cpu(fill, sample((4, 1)), sample(shape, seed=3) > 4)


def test_a_mask_and_a_number_need_no_count():
    x = sample((50, 64)).to(DEVICE)
    torch.ext.reset_stats()
    x[x < 0] = 1.5
    assert torch.ext.stats()["kernel_launches"] == 1
    assert x.min() >= 0


@cases("length", [1, 2, 3, 64, 1000, 70_001])
@cases("right", [False, True])
def test_searchsorted(length, right):
    rows, values = sample((3, length)).round(decimals=1), sample((3, 1500), seed=1).round()
    values[0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    for sequence in (rows.sort().values, rows[0].sort().values, rows):
        assert_matches_cpu(torch.searchsorted, sequence, values, right=right)


def test_isin_is_not_misled_by_nan():
    members = torch.tensor([torch.nan] * 40 + [1.0, -0.0])
    assert_matches_cpu(torch.isin, torch.tensor([0.0, 1.0, 2.0, torch.nan]), members)


@cases("count", [9, 4097, 70_001])
def test_histograms(count):
    def histograms(x, bins):
        return (
            x.histc(37, -4, 5),
            x.histc(),
            x.histogram(11).hist,
            x.histogram(11, weight=x.round(), range=(-2, 9)).hist,
            bins.bincount(),
            bins.bincount(x.round(), minlength=40),
        )

    assert_matches_cpu(histograms, sample((count,)), indices((count,), 20))


@cases("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
@cases("limits", [(0, 7), (3, 90), (-5, 300), (0, 0)])
def test_histc_counts_integers_as_cpu_counts_floats(dtype, limits):
    for x in indices((50, 2), 100).to(dtype).T, torch.full((3,), 5, dtype=dtype):
        expected = x.double().histc(8, *limits).to(dtype)
        assert_same_values(x.to(DEVICE).histc(8, *limits), expected)


def test_histc_of_integers_at_the_ends_of_their_range():
    large = torch.tensor([0, 1, 1, 3]).to(DEVICE) + 2**60
    assert large.histc(4).tolist() == [1, 2, 0, 1]
    assert torch.tensor([-(2**63), -9, 2**63 - 1]).to(DEVICE).histc(3).tolist() == [1, 1, 1]
    assert torch.histc(large[:0], 2, out=large.new_empty(0)).tolist() == [0, 0]
    with pytest.raises(RuntimeError, match="max must be larger than min"):
        large.histc(4, 2, 1)
