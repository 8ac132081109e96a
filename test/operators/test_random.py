"""Random operators: their distributions, and the stream that they draw from.

The seeds are fixed, so a test passes always or never. test_opinfo.py compares these operators'
dtypes, shapes, strides and errors with CPU's.
"""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import DEVICE, Match, assert_same_values, cases, to_device
from inputs import COMPLEX, FLOATS, INTEGERS, WIDE_UNSIGNED, sample

COUNT = 40_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a right sample is further off once in a million.
KOLMOGOROV_BOUND = math.sqrt(math.log(2e6) / 2)


@pytest.fixture(autouse=True)
def seeded():
    torch.ext.manual_seed(0)


def empty(dtype=torch.float32, count=COUNT):
    return torch.empty(count, dtype=dtype, device=DEVICE)


def full(value, dtype=torch.float32):
    return torch.full((COUNT,), value, dtype=dtype, device=DEVICE)


def assert_follows(draws, cdf):
    """The Kolmogorov-Smirnov test, for values that have been rounded to their dtype."""
    values, counts = draws.cpu().double().flatten().unique(return_counts=True)
    assert not values.isnan().any()
    if draws.is_floating_point():
        step = torch.finfo(draws.dtype).eps * values.abs().nan_to_num(posinf=0) + 1e-300
    else:
        step = 0.5
    up_to = counts.cumsum(0) / draws.numel()
    below = up_to - counts / draws.numel()
    distance = max((up_to - cdf(values + step)).max(), (cdf(values - step) - below).max())
    assert distance * math.sqrt(draws.numel()) < KOLMOGOROV_BOUND


def assert_uncorrelated(left, right):
    ranks = torch.stack([x.cpu().double().argsort().argsort() for x in (left, right)])
    assert torch.corrcoef(ranks.double())[0, 1].abs() * math.sqrt(len(left)) < 5


def uniform(low, high):
    return lambda x: ((x - low) / (high - low)).clamp(0, 1)


def normal(mean, std):
    return lambda x: torch.special.ndtr((x - mean) / std)


def integers(low, high):
    return lambda x: uniform(low, high)(x.floor() + 1)


def bernoulli(p):
    return lambda x: (x >= 0) * (1 - p) + (x >= 1) * p


def geometric(p):
    return lambda x: 1 - (1 - p) ** x.floor().clamp(min=0)


CONTINUOUS = {
    "rand": (lambda d: torch.rand(COUNT, dtype=d, device=DEVICE), uniform(0, 1)),
    "rand_like": (lambda d: torch.rand_like(empty(d)), uniform(0, 1)),
    "uniform": (lambda d: empty(d).uniform_(-3, 5), uniform(-3, 5)),
    "randn": (lambda d: torch.randn(COUNT, dtype=d, device=DEVICE), normal(0, 1)),
    "randn_like": (lambda d: torch.randn_like(empty(d)), normal(0, 1)),
    "normal.in_place": (lambda d: empty(d).normal_(-2, 3), normal(-2, 3)),
    "normal": (lambda d: torch.normal(full(-2, d), full(3, d)), normal(-2, 3)),
    "normal.number_std": (lambda d: torch.normal(full(-2, d), 3), normal(-2, 3)),
    "normal.number_mean": (lambda d: torch.normal(-2, full(3, d)), normal(-2, 3)),
    "log_normal": (
        lambda d: empty(d).log_normal_(1, 0.5),
        lambda x: normal(1, 0.5)(x.clamp(min=0).log()),
    ),
    "exponential": (lambda d: empty(d).exponential_(2), lambda x: -(-2 * x.clamp(min=0)).expm1()),
    "cauchy": (lambda d: empty(d).cauchy_(1, 2), lambda x: 0.5 + ((x - 1) / 2).atan() / math.pi),
}
DISCRETE = {
    "randint": (lambda d: torch.randint(3, 10, (COUNT,), dtype=d, device=DEVICE), integers(3, 10)),
    "randint_like": (lambda d: torch.randint_like(empty(d), 100), integers(0, 100)),
    "bernoulli.number": (lambda d: empty(d).bernoulli_(0.3), bernoulli(0.3)),
    "bernoulli.tensor": (lambda d: empty(d).bernoulli_(full(0.75)), bernoulli(0.75)),
    "geometric": (lambda d: empty(d).geometric_(0.3), geometric(0.3)),
}
DRAWS = {
    **{name: draw for name, (draw, _) in (CONTINUOUS | DISCRETE).items()},
    "multinomial": lambda d: torch.multinomial(full(1, d)[:50], 100, replacement=True),
    "multinomial.distinct": lambda d: torch.multinomial(full(1, d)[:50], 20),
    "randperm": lambda d: torch.randperm(50, dtype=d, device=DEVICE),
    "dropout": lambda d: F.dropout(full(1, d)),
}


