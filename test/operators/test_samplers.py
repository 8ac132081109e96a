"""The gamma, Dirichlet, Poisson and binomial samplers, and their gradients."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, cases
from inputs import FLOATS

COUNT = 20_000


def filled(value, dtype=torch.float64, count=COUNT):
    return torch.full((count,), value, dtype=dtype, device=DEVICE)


def assert_follows(samples, distribution):
    """The distance of Kolmogorov and Smirnov, which chance exceeds once in a million times."""
    points, counts = samples.cpu().double().unique(return_counts=True)
    distance = (counts.cumsum(0) / len(samples) - distribution(points)).abs().max()
    assert distance < 2.7 / len(samples) ** 0.5


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@cases("shape", [0.05, 0.9, 1.0, 4.5, 1e5])
def test_gamma(shape):
    samples = torch._standard_gamma(filled(shape))
    assert_follows(samples, lambda x: torch.igamma(torch.full_like(x, shape), x))


@cases("rate", [0.2, 9.9, 10.0, 77.0, 1e9])
def test_poisson(rate):
    samples = torch.poisson(filled(rate))
    assert_follows(samples, lambda k: torch.igammac(k + 1, torch.full_like(k, rate)))


@cases("trials, chance", [(1, 0.3), (19, 0.5), (20, 0.5), (200, 0.98), (500, 0.7), (5000, 0.01)])
def test_binomial(trials, chance):
    counts = torch.arange(trials + 1.0, dtype=torch.float64)
    exact = torch.distributions.Binomial(trials, counts.new_tensor(chance)).log_prob(counts).exp()
    samples = torch.binomial(filled(trials), filled(chance))
    assert_follows(samples, lambda k: exact.cumsum(0)[k.long()])


def test_dirichlet():
    """With these shapes, the first part's distribution function is a power."""
    samples = torch._sample_dirichlet(torch.tensor([0.3, 0.25, 0.75]).expand(COUNT, 3).to(DEVICE))
    assert_follows(samples[:, 0], lambda x: x**0.3)
    torch.testing.assert_close(samples.sum(1).cpu(), torch.ones(COUNT))


@cases("dtype", FLOATS)
def test_samples_stay_inside_their_support(dtype):
    shapes = filled(1e-3, dtype, 512)
    gamma, parts = torch._standard_gamma(shapes), torch._sample_dirichlet(shapes.view(-1, 2))
    assert (gamma.dtype, parts.dtype) == (dtype, dtype)
    assert gamma.min() > 0
    assert parts.min() > 0
    assert parts.max() < 1


def test_edges():
    count = torch.tensor([0, -1, 5, 5, 5, 5, 5.0])
    chance = torch.tensor([0.5, 0.5, 0, 1, -1, 2, torch.nan])
    assert_matches_cpu(torch.binomial, count, chance)
    assert_matches_cpu(torch.poisson, torch.zeros(3))
    assert_matches_cpu(torch._standard_gamma, torch.zeros(3))
    assert_matches_cpu(torch.poisson, torch.ones(0, 2))
    with pytest.raises(RuntimeError, match="expected rate to be non-negative"):
        torch.poisson(filled(-1.0, count=3)).cpu()


@cases(
    "sampler",
    {
        "gamma": torch._standard_gamma,
        "poisson": torch.poisson,
        "binomial": lambda x, **options: torch.binomial(x, x / 90, **options),
    },
)
def test_the_stream_follows_the_generator_and_not_the_layout(sampler):
    x = torch.arange(1.0, 61).view(6, 10).to(DEVICE)
    generator = torch.Generator(DEVICE)
    first = sampler(x, generator=generator.manual_seed(5)).tolist()
    assert sampler(x, generator=generator).tolist() != first
    assert sampler(x.t().contiguous().t(), generator=generator.manual_seed(5)).tolist() == first


def shapes():
    return 10 ** (4 * torch.rand(3000, dtype=torch.float64) - 1.5)


def test_gamma_gradient():
    shape = shapes()
    assert_matches_cpu(
        torch._standard_gamma_grad, shape, torch._standard_gamma(shape), match=Match.CLOSE
    )


def test_dirichlet_gradient():
    a, b = shapes(), shapes()
    x = torch.distributions.Beta(a, b).sample().clamp(1e-9, 1 - 1e-9)
    assert_matches_cpu(torch._dirichlet_grad, x, a, a + b, match=Match.CLOSE)


def test_rsample_has_the_means_gradient():
    a, b = (torch.tensor(x, device=DEVICE, requires_grad=True) for x in (2.0, 3.0))
    torch.distributions.Beta(a, b).rsample((4000,)).mean().backward()
    assert [a.grad.item(), b.grad.item()] == pytest.approx([3 / 25, -2 / 25], rel=0.05)
