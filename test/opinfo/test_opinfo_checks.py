"""The checks that stand in for an exact comparison do refuse wrong results."""

import pytest
import torch
from harness import cases
from inputs import sample
from opinfo_harness import assert_calls_match, matching
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ext.opinfo import Call, sample_calls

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


@cases("factor", {"dropped": 0, "doubled": 2})
@cases("dtype", [torch.bfloat16, torch.float32, torch.float64])
@cases("name", matching("mm addbmm dot nn.functional.linear *.conv2d *.conv_transpose1d"))
def test_an_entry_with_one_wrong_term_is_refused(name, dtype, factor):
    call = max(sample_calls(name, dtype), key=lambda call: call.args[1].numel())

    def planted(first, second, *args, **kwargs):
        if second.is_ext:
            values = second.cpu().clone(memory_format=torch.contiguous_format)
            values.view(-1)[values.argmax()] *= factor
            second = values.to(second.device)
        return call.function(first, second, *args, **kwargs)

    with pytest.raises(pytest.fail.Exception, match="a product is too far off"):
        assert_calls_match(name, dtype, [("planted", Call(planted, call.args, call.kwargs))])


@pytest.mark.essential
def test_the_samples_of_attention_reach_and_judge_the_devices_own():
    name = "nn.functional.scaled_dot_product_attention"
    calls = [call for call in sample_calls(name, torch.float32) if call.args[0].dim() == 4]
    call = calls[-1]
    with torch.autograd.profiler.profile() as profile:
        assert_calls_match(name, torch.float32, [("right", call)])
    names = {event.name for event in profile.function_events}
    assert "aten::_scaled_dot_product_fused_attention_overrideable" in names

    def planted(*args, **kwargs):
        result = call.function(*args, **kwargs)
        return result * 1.001 if result.is_ext else result

    with pytest.raises(pytest.fail.Exception, match="a product is too far off"):
        assert_calls_match(name, torch.float32, [("wrong", Call(planted, call.args, call.kwargs))])
