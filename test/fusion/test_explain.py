"""torch.ext.explain() shows the kernels, their operators, and why each window ended."""

import pytest
import torch
from harness import DEVICE, fusion


@pytest.fixture
def x():
    return torch.ones(8, 8).to(DEVICE)


def test_it_prints_each_window_with_its_kernels(x):
    with torch.ext.explain() as explanation:
        (x * 2 + 1).sum().item()
        product = x.softmax(1) @ x
        kept = product.tanh()
    assert str(explanation).splitlines() == [
        "Window 1: item needed the results",
        "  reduce over 64: mul, add, sum",
        "Window 2: the end of the block needed the results",
        "  rows over 64: _softmax",
        "  matmul over 64: mm, tanh",
    ]
    assert kept.shape == (8, 8)


def test_its_kernels_are_the_launches(x):
    torch.ext.reset_stats()
    with torch.ext.explain() as explanation:
        results = x.cumsum(0).sort(0), x.t().contiguous().exp()
    assert len(explanation.kernels) == torch.ext.stats()["kernel_launches"]
    assert {"scan", "sort", "map"} <= {kernel.kind for kernel in explanation.kernels}
    del results


def test_it_leaves_out_earlier_work(x):
    earlier = x.exp()
    with torch.ext.explain() as explanation:
        pass
    assert str(explanation) == "No kernel ran."
    del earlier


def test_it_names_the_other_endings(x):
    with torch.ext.explain() as explanation:
        for _ in range(4097):
            x += 1
        with torch.ext.stream(torch.ext.Stream()):
            other = torch.ones(3, device=DEVICE) * 2
            other.cpu()
        with fusion(False):
            x.neg_()
        x.neg_()
        torch.ext.synchronize()
    assert [window.reason for window in explanation.windows] == [
        "the window was full",
        "work arrived for another stream",
        "a copy to CPU needed the results",
        "fusion is off",
        "synchronize needed the results",
    ]


def test_blocks_nest_and_survive_an_error(x):
    with pytest.raises(KeyError), torch.ext.explain() as outer:
        x.neg().cpu()
        with torch.ext.explain() as inner:
            x.abs().cpu()
        raise KeyError
    assert [kernel.operators for kernel in inner.kernels] == [["abs"]]
    assert [kernel.operators for kernel in outer.kernels] == [["neg"], ["abs"]]
