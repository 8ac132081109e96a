"""`Generator` and the legacy `RandomState`: integers, choices, shuffles and state."""

import builtins
import dataclasses
import math
import operator
from collections.abc import MutableSequence
from typing import Any, SupportsIndex

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._missing import lacking
from torch_ext.numpy._operands import ArrayLike, Operand, operand
from torch_ext.numpy._outputs import Out, deliver, updating
from torch_ext.numpy._promotion import DTypeLike, as_dtype, is_inexact
from torch_ext.numpy._shapes import as_shape, one_axis
from torch_ext.numpy.creation import asnumpy
from torch_ext.numpy.indexing import take
from torch_ext.numpy.random._distributions import Distributions
from torch_ext.numpy.random._draw import Draw, Size, checked, not_negative
from torch_ext.numpy.sets import unique

# Below this share of a population, drawing again after a repeat beats shuffling it all.
_SPARSE_SAMPLE = 1 / 8


def _exact_integers(source: Operand) -> Any:
    """Python's integers on the host, one or an array of them, so that no bound overflows."""
    if not isinstance(source.value, Tensor):
        return int(source.value.real)
    return numpy.frompyfunc(int, 1, 1)(asnumpy(source.unmoved(source.held_dtype)))


def _any(truths: Any) -> bool:
    return truths if isinstance(truths, bool) else bool(truths.any())


def _as_bits(numbers: Any, device: torch.device) -> Tensor:
    if isinstance(numbers, int):
        return operand(numbers % 2**64).on(device, torch.uint64)
    return operand(numpy.asarray(numbers % 2**64, numpy.uint64)).on(device)


