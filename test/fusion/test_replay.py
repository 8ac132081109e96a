"""A repeated call replays what it recorded, and only if nothing that matters has changed."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases, fallback
from inputs import sample
from torch.nn import functional

from torch_ext import _C
from torch_ext.testing.trees import named_tensors

CALLS = {
    "add": lambda x, y: x + y,
    "number": lambda x, y: x * 2.5,
    "in place": lambda x, y: x.add_(y, alpha=2),
    "itself": lambda x, y: x.mul_(x),
    "relu": lambda x, y: x.relu(),
    "gelu": lambda x, y: functional.gelu(x, approximate="tanh"),
    "two results": lambda x, y: x.max(1),
    "softmax": lambda x, y: x.softmax(0),
    "layer norm": lambda x, y: torch.native_layer_norm(x, [6], y[0], y[1], 1e-5),
    "running statistics": lambda x, y: (functional.batch_norm(x, y[0], y[1], training=True), y),
    "product": lambda x, y: torch.addmm(y[0, :4], x, y.T),
    "topk": lambda x, y: x.topk(2),
    "empty": lambda x, y: x[:0] + y[:0],
}


@cases("call", CALLS)
def test_a_replay_has_the_first_calls_results_for_its_own_data(call):
    def run(seed):
        x, y = (sample((4, 6), seed=seed + i).to(DEVICE) for i in range(2))
        return named_tensors("", call(x, y)).values()

    first = run(0)
    run(2)
    replays = _C.replay_count()
    run(4)
    assert _C.replay_count() > replays
    for result, expected in zip(run(0), first, strict=True):
        assert_same_tensor(result, expected)


def test_calls_that_differ_a_little():
    def run(x, y):
        others = [y, x, y.T, y[:1], y.double(), y.flip(0), y.view(-1)[4:8], y.view(-1)[8:12]]
        others += [2, 2.0, True, -0.0, 0.0, 1j, torch.tensor(2), torch.tensor(3.0), y._neg_view()]
        return [x * other for _ in range(3) for other in others]

    assert_matches_cpu(run, torch.randn(4, 4), torch.randn(4, 4), match=Match.VALUE)


def test_the_default_dtype_is_read_at_each_call():
    x = torch.arange(4, device=DEVICE)
    assert all((x / 2).dtype == torch.float32 for _ in range(3))
    torch.set_default_dtype(torch.float64)
    try:
        assert (x / 2).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_checks_are_not_skipped():
    x, y = torch.ones(9, device=DEVICE), torch.ones(9, device=DEVICE)
    for _ in range(3):
        x[:8].add_(y[1:])
    with pytest.raises(RuntimeError, match="single memory location"):
        x[:8].add_(x[1:])
    for _ in range(3):
        y.neg()
    y.untyped_storage().resize_(4)
    with pytest.raises(RuntimeError, match="needs a storage"):
        y.neg()


def test_each_replay_checks_its_own_indices():
    table = torch.arange(5, device=DEVICE)
    for index in [0, 1, 2, 7, 3, 9]:
        result = table.index_select(0, torch.tensor([index, 0], device=DEVICE))
        if index < 5:
            assert result.tolist() == [index, 0]
        else:
            with pytest.raises(IndexError, match=f"index {index} is out"):
                result.cpu()


def test_a_result_from_the_cpu_is_not_remembered():
    numbers = torch.tensor([1, 1, 1, torch.nan]).to(torch.float8_e4m3fn)
    with fallback("allow"):
        results = [each.clone().to(DEVICE).isnan().item() for each in numbers]
    assert results == [False, False, False, True]


def test_put_follows_the_deterministic_mode():
    x, source = torch.zeros(100, device=DEVICE).half(), torch.ones(2, device=DEVICE).half()
    index = torch.tensor([1, 2], device=DEVICE)
    for _ in range(3):
        x.put_(index, source)
    torch.use_deterministic_algorithms(True)
    try:
        assert x.put_(index, source, accumulate=True).sum().item() == 4
        with pytest.raises(RuntimeError, match="deterministic"):
            x.put_(index, source)
    finally:
        torch.use_deterministic_algorithms(False)


def test_every_call_warns_if_that_is_asked_for():
    x, condition = torch.ones(2, device=DEVICE), torch.ones(2, dtype=torch.uint8, device=DEVICE)
    torch.set_warn_always(True)
    try:
        for _ in range(4):
            with pytest.warns(UserWarning, match="uint8"):
                torch.where(condition, x, x)
    finally:
        torch.set_warn_always(False)
