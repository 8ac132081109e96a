"""The rules that choose a histogram's bin width from its data, which is float64 and not empty."""

import math
from collections.abc import Callable

from torch import Tensor

from torch_ext.numpy.quantiles import quantile


def _span(x: Tensor) -> float:
    return float(x.max() - x.min())


def _square_root(x: Tensor) -> float:
    return _span(x) / math.sqrt(len(x))


def _sturges(x: Tensor) -> float:
    return _span(x) / (math.log2(len(x)) + 1)


def _rice(x: Tensor) -> float:
    return _span(x) / (2 * math.pow(len(x), 1 / 3))


def _scott(x: Tensor) -> float:
    return math.pow(24 * math.sqrt(math.pi) / len(x), 1 / 3) * float(x.std(correction=0))


def _freedman_diaconis(x: Tensor) -> float:
    lower, upper = quantile(x, [0.25, 0.75])
    return 2 * float(upper - lower) * math.pow(len(x), -1 / 3)


def _doane(x: Tensor) -> float:
    count, deviation = len(x), float(x.std(correction=0))
    if count <= 2 or deviation == 0:
        return 0
    skewness = float((((x - x.mean()) / deviation) ** 3).mean())
    its_error = math.sqrt(6 * (count - 2) / ((count + 1) * (count + 3)))
    return _span(x) / (1 + math.log2(count) + math.log2(1 + abs(skewness) / its_error))


def _automatic(x: Tensor) -> float:
    return min(max(_freedman_diaconis(x), _square_root(x) / 2), _sturges(x))


def stone(x: Tensor, counts_in: Callable[[int], Tensor]) -> float:
    """Tries each number of bins, and takes the least cross-validated error."""
    count, span = len(x), _span(x)
    if span == 0:
        return 0

    def error(bins: int) -> float:
        shares = counts_in(bins).double() / count
        return (2 - (count + 1) * float((shares * shares).sum())) / (span / bins)

    return span / min(range(1, max(100, math.isqrt(count)) + 1), key=error)


RULES: dict[str, Callable[[Tensor], float]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _rice,
    "scott": _scott,
    "sqrt": _square_root,
    "sturges": _sturges,
}
