"""Prices three options on a share from simulated paths.

python examples/numpy_scripts/monte_carlo.py

With `import numpy as np` it runs under NumPy.
"""

import math
from statistics import NormalDist

import torch_ext.numpy as np

SPOT, STRIKE, BARRIER = 100.0, 95.0, 140.0
RATE, VOLATILITY, YEARS = 0.03, 0.2, 1.0


def black_scholes() -> float:
    width = VOLATILITY * math.sqrt(YEARS)
    middle = (math.log(SPOT / STRIKE) + RATE * YEARS) / width
    above, below = (NormalDist().cdf(middle + side * width / 2) for side in (1, -1))
    return SPOT * above - STRIKE * math.exp(-RATE * YEARS) * below


def run(paths: int = 200_000, steps: int = 64) -> dict[str, float]:
    rng = np.random.default_rng(0)
    dt = YEARS / steps
    shocks = rng.standard_normal((paths // 2, steps), dtype=np.float32)
    shocks = np.concatenate([shocks, -shocks])  # Each path and its mirror image.
    returns = (RATE - VOLATILITY**2 / 2) * dt + VOLATILITY * math.sqrt(dt) * shocks
    prices = SPOT * np.exp(np.cumsum(returns, axis=1))

    call = np.maximum(prices[:, -1] - STRIKE, 0)
    payoffs = {
        "European": call,
        "Asian": np.maximum(np.mean(prices, axis=1) - STRIKE, 0),
        "up-and-out": np.where(np.max(prices, axis=1) < BARRIER, call, 0),
    }
    discount = math.exp(-RATE * YEARS)
    return {
        "European, by the formula": black_scholes(),
        **{name: discount * float(np.mean(payoff)) for name, payoff in payoffs.items()},
        "5th percentile of the share": float(np.percentile(prices[:, -1], 5)),
    }


if __name__ == "__main__":
    for name, value in run().items():
        print(f"{name}: {value:.2f}")