class _Sampler(Distributions):
    def __getattr__(self, name: str) -> Any:
        kind = "Generator" if isinstance(self, Generator) else "RandomState"
        is_known = not name.startswith("_") and hasattr(getattr(numpy.random, kind), name)
        raise lacking(f"torch_ext.numpy.random.{kind}", f"numpy.random.{kind}", name, is_known)

    def _integers(
        self, low: ArrayLike, high: ArrayLike | None, size: Size, dtype: DTypeLike, endpoint: bool
    ) -> Tensor:
        wanted = as_dtype(dtype)
        if is_inexact(wanted):
            raise TypeError(f"Unsupported dtype {wanted} for integers")
        ends = [operand(end) for end in ((0, low) if high is None else (low, high))]
        draw = self._begin(size, *ends)[0]
        if 0 in draw.shape:
            return draw.empty(wanted)
        first, last = _exact_integers(ends[0]), _exact_integers(ends[1]) - (not endpoint)
        limits = (
            (0, 1) if wanted == torch.bool else (torch.iinfo(wanted).min, torch.iinfo(wanted).max)
        )
        if _any(first < limits[0]) or _any(last > limits[1]):
            raise ValueError(f"low or high is out of bounds for {wanted}")
        if _any(first > last):
            raise ValueError("low > high" if endpoint else "low >= high")
        span, device = last - first, draw.generator.device
        steps = draw.whole_numbers(span if isinstance(span, int) else _as_bits(span, device))
        return (steps + _as_bits(first, device).long()).to(wanted)

    def bytes(self, length: int) -> builtins.bytes:
        """Random bytes, on the host."""
        return asnumpy(self._integers(256, None, length, torch.uint8, False)).tobytes()

    def _shuffled_range(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._generator, device=self._generator.device)

    def _distinct(self, population: int, count: int) -> Tensor:
        if count > population * _SPARSE_SAMPLE:
            return self._shuffled_range(population)[:count]
        draw = Draw(self._generator, (count + count // 4,), torch.int64)
        found = draw.empty()[:0]
        while len(found) < count:
            found = torch.cat([found, draw.whole_numbers(population - 1)])
            found = found[unique(found, return_index=True)[1].sort().values]
        return found[:count]

    def _weighted(self, weights: Tensor, count: int, replace: bool) -> Tensor:
        draw = Draw(self._generator, (count,), torch.float64)
        if replace:
            running = weights.to(draw.generator.device).cumsum(0)
            return torch.searchsorted(running / running[-1], draw.uniform(), right=True)
        if weights.count_nonzero() < count:
            raise ValueError("Fewer non-zero entries in p than size")
        # The order in which exponential clocks ring is that of draws without replacement.
        times = dataclasses.replace(draw, shape=weights.shape).exponential()
        return (weights.to(times.device) / times).topk(count).indices

    def _choice(
        self, a: ArrayLike, size: Size, replace: bool, p: ArrayLike | None, axis: SupportsIndex
    ) -> Tensor:
        source, shape = operand(a), () if size is None else as_shape(size)
        if source.ndim == 0 and is_inexact(source.dtype):
            raise ValueError("a must be a sequence or an integer")
        population = (
            source.shape[one_axis(axis, source.ndim)] if source.ndim else _exact_integers(source)
        )
        count = math.prod(shape)
        if population <= 0 < count:
            raise ValueError("a cannot be empty, nor below 1, unless no samples are taken")
        weights = None if p is None else _probabilities(p, population)
        if not replace and count > population:
            raise ValueError("Cannot take a larger sample than population when replace is False")
        if weights is not None and count:
            places = self._weighted(weights, count, replace)
        elif replace or not count:
            places = self._integers(population, None, count, torch.int64, False)
        else:
            places = self._distinct(population, count)
        places = places.view(shape)
        return take(source.on(places.device), places, axis) if source.ndim else places

    def permutation(self, x: ArrayLike, axis: SupportsIndex = 0) -> Tensor:
        """A copy with its slices in random order, or that of `arange(x)`."""
        source = operand(x)
        if source.ndim == 0 and not is_inexact(source.dtype):
            return self._shuffled_range(max(_exact_integers(source), 0))
        index = one_axis(axis, source.ndim)
        order = self._shuffled_range(source.shape[index])
        return source.on(order.device).index_select(index, order)

    def shuffle(self, x: Tensor | MutableSequence[Any], axis: SupportsIndex = 0) -> None:
        """Puts the slices of an array, or the items of a list, in random order."""
        if isinstance(x, Tensor | numpy.ndarray):
            if x.ndim == 0:
                raise TypeError("a single number cannot be shuffled")
            with updating(x) as target:
                target.copy_(self.permutation(target, axis))
            return
        if operator.index(axis) != 0:
            raise NotImplementedError("Axis argument is only supported on arrays")
        items = list(x)
        for place, origin in enumerate(self._shuffled_range(len(items)).tolist()):
            x[place] = items[origin]


def _probabilities(p: ArrayLike, population: int) -> Tensor:
    given = not_negative("a probability", p)
    if given.shape != (population,):
        raise ValueError(f"p has shape {given.shape}, but there are {population} to choose from")
    weights = given.unmoved(torch.float64).detach()
    slack = torch.finfo(given.held_dtype if is_inexact(given.dtype) else torch.float64).eps ** 0.5
    checked(
        weights.sum(), lambda total: ~((total - 1).abs() <= slack), "Probabilities do not sum to 1"
    )
    return weights


class Generator(_Sampler):
    """NumPy's `Generator`, on the device's Philox. A bit generator only seeds it."""

    def _check_span(self, span: Tensor) -> None:
        super()._check_span(span)
        not_negative("high - low", span)

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = torch.int64,
        endpoint: bool = False,
    ) -> Tensor:
        """From `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, endpoint)

    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: SupportsIndex = 0,
        shuffle: bool = True,
    ) -> Tensor:
        """A sample of the slices along an axis, or of `arange(a)`."""
        return self._choice(a, size, replace, p, axis)

    def permuted(
        self, x: ArrayLike, *, axis: SupportsIndex | None = None, out: Out = None
    ) -> Tensor:
        """Shuffles each vector along an axis by itself, or all elements."""
        values = operand(x).on(self._generator.device)
        if axis is None:
            return deliver(self.permutation(values.reshape(-1)).view(values.shape), out, "safe")
        index = one_axis(axis, values.ndim)
        keys = Draw(self._generator, values.shape, torch.float64).uniform()
        return deliver(values.gather(index, keys.argsort(index)), out, "safe")

    def spawn(self, n_children: int) -> list["Generator"]:
        """Generators that are independent of this one and of each other."""
        return [Generator(seeds) for seeds in self._seeds.spawn(n_children)]


class RandomState(_Sampler):
    """NumPy's legacy generator. One of these is behind the module's functions."""

    random_sample = Distributions.random

    def seed(self, seed: Any = None) -> None:
        """Starts again. None takes a seed from the system."""
        self._start(seed)

    def get_state(self) -> Tensor:
        """What `set_state` takes. It is not the state of NumPy's Mersenne twister."""
        return self._generator.get_state()

    def set_state(self, state: Tensor) -> None:
        if not isinstance(state, Tensor):
            raise TypeError("the state must be one that get_state gave")
        self._generator.set_state(state)

    def rand(self, *shape: int) -> Tensor:
        return self.random(shape)

    def randn(self, *shape: int) -> Tensor:
        return self.standard_normal(shape)

    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> Tensor:
        """From `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, endpoint=False)

    def random_integers(
        self, low: ArrayLike, high: ArrayLike | None = None, size: Size = None
    ) -> Tensor:
        """From `low` up to and with `high`, or from 1 up to and with `low`."""
        first, last = (1, low) if high is None else (low, high)
        return self._integers(first, last, size, int, endpoint=True)

    def choice(
        self, a: ArrayLike, size: Size = None, replace: bool = True, p: ArrayLike | None = None
    ) -> Tensor:
        """A sample of a vector, or of `arange(a)`."""
        if operand(a).ndim > 1:
            raise ValueError("a must be 1-dimensional")
        return self._choice(a, size, replace, p, 0)


def default_rng(seed: Any = None) -> Generator:
    """A new generator, or the one that is given."""
    return seed if isinstance(seed, Generator) else Generator(seed)
