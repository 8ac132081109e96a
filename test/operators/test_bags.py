"""Embedding bags, grid sampling, segments and index_reduce, at the widths that reach each loop."""

import pytest
import torch
from gradients import with_gradients
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases
from inputs import FLOATS, sample, small_integers
from torch.nn import functional

pytestmark = [pytest.mark.loops, pytest.mark.filterwarnings("ignore:index_reduce")]

WIDTHS = [1, 3, 16, 45, 207, 1100]


def below(limit, *shape):
    return torch.randint(limit, shape, generator=torch.Generator().manual_seed(limit))


OFFSETS = torch.tensor([0, 0, 1, 3, 3, 40, 41, 60])


@cases("width", WIDTHS)
@cases("dtype", FLOATS)
@cases("mode", ["sum", "max"])
def test_embedding_bag_is_exact_on_whole_numbers(mode, dtype, width):
    table = small_integers((150, width), dtype)
    assert_matches_cpu(
        functional.embedding_bag, below(150, 60), table, OFFSETS, mode=mode, match=Match.VALUE
    )


@cases("index_type", [torch.int32, torch.int64])
@cases("padding", [None, 2])
@cases("mode", ["sum", "mean", "max"])
def test_embedding_bag_gradient(mode, padding, index_type):
    def layer(table, indices, offsets, weights=None):
        return functional.embedding_bag(
            indices, table, offsets, mode=mode, padding_idx=padding, per_sample_weights=weights
        )

    inputs = [sample((7, 19), torch.float64), below(7, 60).to(index_type), OFFSETS.to(index_type)]
    inputs += [sample((60,), torch.float64)] * (mode == "sum")
    assert_matches_cpu(with_gradients(layer), *inputs, match=Match.CLOSE)


def test_embedding_bag_scales_by_frequency_as_embedding_does():
    """CPU's own embedding_bag takes another row's count."""
    indices, table = below(7, 5, 4), sample((7, 3), torch.float64)
    options = {"scale_grad_by_freq": True}
    ours = with_gradients(
        lambda t: functional.embedding_bag(indices.to(DEVICE), t, mode="sum", **options)
    )
    theirs = with_gradients(lambda t: functional.embedding(indices, t, **options).sum(1))
    assert_same_values(ours(table.to(DEVICE))[1], theirs(table)[1], Match.CLOSE)


def test_a_nan_is_the_maximum_only_if_it_is_first():
    table = torch.tensor([[torch.nan, 1.0], [2.0, torch.nan]])
    layer = with_gradients(
        lambda table, indices: functional.embedding_bag(indices, table, mode="max")
    )
    assert_matches_cpu(layer, table, torch.tensor([[0, 1], [1, 0]]))


@cases(
    "indices, offsets, message",
    {
        "index": ([0, 5], [0, 1], "out of bounds"),
        "negative": ([-1, 0], [0, 1], "out of bounds"),
        "first_offset": ([0, 1], [1, 2], "has to be 0"),
        "last_offset": ([0, 1], [0, 2**40], "greater than"),
        "descending": ([0, 1], [0, -(2**40), 1], "descend"),
    },
)
def test_bad_bags(indices, offsets, message):
    table = torch.ones(5, 2, device=DEVICE)
    indices, offsets = (torch.tensor(x, device=DEVICE) for x in (indices, offsets))
    with pytest.raises(RuntimeError, match=message):
        functional.embedding_bag(indices, table, offsets).cpu()
    assert table.sum().item() == 10


@cases("channels", [1, 6, 13])
@cases("padding_mode", ["zeros", "border", "reflection"])
@cases("mode, rank", [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3)])
def test_grid_sample(mode, rank, padding_mode, channels):
    def layer(x, grid):
        return functional.grid_sample(x, grid, mode, padding_mode, align_corners=channels == 6)

    x = sample((2, channels, 9, 7, 4)[: 2 + rank], torch.float64)
    grid = sample((*(2, 37, 29, 2)[: 1 + rank], rank), torch.float64, seed=1) / 3
    assert_matches_cpu(with_gradients(layer), x, grid, match=Match.CLOSE)


@cases("rank", [2, 3])
def test_grid_sample_at_points_that_are_not_finite(rank):
    grid = torch.zeros(4, rank)
    grid[:, 0] = torch.tensor([torch.nan, torch.inf, -torch.inf, 1e30])
    x = sample((1, 2, 3, 3, 3)[: 2 + rank])
    assert_matches_cpu(
        functional.grid_sample,
        x,
        grid.view(*[1] * rank, 4, rank),
        align_corners=False,
        match=Match.VALUE,
    )


@cases("width", WIDTHS[:4])
@cases("reduce", ["sum", "mean", "prod", "min", "max"])
def test_segment_reduce(reduce, width):
    """Whole numbers have ties, and zeros for a product's gradient."""
    x, lengths = (
        small_integers((2, 20, width), torch.float64),
        torch.tensor([[0, 3, 17], [9, 11, 0]]),
    )
    x[0, 1, 0] = torch.nan
    layer = with_gradients(lambda x, n: torch.segment_reduce(x, reduce, lengths=n, axis=1))
    assert_matches_cpu(layer, x, lengths, match=Match.CLOSE)


@cases("width", [1, 45])
@cases("include_self", [False, True])
@cases("reduce", ["prod", "mean", "amin", "amax"])
def test_index_reduce(reduce, include_self, width):
    def update(x, index, source):
        return x.index_reduce_(1, index, source, reduce, include_self=include_self)

    x, source = (sample((2, rows, width), torch.float64, rows) for rows in (9, 12))
    assert_matches_cpu(update, x, below(9, 12), source, match=Match.CLOSE)
    with pytest.raises(IndexError, match="out of bounds"):
        update(x.to(DEVICE), torch.full((12,), 9, device=DEVICE), source.to(DEVICE)).cpu()
