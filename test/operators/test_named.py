"""Named dimensions, on the PyTorch versions that have them."""

import pytest
import torch
from harness import Match, assert_matches_cpu, assert_refused_like_cpu, cases
from inputs import sample, small_integers

pytestmark = pytest.mark.skipif(
    not hasattr(torch.Tensor, "refine_names"), reason="PyTorch 2.13 dropped named tensors"
)


def empty_out(x, dtype=None):
    return torch.empty(0, dtype=dtype, device=x.device)


FUNCTIONS = {
    "min": lambda x: torch.min(x),
    "min_dim": lambda x: torch.min(x, "C"),
    "max_dim": lambda x: torch.max(x, "N"),
    "min_keepdim": lambda x: torch.min(x, "W", keepdim=True),
    "min_by_position": lambda x: torch.min(x, 1),
    "min_out": lambda x: torch.min(x, "C", out=(empty_out(x), empty_out(x, torch.int64))),
    "sum": lambda x: x.sum(["N", "W"]),
    "mean": lambda x: x.mean("C", keepdim=True),
    "neg": torch.neg,
    "neg_in_place": torch.Tensor.neg_,
    "neg_out": lambda x: torch.neg(x, out=empty_out(x)),
    "abs": torch.abs,
    "exp": torch.exp,
    "relu": torch.relu,
    "clamp": lambda x: x.clamp(-1, 1),
    "isnan": torch.isnan,
    "isfinite": torch.isfinite,
    "add_broadcast": lambda x: x + x.sum("N"),
    "mul_unnamed": lambda x: x.rename(None) * x,
    "pow": lambda x: x**2,
    "lt": lambda x: x < 1,
    "fill": lambda x: x.fill_(3),
    "cast": lambda x: x.double(),
    "transposed_copy": lambda x: x.transpose("N", "W").contiguous(),
    "round_trip": lambda x: x.cpu().to(x.device, copy=True),
}


def on_named(function):
    def call(x):
        result = function(x.refine_names("N", "C", "W"))
        tensors = result if isinstance(result, tuple) else [result]
        return [(tensor.names, tensor.rename(None)) for tensor in tensors]

    return call


@cases("function", FUNCTIONS)
def test_names_propagate(function):
    assert_matches_cpu(on_named(function), small_integers((3, 4, 5)), match=Match.CLOSE)


@cases(
    "function",
    {
        "unknown_name": lambda x: torch.min(x, "H"),
        "clashing_names": lambda x: x + x.rename(W="H"),
    },
)
def test_bad_names_are_refused(function):
    assert_refused_like_cpu(on_named(function), sample((3, 4, 5)))
