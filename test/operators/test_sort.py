"""Sorting and what is built on it, at sizes that reach every path."""

import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases
from inputs import CPU_DTYPES, sample, small_integers, special_values

SHAPES = [
    *(((5, length), 1) for length in (1, 2, 63, 64, 65, 513, 2047, 2048, 2049, 4097)),
    ((1100, 3), 1),
    ((130, 260), 0),
    ((3, 70, 5), 1),
    ((5, 33_000), 1),
    ((140_001,), 0),
]


@cases("shape, dim", SHAPES)
@cases("dtype", [torch.int8, torch.float32, torch.float64])
def test_the_sort_is_stable(shape, dim, dtype):
    x = sample(shape, dtype)
    x[x > 1] = x[x > 1].round()
    assert_matches_cpu(torch.sort, x, dim=dim, stable=True, descending=dtype == torch.float32)


@cases("dtype", CPU_DTYPES)
@cases("descending", [False, True])
@cases("copies", [2, 300])
def test_special_values(dtype, descending, copies):
    x = special_values(dtype).repeat(copies)
    assert_matches_cpu(torch.sort, x, stable=True, descending=descending)


@cases(
    "x",
    {
        "equal": torch.ones(70_001),
        "sorted": torch.arange(70_001.0),
        "one_outlier": torch.arange(70_001).index_fill(0, torch.tensor(5), 2**62),
        "mostly_zero": sample((70_001,)).relu().floor(),
    },
)
def test_uneven_keys(x):
    assert_matches_cpu(torch.sort, x, stable=True)
    assert_matches_cpu(torch.median, x, 0)


@cases("shape, dim", SHAPES)
def test_ranks(shape, dim):
    def ranks(x):
        k = (shape[dim] + 9) // 10
        return x.topk(k, dim), x.topk(k, dim, largest=False), x.kthvalue(k, dim), x.median(dim)

    assert_matches_cpu(ranks, sample(shape, torch.float64))


@cases("k", [1, 2, 700, 2500])
@cases("dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.int64])
def test_ranks_among_ties_keep_their_order(k, dtype):
    x = small_integers((3, 10_001)).to(dtype)
    x[1] = 1
    if dtype.is_floating_point:
        x[2, 5::3000] = torch.nan
    for largest in (True, False):
        expected = x.sort(stable=True, descending=largest)
        for found, whole in zip(x.to(DEVICE).topk(k, largest=largest), expected, strict=True):
            assert_same_values(found, whole[:, :k])
    assert_same_values(x.to(DEVICE).kthvalue(k).indices, expected.indices[:, k - 1])


@cases("length", [6, 7, 3000])
def test_medians_with_nan(length):
    x = sample((6, length), torch.float64)
    x[1, 2:5] = x[2, 1:] = x[3, ::2] = torch.nan
    assert_matches_cpu(lambda x: (x.median(1), x.nanmedian(1), x.median(), x.nanmedian()), x)


@cases("shape, dim", SHAPES)
def test_mode(shape, dim):
    x = small_integers(shape)
    values, positions = x.to(DEVICE).mode(dim, keepdim=True)
    assert_same_values(values, x.mode(dim, keepdim=True).values, Match.VALUE)
    assert_same_values(values, x.gather(dim, positions.cpu()))


@cases("shape, dim", [((70_001,), None), ((3000, 3), 0), ((2, 500, 2), 1)])
@cases("name", ["unique", "unique_consecutive"])
def test_unique(shape, dim, name):
    x = small_integers(shape, torch.int64)
    assert_matches_cpu(getattr(torch, name), x, dim=dim, return_inverse=True, return_counts=True)
