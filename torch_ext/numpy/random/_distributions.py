"""The distributions that `Generator` and `RandomState` share, as formulas that fuse."""

import dataclasses
import itertools
import math
import warnings
from typing import Any

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._operands import CURRENT_DEVICE, ArrayLike, Operand, operand, result_dtype
from torch_ext.numpy._outputs import Out, deliver, destination_of
from torch_ext.numpy._promotion import DTypeLike, as_dtype, inexact, is_inexact, widened
from torch_ext.numpy._shapes import as_shape, broadcast
from torch_ext.numpy.linalg import cholesky, eigh
from torch_ext.numpy.random._draw import (
    Draw,
    Size,
    checked,
    not_negative,
    positive,
    until_accepted,
    within,
)

# NumPy's limit, at which a count still fits int64.
_LARGEST_RATE = 2.0**63 - 10 * 2**31.5
_LARGEST_COUNT = math.nextafter(2.0**63, 0)


class Distributions:
    def __init__(self, seed: Any = None) -> None:
        self._start(seed)

    def _start(self, seed: Any) -> None:
        if isinstance(seed, numpy.random.Generator):
            seed = seed.bit_generator
        if isinstance(seed, numpy.random.BitGenerator):
            # Its output, since one that has jumped or advanced keeps its seed.
            seed = seed.random_raw(4).tolist()
        if not isinstance(seed, numpy.random.SeedSequence):
            seed = numpy.random.SeedSequence(seed.tolist() if isinstance(seed, Tensor) else seed)
        self._seeds = seed
        # It is made at the first draw, so that an import does not start the device.
        self._made: torch.Generator | None = None

    @property
    def _generator(self) -> torch.Generator:
        if self._made is None:
            device = torch.empty(0, device=CURRENT_DEVICE).device
            key = int(self._seeds.generate_state(1, numpy.uint64)[0])
            self._made = torch.Generator(device).manual_seed(key)
        return self._made

    def _begin(
        self, size: Size, *parameters: ArrayLike | Operand, dtype: torch.dtype | None = None
    ) -> tuple[Draw, list[Tensor]]:
        sources = [operand(parameter) for parameter in parameters]
        if any(source.dtype.is_complex for source in sources):
            raise TypeError("a distribution's parameters must be real")
        shapes = [source.shape for source in sources]
        shape = broadcast(*shapes) if size is None else as_shape(size)
        if broadcast(shape, *shapes) != shape:
            raise ValueError(f"size {shape} is not compatible with parameters of shapes {shapes}")
        dtype = dtype or widened(inexact(result_dtype(operand(0.0), *sources)))
        draw = Draw(self._generator, shape, dtype)
        return draw, [source.on(draw.generator.device, dtype) for source in sources]

    def _standard(
        self, size: Size, dtype: DTypeLike | None, out: Out, *parameters: Operand
    ) -> tuple[Draw, list[Tensor]]:
        if (destination := destination_of(out)) is not None:
            size = destination.shape if size is None else size
            dtype = operand(destination).dtype if dtype is None else dtype
        wanted = None if dtype is None else as_dtype(dtype)
        if wanted is not None and not wanted.is_floating_point:
            raise TypeError(f"Unsupported dtype {wanted}: this distribution gives real floats")
        return self._begin(size, *parameters, dtype=wanted)

    def random(self, size: Size = None, dtype: DTypeLike | None = None, out: Out = None) -> Tensor:
        """Uniform in [0, 1)."""
        return deliver(self._standard(size, dtype, out)[0].uniform(), out, "no")

    def standard_normal(
        self, size: Size = None, dtype: DTypeLike | None = None, out: Out = None
    ) -> Tensor:
        return deliver(self._standard(size, dtype, out)[0].normal(), out, "no")

    def standard_exponential(
        self,
        size: Size = None,
        dtype: DTypeLike | None = None,
        method: str = "zig",
        out: Out = None,
    ) -> Tensor:
        return deliver(self._standard(size, dtype, out)[0].exponential(), out, "no")

    def standard_gamma(
        self, shape: ArrayLike, size: Size = None, dtype: DTypeLike | None = None, out: Out = None
    ) -> Tensor:
        draw, (k,) = self._standard(size, dtype, out, not_negative("shape", shape))
        return deliver(draw.gamma(k), out, "no")

    def standard_cauchy(self, size: Size = None) -> Tensor:
        return self._begin(size)[0].cauchy()

    def standard_t(self, df: ArrayLike, size: Size = None) -> Tensor:
        draw, (freedom,) = self._begin(size, positive("df", df))
        return draw.normal() * (freedom / draw.chisquare(freedom)).sqrt()

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (start, stop) = self._begin(size, low, high)
        self._check_span(_difference(high, low))
        values = start + (stop - start) * draw.uniform()
        # In float32, rounding would often reach the open end.
        return torch.where(values == stop, start, values)

    def _check_span(self, span: Tensor) -> None:
        if not span.isfinite().all():
            raise OverflowError("high - low range exceeds valid bounds")

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, loc, not_negative("scale", scale))
        return centre + width * draw.normal()

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, mean, not_negative("sigma", sigma))
        return (centre + width * draw.normal()).exp()

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, loc, not_negative("scale", scale))
        return centre + width * draw.signs() * draw.exponential()

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, loc, not_negative("scale", scale))
        return centre + width * draw.exponential().expm1().log()

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, loc, not_negative("scale", scale))
        return centre - width * draw.exponential().log()

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (width,) = self._begin(size, not_negative("scale", scale))
        return width * draw.exponential()

    def rayleigh(self, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        draw, (width,) = self._begin(size, not_negative("scale", scale))
        return width * (2 * draw.exponential()).sqrt()

    def weibull(self, a: ArrayLike, size: Size = None) -> Tensor:
        draw, (k,) = self._begin(size, not_negative("a", a))
        return torch.where(k == 0, 0, (draw.exponential().log() / k).exp())

    def pareto(self, a: ArrayLike, size: Size = None) -> Tensor:
        draw, (k,) = self._begin(size, positive("a", a))
        return (draw.exponential() / k).expm1()

    def power(self, a: ArrayLike, size: Size = None) -> Tensor:
        draw, (k,) = self._begin(size, positive("a", a))
        return (-draw.exponential() / k).exp()

    def triangular(
        self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = None
    ) -> Tensor:
        draw, (low, peak, high) = self._begin(size, left, mode, right)
        not_negative("mode - left", _difference(mode, left))
        not_negative("right - mode", _difference(right, mode))
        positive("right - left", _difference(right, left))
        place = draw.uniform() * (high - low)
        rising = low + (place * (peak - low)).sqrt()
        falling = high - ((high - low - place) * (high - peak)).sqrt()
        return torch.where(place <= peak - low, rising, falling)

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Size = None) -> Tensor:
        draw, (centre, width) = self._begin(size, positive("mean", mean), positive("scale", scale))
        # The two roots of Michael, Schucany and Haas are the mean over and times this ratio.
        half = centre * draw.normal().square() / (2 * width)
        ratio = 1 + half + (half * (half + 2)).sqrt()
        return torch.where(draw.uniform() * (1 + ratio) <= ratio, centre / ratio, centre * ratio)

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Size = None) -> Tensor:
        parameters = operand(mu), not_negative("kappa", kappa)
        dtype = self._begin(size, *parameters)[0].dtype
        draw, (centre, k) = self._begin(size, *parameters, dtype=torch.float64)
        # Best and Fisher's method, where it does not cancel. Beyond that, the limit is normal.
        tame = k.clamp(1e-8, 1e6)
        tau = 1 + (1 + 4 * tame * tame).sqrt()
        rho = 2 * tame / (tau + (2 * tau).sqrt())
        r = (1 + rho * rho) / (2 * rho)

        def propose() -> tuple[Tensor, Tensor]:
            z = (math.pi * draw.uniform()).cos()
            cosine = ((1 + r * z) / (r + z)).clamp(-1, 1)
            c = tame * (r - cosine)
            return cosine, ~(c.log() + draw.exponential() + 1 < c)

        angle = until_accepted(propose).acos() * draw.signs()
        angle = centre + torch.where(k > 1e6, draw.normal() / k.sqrt(), angle)
        return ((angle + math.pi) % math.tau - math.pi).to(dtype)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Tensor:
        parameters = not_negative("shape", shape), not_negative("scale", scale)
        draw, (k, width) = self._begin(size, *parameters)
        return width * draw.gamma(k)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = None) -> Tensor:
        draw, (first, second) = self._begin(size, positive("a", a), positive("b", b))
        return (draw.log_gamma(first) - draw.log_gamma(second)).sigmoid()

    def chisquare(self, df: ArrayLike, size: Size = None) -> Tensor:
        draw, (freedom,) = self._begin(size, positive("df", df))
        return draw.chisquare(freedom)

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Size = None) -> Tensor:
        draw, (top, bottom) = self._begin(size, positive("dfnum", dfnum), positive("dfden", dfden))
        return (draw.chisquare(top) * bottom) / (draw.chisquare(bottom) * top)

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: Size = None) -> Tensor:
        draw, (freedom, shift) = self._begin(size, positive("df", df), not_negative("nonc", nonc))
        return draw.chisquare(freedom + 2 * draw.poisson(shift / 2))

    def noncentral_f(
        self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = None
    ) -> Tensor:
        parameters = positive("dfnum", dfnum), positive("dfden", dfden), not_negative("nonc", nonc)
        draw, (top, bottom, shift) = self._begin(size, *parameters)
        numerator = draw.chisquare(top + 2 * draw.poisson(shift / 2))
        return (numerator * bottom) / (draw.chisquare(bottom) * top)

    def poisson(self, lam: ArrayLike = 1.0, size: Size = None) -> Tensor:
        rates = within("lam", lam, "[]", 0, _LARGEST_RATE)
        draw, (rate,) = self._begin(size, rates, dtype=torch.float64)
        return draw.poisson(rate).long()

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Tensor:
        parameters = _trials(n), within("p", p, "[]", 0, 1)
        draw, (count, chance) = self._begin(size, *parameters, dtype=torch.float64)
        return draw.binomial(count.trunc(), chance).long()

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Tensor:
        parameters = within("n", n, "()", 0, math.inf), within("p", p, "(]", 0, 1)
        draw, (count, chance) = self._begin(size, *parameters, dtype=torch.float64)
        rate = draw.gamma(count) * ((1 - chance) / chance)
        return draw.poisson(rate.clamp(max=_LARGEST_RATE)).long()

    def geometric(self, p: ArrayLike, size: Size = None) -> Tensor:
        draw, (chance,) = self._begin(size, within("p", p, "(]", 0, 1), dtype=torch.float64)
        return (draw.exponential() / -(-chance).log1p()).ceil().clamp(1, _LARGEST_COUNT).long()

    def logseries(self, p: ArrayLike, size: Size = None) -> Tensor:
        draw, (chance,) = self._begin(size, within("p", p, "[)", 0, 1), dtype=torch.float64)
        # Kemp's mixture of geometric distributions.
        ratio = -(draw.uniform() * (-chance).log1p()).expm1()
        return (1 - draw.exponential() / ratio.log()).clamp(max=_LARGEST_COUNT).long()

    def zipf(self, a: ArrayLike, size: Size = None) -> Tensor:
        draw, (k,) = self._begin(size, within("a", a, "(]", 1, math.inf), dtype=torch.float64)
        slope = (k - 1).clamp(max=1000)
        # Devroye's method, with proposals only where they fit int64.
        reach = -(-slope * math.log(_LARGEST_COUNT)).expm1()

        def propose() -> tuple[Tensor, Tensor]:
            x = (-(-reach * draw.uniform()).log1p() / slope).exp().floor().clamp(1, _LARGEST_COUNT)
            odds = x * -(-slope * x.reciprocal().log1p()).expm1()
            return x, draw.uniform() * odds <= -(-slope * math.log(2)).expm1()

        return until_accepted(propose).long()

    def dirichlet(self, alpha: ArrayLike, size: Size = None) -> Tensor:
        weights = not_negative("alpha", alpha)
        if weights.ndim != 1:
            raise ValueError(f"alpha must be 1-d, but has shape {weights.shape}")
        draw, (k,) = self._begin((*_batch(size), *weights.shape), weights)
        return draw.log_gamma(k).softmax(-1).masked_fill(k == 0, 0)

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Size = None) -> Tensor:
        given = within("pvals", pvals, "[]", 0, 1)
        if given.ndim == 0 or given.shape[-1] == 0:
            raise ValueError("pvals must have at least 1 dimension, and at least 1 element")
        chances = given.unmoved(torch.float64)[..., :-1]
        used = chances.sum(-1, keepdim=True)
        slack = max(1e-12, 4 * torch.finfo(given.held_dtype).eps if is_inexact(given.dtype) else 0)
        checked(used, lambda total: total > 1 + slack, "sum(pvals[:-1]) > 1.0")
        draw, (count, _) = self._begin(size, _trials(n), used[..., 0], dtype=torch.float64)
        # Each step splits the counts between the two halves of their categories.
        padding = used.new_zeros(
            *used.shape[:-1], 2 ** chances.shape[-1].bit_length() - given.shape[-1]
        )
        levels = [torch.cat([chances, (1 - used).clamp(min=0), padding], -1).to(count.device)]
        while levels[-1].shape[-1] > 1:
            levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
        counts = count.trunc().expand(draw.shape)[..., None].clone()
        for both, halves in itertools.pairwise(reversed(levels)):
            share = (halves[..., ::2] / both).nan_to_num(0)
            first = dataclasses.replace(draw, shape=counts.shape).binomial(counts, share)
            counts = torch.stack([first, counts - first], -1).flatten(-2)
        return counts[..., : given.shape[-1]].long()

    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Tensor:
        centre, spread = operand(mean), operand(cov)
        if centre.ndim != 1 or spread.shape != centre.shape * 2:
            raise ValueError(f"a mean of shape {centre.shape} does not fit cov of {spread.shape}")
        if check_valid not in ("warn", "raise", "ignore"):
            raise ValueError("check_valid must equal 'warn', 'raise', or 'ignore'")
        if method not in ("svd", "eigh", "cholesky"):
            raise ValueError("method must be one of 'svd', 'eigh' or 'cholesky'")
        dtype = self._begin(None, centre, spread)[0].dtype
        draw, (offset,) = self._begin((*_batch(size), *centre.shape), centre, dtype=dtype)
        matrix = spread.on(offset.device, torch.float64)
        if method == "cholesky":
            return offset + draw.normal() @ cholesky(matrix).T.to(dtype)
        values, vectors = eigh(matrix)
        factor = vectors * values.abs().sqrt()
        if check_valid != "ignore" and len(matrix):
            held = spread.held_dtype if is_inexact(spread.dtype) else torch.float64
            rounding = 4 * torch.finfo(held).eps * values.abs().max()
            if not (
                (factor @ factor.T - matrix).abs() <= tol * (1 + matrix.abs()) + rounding
            ).all():
                complaint = "covariance is not symmetric positive-semidefinite."
                if check_valid == "raise":
                    raise ValueError(complaint)
                warnings.warn(complaint, RuntimeWarning, stacklevel=2)
        return offset + draw.normal() @ factor.T.to(dtype)


def _batch(size: Size) -> tuple[int, ...]:
    return () if size is None else as_shape(size)


def _trials(n: ArrayLike) -> Operand:
    if is_inexact(operand(n).dtype) and operand(n).ndim:
        raise TypeError("n must hold integers")
    # The sampler counts in float64.
    return within("n", operand(n).unmoved(torch.float64), "[]", 0, 2**53)


def _difference(first: ArrayLike, second: ArrayLike) -> Tensor:
    """On the host, unless one of them is on the device."""
    a, b = (operand(value).unmoved(torch.float64) for value in (first, second))
    return a.to(b.device) - b if a.is_cpu else a - b.to(a.device)