@cases("dtype", FLOATS)
@cases("name", CONTINUOUS.keys())
def test_continuous(name, dtype):
    draw, cdf = CONTINUOUS[name]
    values = draw(dtype)
    assert values.dtype == dtype
    assert_follows(values, cdf)


@cases("dtype", [*INTEGERS, *WIDE_UNSIGNED, *FLOATS])
@cases("name", DISCRETE.keys())
def test_discrete(name, dtype):
    draw, cdf = DISCRETE[name]
    values = draw(dtype).cpu()
    assert values.dtype == dtype
    assert_same_values(values.long().to(dtype), values)
    assert_follows(values.long(), cdf)


@cases("name", CONTINUOUS.keys())
def test_neighbours_and_calls_are_independent(name):
    first, second = (DRAWS[name](torch.float32).cpu() for _ in range(2))
    assert_uncorrelated(first, second)
    for lag in (1, 2, 16, COUNT // 2):
        assert_uncorrelated(first[lag:], first[:-lag])
        assert_uncorrelated(first[lag:].abs(), first[:-lag].abs())


@cases("dtype", COMPLEX)
@cases(
    "draw, cdf",
    {
        "rand_like": (torch.rand_like, uniform(0, 1)),
        "uniform": (lambda x: x.uniform_(-3, 5), uniform(-3, 5)),
        "randn_like": (torch.randn_like, normal(0, math.sqrt(0.5))),
    },
)
def test_complex(draw, cdf, dtype):
    values = draw(empty(dtype)).cpu()
    assert_follows(values.real, cdf)
    assert_follows(values.imag, cdf)
    assert_uncorrelated(values.real, values.imag)


@cases("dtype", FLOATS)
def test_ranges_are_half_open(dtype):
    for low, high in [(0, 1), (-1, 0), (100, 101)]:
        values = empty(dtype).uniform_(low, high).cpu()
        assert low <= values.min() and values.max() < high
    assert empty(dtype).exponential_().cpu().isfinite().all()


@cases("dtype", FLOATS)
def test_bernoulli_follows_each_probability(dtype):
    p = torch.tensor([0, 0.125, 0.5, 1], dtype=dtype)
    draws = torch.bernoulli(to_device(p).expand(COUNT, 4)).cpu()
    assert not draws[:, 0].any() and draws[:, 3].all()
    for column, probability in zip(draws.T, p.tolist(), strict=True):
        assert_follows(column.long(), bernoulli(probability))


# A range that does not divide 2^32 or 2^64 shows a bias from taking too few bits.
@cases("low, high", [(-(2**62), 2**62), (0, 3 * 2**30), (-5, 3 * 2**40), (0, 3 * 2**26)])
def test_randint_over_wide_ranges(low, high):
    values = torch.randint(low, high, (COUNT,), device=DEVICE).cpu()
    assert low <= values.min() and values.max() < high
    assert_follows(values, integers(low, high))
    assert_follows(values % 4, integers(0, 4))


WEIGHTS = torch.tensor([0, 4, 1, 0, 2, 3, 0])


def weighted(weights):
    totals = F.pad(weights.double().cumsum(0), (1, 0))
    return lambda x: (totals / totals[-1])[(x.floor().long() + 1).clamp(0, len(weights))]


@cases("dtype", FLOATS)
def test_multinomial_with_replacement(dtype):
    rows = torch.stack([WEIGHTS, WEIGHTS.flip(0)])
    draws = torch.multinomial(to_device(rows.to(dtype)), COUNT, replacement=True).cpu()
    for row, weights in zip(draws, rows, strict=True):
        assert weights[row].all()
        assert_follows(row, weighted(weights))


@cases("dtype", FLOATS)
def test_multinomial_without_replacement(dtype):
    draws = torch.multinomial(to_device(WEIGHTS.to(dtype)).expand(COUNT // 4, -1), 4).cpu()
    assert (draws.sort().values == WEIGHTS.nonzero().flatten()).all()
    assert_follows(draws[:, 0], weighted(WEIGHTS))
    assert_follows(draws[draws[:, 0] == 1, 1], weighted(WEIGHTS * (torch.arange(7) != 1)))


def test_gradients_of_normal():
    mean, std = (full(value, torch.float64)[:9].requires_grad_() for value in (-2, 3))
    values = torch.normal(mean, std)
    values.sum().backward()
    # PyTorch defines both as zero: reparameterizing is left to torch.distributions.
    assert not mean.grad.cpu().any() and not std.grad.cpu().any()


@cases("name", DRAWS.keys())
def test_the_state_decides_the_draws(name):
    def draw():
        return DRAWS[name](torch.float32).cpu()

    cpu_state = torch.get_rng_state()
    first, state, second = draw(), torch.ext.get_rng_state(), draw()
    assert not torch.equal(first, second)
    torch.ext.set_rng_state(state)
    assert_same_values(draw(), second)
    torch.ext.manual_seed(0)
    assert_same_values(draw(), first)
    torch.ext.manual_seed(2**32)
    assert not torch.equal(draw(), first)
    assert torch.equal(torch.get_rng_state(), cpu_state)


def test_a_generator_of_ones_own():
    generator = torch.Generator(DEVICE).manual_seed(1)
    state = generator.get_state()
    first = torch.rand(9, device=DEVICE, generator=generator)
    assert_same_values(torch.rand(9, device=DEVICE, generator=generator.set_state(state)), first)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(9, device=DEVICE, generator=torch.Generator())


def philox(counters, key):
    """Philox4x32-10 as its paper defines it. Takes and gives four arrays of 32-bit words."""
    words, keys = [np.asarray(x, np.uint64) for x in counters], [key % 2**32, key >> 32]
    for _ in range(10):
        high0, low0 = np.divmod(words[0] * 0xD2511F53, 2**32)
        high1, low1 = np.divmod(words[2] * 0xCD9E8D57, 2**32)
        words = [high1 ^ words[1] ^ keys[0], low1, high0 ^ words[3] ^ keys[1], low0]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return words


def test_the_reference_gives_the_published_answer():
    counter = [[0x243F6A88], [0x85A308D3], [0x13198A2E], [0x03707344]]
    words = np.concatenate(philox(counter, 0x299F31D0_A4093822))
    assert words.tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@cases("dtype", [torch.float32, torch.float64])
@cases("seed, offset", [(0, 0), (7, 12), (2**63 + 2**40 + 5, 2**32 - 100)])
def test_the_uniform_stream_is_philox(seed, offset, dtype):
    """So it is the same on both targets."""
    count = 1031
    high, low = np.divmod(offset + np.arange(count, dtype=np.uint64), 2**32)
    first, second, *_ = philox([low, high, 0 * low, 0 * low], seed)
    digits = 1 - round(math.log2(torch.finfo(dtype).eps))
    expected = ((second << 32 | first) >> 64 - digits) / 2**digits

    generator = torch.Generator(DEVICE).manual_seed(seed).set_offset(offset)
    values = empty(dtype, count).uniform_(generator=generator)
    assert_same_values(values, torch.from_numpy(expected).to(dtype))
    assert generator.get_offset() >= offset + count


@cases("name", ["uniform_", "normal_", "exponential_"])
def test_draws_follow_row_major_positions(name):
    def draw(x):
        torch.ext.manual_seed(1)
        return getattr(x, name)()

    base = torch.zeros(70, 66, device=DEVICE)
    expected = draw(empty(count=33 * 70)).view(33, 70)
    assert_same_values(draw(base[:, ::2].T), expected)
    assert not base.cpu()[:, 1::2].any()


def test_a_draw_that_is_never_read_still_advances_the_stream():
    kept = [torch.rand(100, device=DEVICE) for _ in range(2)]
    torch.ext.manual_seed(0)
    torch.rand(100, device=DEVICE)
    assert_same_values(torch.rand(100, device=DEVICE), kept[1])


DROPOUTS = {
    "dropout": (F.dropout, (COUNT, 1)),
    "dropout2d": (F.dropout2d, (COUNT // 4, 4, 2, 1)),
    "dropout3d": (F.dropout3d, (COUNT // 4, 4, 2, 1, 1)),
    "alpha_dropout": (F.alpha_dropout, (COUNT, 1)),
    "feature_alpha_dropout": (F.feature_alpha_dropout, (COUNT // 4, 4, 2)),
}


@cases("dropout, shape", DROPOUTS)
def test_dropout(dropout, shape):
    """Drops whole channels, as often as asked, and gives the two values that CPU gives."""
    x = torch.ones(shape, device=DEVICE, requires_grad=True)
    result = dropout(x, 0.25, training=True)
    result.sum().backward()
    channels, gradient = (tensor.detach().cpu().view(COUNT, -1) for tensor in (result, x.grad))
    assert (channels == channels[:, :1]).all()
    expected = dropout(torch.ones(shape), 0.25, training=True).unique()
    assert_same_values(channels.unique(), expected, Match.CLOSE)
    kept = channels == channels.max()
    assert_follows(kept[:, 0].long(), bernoulli(0.75))
    assert_same_values(gradient != 0, kept)


def test_rrelu():
    assert_follows(F.rrelu(full(-1), 0.125, 0.5, training=True), uniform(-0.5, -0.125))


def test_dropout_in_attention():
    """With equal keys and the identity as values, the result is the mask over the weights."""
    zeros, identity = torch.zeros(1, 200, 200, device=DEVICE), torch.eye(200, device=DEVICE)[None]
    weights = F.scaled_dot_product_attention(zeros, zeros, identity, dropout_p=0.25).cpu()
    assert_same_values(weights.unique(), torch.tensor([0, 1 / 200 / 0.75]), Match.CLOSE)
    assert_follows((weights > 0).long(), bernoulli(0.75))


@cases("name", ["fractional_max_pool2d", "fractional_max_pool3d"])
def test_fractional_pooling_picks_at_random(name):
    x = sample((1, 1, *[9] * int(name[-2]))).repeat_interleave(50, 1)
    result = getattr(F, name)(to_device(x), 2, output_size=4, return_indices=True)
    values, indices = (tensor.cpu().flatten(2) for tensor in result)
    assert_same_values(values, x.flatten(2).gather(2, indices))
    assert len(indices.unique(dim=1)[0]) > 1


@cases("name", ["svd_lowrank", "pca_lowrank"])
def test_low_rank_factors_give_the_matrix_back(name):
    x = sample((9, 3), torch.float64) @ sample((3, 7), torch.float64, seed=1)
    x -= x.mean(0)
    u, s, v = getattr(torch, name)(to_device(x), q=4)
    assert_same_values(u * s @ v.T, x, Match.CLOSE)
