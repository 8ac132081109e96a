"""The one rule for products: the error that adding their terms in any order can explain.

A term that passes through k roundings of relative size u is off by at most (1 + u)**k - 1 of
itself, and in a sum of n terms none passes through more than n - 1 additions.
"""

import dataclasses
import math

import torch
from harness import DEVICE, to_device
from torch.utils._pytree import tree_leaves, tree_map_only

SCALES = ("alpha", "beta")


@dataclasses.dataclass
class Bound:
    """A result in float64, and how far from it each element's real or imaginary part may be."""

    exact: torch.Tensor
    error: torch.Tensor
    # Elsewhere a term or the result is NaN or infinite, and the rule says nothing.
    applies: torch.Tensor

    def check(self, result):
        assert result.shape == self.exact.shape
        result = widened(result)
        off = result - self.exact
        off = torch.maximum(off.real.abs(), off.imag.abs()) if off.is_complex() else off.abs()
        wrong = self.applies & ~(off <= self.error)
        if wrong.any():
            at = tuple(wrong.nonzero()[0].tolist())
            raise AssertionError(
                f"a product is too far off in {wrong.sum()} of {wrong.numel()} elements: at "
                f"{list(at)} it is {result[at].item()}, and not within {self.error[at]:.3g} of "
                f"{self.exact[at].item()}"
            )


def is_inexact(x):
    return x.is_floating_point() or x.is_complex()


def widened(x):
    """A copy on CPU."""
    dtype = torch.promote_types(x.dtype, torch.float64) if is_inexact(x) else x.dtype
    return x.detach().cpu().to(dtype, copy=True).resolve_conj().resolve_neg()


def size_of(x):
    """Not the modulus, since a complex product may be made of real ones."""
    return abs(x.real) + abs(x.imag) if torch.as_tensor(x).is_complex() else abs(x)


def rounding_error(dtype, count, size):
    """Of this many roundings, each of which may also underflow."""
    info = torch.finfo(dtype)
    return (count * math.log1p(info.eps / 2)).expm1() * size + count * info.tiny * info.eps


def sum_error(dtype, count, size):
    """Half types add in float32, and the float64 that measures the error has its own."""
    adding = torch.promote_types(dtype, torch.float32), torch.float64
    return sum(rounding_error(each, torch.as_tensor(count).double(), size) for each in adding)


def rounded(dtype, exact, error, size, partial_results=0):
    """Adds the error of rounding the result, and this many partial ones, to a half type."""
    if dtype.itemsize == 2:
        error = error + rounding_error(dtype, torch.tensor(partial_results).double(), size + error)
        error = error + rounding_error(dtype, torch.tensor(1).double(), exact.abs() + error)
    return Bound(exact, error, error.isfinite() & exact.to(dtype).isfinite())


def product_bound(function, args, kwargs, dtype, partial_results=0):
    """For a function whose every element is a sum of products of its tensors' elements.

    On their sizes it gives the sum of the terms' sizes, and on ones their number.
    """

    def evaluated(change):
        tensors, options = tree_map_only(torch.Tensor, lambda x: change(widened(x)), (args, kwargs))
        scales = {key: change(widened(scalar(options[key]))) for key in SCALES if key in options}
        return function(*tensors, **options | {key: x.item() for key, x in scales.items()})

    def scalar(number):
        return torch.tensor(
            number, dtype=torch.complex128 if isinstance(number, complex) else torch.float64
        )

    kwargs = {key: value for key, value in kwargs.items() if key != "out"}
    exact, size = evaluated(lambda x: x), evaluated(size_of)
    terms = evaluated(lambda x: torch.ones(x.shape, dtype=torch.float64))
    # Besides the additions: one multiplication for each further factor, and two for a scale.
    count = terms + sum(map(torch.is_tensor, tree_leaves((args, kwargs))))
    error = sum_error(dtype, count * (2 if dtype.is_complex else 1), size)
    return rounded(dtype, exact, error, size, partial_results)


def attention_bound(query, key, value, attn_mask=None, is_causal=False, scale=None):
    """The rule for both products, with the first one's error carried through the softmax."""
    dtype, (length, width) = query.dtype, key.shape[-2:]
    query, key, value = map(widened, (query, key, value))
    scale = max(width, 1) ** -0.5 if scale is None else scale
    scores = query @ key.mT * scale
    mask = torch.zeros(()) if attn_mask is None else widened(attn_mask)
    if is_causal:
        mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if mask.dtype == torch.bool:
        mask = mask.double().log()
    scores = scores + mask
    weights = torch._safe_softmax(scores, -1)

    # The scale may be split between the factors, and the highest score is subtracted.
    size = (query.abs() @ key.abs().mT * abs(scale) + mask.abs()).masked_fill(weights == 0, 0)
    below_highest = -weights.log().masked_fill(weights == 0, 0)
    shift = sum_error(dtype, width + 5, size) + sum_error(dtype, 2, below_highest)
    # Each weight moves by its own score's error, and by the error of the sum that divides it.
    growth = shift.exp() / (weights * (-shift).exp()).sum(-1, keepdim=True) - 1
    moved = (weights * growth).masked_fill(weights == 0, 0) @ value.abs()
    # Two sums over the keys, the exponentials and the division.
    size = weights @ value.abs() + moved
    return rounded(dtype, weights @ value, moved + sum_error(dtype, 2 * length + 8, size), size)


def assert_product_is_right(function, *args, partial_results=0, **kwargs):
    """Its values keep to the rule, and its dtype and strides are CPU's."""
    expected = function(*args, **kwargs)
    result = function(*tree_map_only(torch.Tensor, to_device, args), **kwargs)
    assert (result.device.type, result.dtype) == (DEVICE, expected.dtype)
    assert result.stride() == expected.stride()
    bound = product_bound(function, args, kwargs, expected.dtype, partial_results)
    assert bound.applies.all()
    bound.check(result)
