"""The checks that stand in for an exact comparison do refuse wrong results."""

import pytest
import torch
from harness import cases
from inputs import sample
from opinfo_harness import assert_calls_match
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ext.opinfo import Call

TIES = torch.tensor([2.0, 1, 2, 0])


def topk_giving(*positions):
    def topk(x, k):
        values, indices = x.topk(k)
        return values, indices if x.is_cpu else torch.tensor(positions, device=x.device)

    return Call(topk, (TIES, 2), {})


def scatter_giving(value):
    def scatter(x, *args):
        return x.scatter(*args) if x.is_cpu else torch.tensor([value], device=x.device)

    return Call(scatter, (torch.zeros(1), 0, torch.tensor([0, 0]), TIES[:2]), {})


def sum_in(dtype):
    """CPU rounds each step."""

    def add(x):
        return (x + 100 - 100) if x.is_cpu else (x.to(dtype) + 100 - 100).half()

    return Call(add, (sample((50,), torch.float16),), {})


def negation_plus(error):
    return Call(lambda x: -x if x.is_cpu else error - x, (sample((9,), torch.uint16),), {})


@cases(
    "name, dtype, right, wrong",
    {
        "index": ("topk", torch.float32, topk_giving(2, 0), topk_giving(0, 1)),
        "repeated_index": ("topk", torch.float32, topk_giving(0, 2), topk_giving(0, 0)),
        "winner": ("scatter", torch.float32, scatter_giving(2.0), scatter_giving(3.0)),
        "accuracy": ("add", torch.float16, sum_in(torch.float32), sum_in(torch.bfloat16)),
        "unsigned": ("neg", torch.uint16, negation_plus(0), negation_plus(1)),
    },
)
def test_only_the_right_result_passes(name, dtype, right, wrong):
    assert_calls_match(name, dtype, [("right", right)])
    with pytest.raises(pytest.fail.Exception, match="AssertionError"):
        assert_calls_match(name, dtype, [("wrong", wrong)])


class ProductsOffBy(TorchDispatchMode):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        is_planted = function is torch.ops.aten.mm.default and not result.is_cpu
        return result * self.factor if is_planted else result


def test_attention_may_magnify_only_the_last_bits_of_a_product():
    name = "nn.functional.multi_head_attention_forward"
    call = Call(lambda x, y: (x @ y - 1) * 2**20, (torch.eye(4), torch.ones(4, 4)), {})
    with ProductsOffBy(1 + 2**-22):
        assert_calls_match(name, torch.float32, [("last bits", call)])
    with ProductsOffBy(1 + 2**-20), pytest.raises(pytest.fail.Exception, match="too far off"):
        assert_calls_match(name, torch.float32, [("more", call)])


def test_a_convolution_is_refused_beyond_what_an_order_of_additions_explains():
    class OffByALittle(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            is_ours = function is torch.ops.aten.convolution.default and not result.is_cpu
            return result + 1e-3 if is_ours else result

    call = Call(torch.conv2d, (sample((1, 2, 4, 4)), sample((3, 2, 2, 2))), {})
    with OffByALittle(), pytest.raises(pytest.fail.Exception, match="a product is too far off"):
        assert_calls_match("nn.functional.conv2d", torch.float32, [("input", call)])
