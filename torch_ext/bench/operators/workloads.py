"""Small programs, as their users write them."""

import math

import torch
from torch import Tensor


def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> tuple[Tensor, Tensor]:
    rate, volatility = 0.02, 0.3

    def cdf(d: Tensor) -> Tensor:
        return 0.5 * (1 + torch.erf(d / math.sqrt(2)))

    spread = volatility * torch.sqrt(years)
    d1 = (torch.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
    d2 = d1 - spread
    discounted = strike * torch.exp(-rate * years)
    call = spot * cdf(d1) - discounted * cdf(d2)
    return call, call - spot + discounted


def haversine(lat1: Tensor, lon1: Tensor, lat2: Tensor, lon2: Tensor) -> Tensor:
    lat1, lon1, lat2, lon2 = (torch.deg2rad(angle) for angle in (lat1, lon1, lat2, lon2))
    across = torch.cos(lat1) * torch.cos(lat2) * torch.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * torch.asin(torch.sqrt(torch.sin((lat2 - lat1) / 2) ** 2 + across))


def polynomial(x: Tensor) -> Tensor:
    return 0.02 * x**3 * x**2 - 0.1 * x**2 * x**2 + 0.3 * x**3 + 0.5 * x**2 - 2 * x + 1


def tanh_gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def softmax(x: Tensor) -> Tensor:
    weights = torch.exp(x - x.amax(-1, keepdim=True))
    return weights / weights.sum(-1, keepdim=True)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    mean = x.mean(-1, keepdim=True)
    variance = ((x - mean) ** 2).mean(-1, keepdim=True)
    return (x - mean) / torch.sqrt(variance + 1e-5) * weight + bias


def adam_step(parameter: Tensor, gradient: Tensor, first: Tensor, second: Tensor) -> Tensor:
    beta1, beta2, step = 0.9, 0.999, 10
    first.mul_(beta1).add_(gradient, alpha=1 - beta1)
    second.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
    denominator = (second / (1 - beta2**step)).sqrt().add_(1e-8)
    return parameter.addcdiv_(first, denominator, value=-1e-3 / (1 - beta1**step))


def heat_step(u: Tensor) -> Tensor:
    laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
    return u[1:-1, 1:-1] + 0.2 * laplacian


def nearest_neighbour(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    distances, indices = (a[:, None] - b[None]).square().sum(-1).min(1)
    return distances, indices


def monte_carlo_pi(count: int, device: torch.device) -> Tensor:
    x, y = torch.rand(count, device=device), torch.rand(count, device=device)
    return 4 * (x**2 + y**2 <= 1).float().mean()
