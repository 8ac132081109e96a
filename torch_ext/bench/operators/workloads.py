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


def huber_loss(x: Tensor, target: Tensor) -> Tensor:
    error = (x - target).abs()
    return torch.where(error < 1, 0.5 * error**2, error - 0.5).mean()


def row_cosine(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(1) / ((a * a).sum(1).sqrt() * (b * b).sum(1).sqrt()).clamp_min(1e-8)


def weighted_columns(x: Tensor, weight: Tensor) -> Tensor:
    return (x * weight.abs()[:, None]).sum(0)


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    return (x * mask).sum(1) / mask.sum(1).clamp_min(1)


def box_overlap(a: Tensor, b: Tensor) -> Tensor:
    def area(box: Tensor) -> Tensor:
        return (box[:, 2] - box[:, 0]) * (box[:, 3] - box[:, 1])

    def shared(axis: int) -> Tensor:
        low = torch.maximum(a[:, None, axis], b[None, :, axis])
        return (torch.minimum(a[:, None, axis + 2], b[None, :, axis + 2]) - low).clamp_min(0)

    both = shared(0) * shared(1)
    return both / (area(a)[:, None] + area(b)[None] - both)


def quantize(x: Tensor) -> Tensor:
    return (x * 127 / x.abs().amax(1, keepdim=True)).round().clamp(-127, 127).to(torch.int8)


def normalize_image(pixels: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    return (pixels.float() / 255 - mean[:, None, None]) / spread[:, None, None]


def game_of_life(cells: Tensor) -> Tensor:
    columns = cells[:-2] + cells[1:-1] + cells[2:]
    around = columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]
    return (around == 3) | ((around == 4) & (cells[1:-1, 1:-1] == 1))


def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    heads = x.view(-1, 64)
    turned = torch.cat([-heads[:, 32:], heads[:, :32]], 1)
    return heads * cos + turned * sin


def hash_buckets(keys: Tensor) -> Tensor:
    keys = (keys ^ (keys >> 15)) * 0x2C1B3C6D
    keys = (keys ^ (keys >> 12)) * 0x297A2D39
    return (keys ^ (keys >> 15)) & 1023
