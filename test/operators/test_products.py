"""Products, convolutions and attention keep to the rule in products.py, at sizes past a tile."""

import functools

import pytest
import torch
from harness import DEVICE, cases, to_device
from inputs import COMPLEX, FLOATS, sample
from products import assert_product_is_right, attention_bound, product_bound
from torch.nn import functional
from torch.nn.attention import SDPBackend

# Each is a function and its tensors' shapes, where the second tensor is a factor.
PRODUCTS = {
    "mm": (torch.mm, (19, 300), (300, 37)),
    "mm_of_one_row": (torch.mm, (1, 515), (515, 21)),
    "mm_of_one_term": (torch.mm, (9, 1), (1, 17)),
    "bmm": (torch.bmm, (3, 7, 65), (3, 65, 18)),
    "addmm": (functools.partial(torch.addmm, beta=0.3, alpha=-1.7), (17,), (9, 130), (130, 17)),
    "baddbmm": (torch.baddbmm, (2, 5, 9), (2, 5, 33), (2, 33, 9)),
    "mv": (torch.mv, (35, 257), (257,)),
    "addmv": (torch.addmv, (35,), (35, 70), (70,)),
    "dot": (torch.dot, (70,), (70,)),
    "linear": (functional.linear, (13, 270), (50, 270), (50,)),
    "matmul": (torch.matmul, (2, 1, 5, 40), (3, 40, 6)),
    "einsum": (functools.partial(torch.einsum, "bik,jkb->bij"), (2, 7, 33), (9, 33, 2)),
    "tensordot": (torch.tensordot, (7, 9, 11), (9, 11, 5)),
}
CONVOLUTIONS = {
    "conv1d": (functools.partial(torch.conv1d, dilation=2), (2, 9, 40), (5, 9, 3), (5,)),
    "conv2d": (functools.partial(torch.conv2d, padding=1), (2, 17, 9, 10), (7, 17, 3, 3), (7,)),
    "pointwise": (torch.conv2d, (1, 33, 6, 7), (18, 33, 1, 1)),
    "depthwise": (functools.partial(torch.conv2d, stride=2, groups=6), (2, 6, 11, 9), (6, 1, 3, 3)),
    "conv3d": (torch.conv3d, (1, 3, 5, 6, 7), (4, 3, 2, 3, 2)),
    "transposed": (
        functools.partial(torch.conv_transpose2d, stride=2, padding=1, groups=2),
        *((2, 18, 5, 6), (18, 3, 3, 4), (6,)),
    ),
}
ALL = PRODUCTS | CONVOLUTIONS


def operands(shapes, dtype):
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@cases("dtype", FLOATS + COMPLEX)
@cases("name", ALL.keys())
def test_values(name, dtype):
    function, *shapes = ALL[name]
    assert_product_is_right(function, *operands(shapes, dtype))


@cases("position", [0, 1])
@cases("name", ["linear", *CONVOLUTIONS])
def test_gradients(name, position):
    function, *shapes = ALL[name]

    def gradient(upstream, *tensors):
        tensors = [x.detach().requires_grad_(i == position) for i, x in enumerate(tensors)]
        (result,) = torch.autograd.grad(function(*tensors), tensors[position], upstream)
        return result.contiguous()

    tensors = operands(shapes, torch.float32)
    assert_product_is_right(gradient, sample(function(*tensors).shape, seed=9), *tensors)


@cases("factor", {"dropped": 0, "doubled": 2})
@cases("dtype", FLOATS + COMPLEX)
@cases("name", ALL.keys())
@pytest.mark.target_independent
def test_the_rule_refuses_one_wrong_term(name, dtype, factor):
    function, *shapes = ALL[name]
    tensors = operands(shapes, dtype)
    bound = product_bound(function, tensors, {}, dtype)
    bound.check(bound.exact.to(dtype))
    # An element of median size.
    values = tensors[1].view(-1)
    values[values.abs().median(0).indices] *= factor
    with pytest.raises(AssertionError, match="too far off"):
        bound.check(product_bound(function, tensors, {}, dtype).exact.to(dtype))


ORDERS = {
    "as_given": lambda terms: terms,
    "rising": lambda terms: terms.sort(0).values,
    "largest_first": lambda terms: terms.gather(0, terms.abs().argsort(0, descending=True)),
}


@cases("order", ORDERS)
@cases("dtype", FLOATS)
@pytest.mark.target_independent
def test_the_rule_allows_any_order(dtype, order):
    a, b = operands([(9, 1000), (1000, 9)], dtype)
    adding = torch.promote_types(dtype, torch.float32)
    total = functools.reduce(torch.add, order(a.T.to(adding)[:, :, None] * b.to(adding)[:, None]))
    product_bound(torch.mm, (a, b), {}, dtype).check(total.to(dtype))


@cases("dtype", FLOATS)
@pytest.mark.target_independent
def test_the_rule_refuses_a_sum_of_too_few_bits(dtype):
    a, b = operands([(9, 100), (100, 9)], dtype)
    adding = torch.float32 if dtype == torch.float64 else torch.bfloat16
    total = functools.reduce(torch.add, a.T.to(adding)[:, :, None] * b.to(adding)[:, None])
    with pytest.raises(AssertionError, match="too far off"):
        product_bound(torch.mm, (a, b), {}, dtype).check(total.to(dtype))


ATTENTION_SHAPES = [(2, 3, 19, 16), (2, 3, 70, 16), (2, 3, 70, 16)]


@cases("dtype", FLOATS)
@cases("is_causal", [False, True])
def test_attention(is_causal, dtype):
    tensors = operands(ATTENTION_SHAPES, dtype)
    result = functional.scaled_dot_product_attention(*map(to_device, tensors), is_causal=is_causal)
    assert (result.device.type, result.dtype) == (DEVICE, dtype)
    attention_bound(*tensors, is_causal=is_causal).check(result)


@cases("dtype", FLOATS)
@cases("position", {"score": 0, "value": 2})
@pytest.mark.target_independent
def test_the_rule_refuses_attention_that_drops_a_term(position, dtype):
    tensors = operands(ATTENTION_SHAPES, dtype)
    bound = attention_bound(*tensors)
    with torch.nn.attention.sdpa_kernel(SDPBackend.MATH):
        bound.check(functional.scaled_dot_product_attention(*tensors))
        # The softmax leaves most keys no weight, so this takes the element from each.
        tensors[position][0, 0, :, -1] = 0
        with pytest.raises(AssertionError, match="too far off"):
            bound.check(functional.scaled_dot_product_attention(*tensors))
