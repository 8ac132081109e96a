"""The quicker ways that some layers take, at sizes that OpInfo's samples do not reach."""

import torch
from counting import launches_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases
from inputs import sample
from products import assert_product_is_right
from torch.nn import functional


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def assert_close_to_cpu(function, *arguments):
    result = function(*(each.to(DEVICE) for each in arguments))
    assert_same_tensor(result, function(*arguments), Match.CLOSE)


@cases("masking", ["none", "causal", "bool", "additive", "whole_rows"])
@cases("shape", [(1, 1, 3, 4), (2, 5, 3, 8), (16, 64, 2, 4)])
@cases("heads_are_inner", [False, True])
def test_attention_without_gradients(masking, shape, heads_are_inner):
    batch, length = shape[:2]
    tensors = [noise(*shape, seed=seed).transpose(1, 2) for seed in range(3)]
    tensors = tensors if heads_are_inner else [each.contiguous() for each in tensors]
    masks = {
        "bool": [noise(batch, 1, 1, length) > -1],
        "additive": [noise(length, length)],
        "whole_rows": [(noise(length, 1) > 0).expand(length, length)],
    }

    def attend(*operands):
        return functional.scaled_dot_product_attention(*operands, is_causal=masking == "causal")

    assert_close_to_cpu(attend, *tensors, *masks.get(masking, []))


def test_attention_is_two_products_and_one_row_program():
    x = noise(2, 3, 5, 4).to(DEVICE)
    assert launches_of(functional.scaled_dot_product_attention, x, x, x) == 3


@cases("stride", [1, 2])
@cases("memory_format", [torch.contiguous_format, torch.channels_last])
@cases("with_bias", [False, True])
def test_a_convolution_of_one_tap(stride, memory_format, with_bias):
    images = noise(2, 5, 25, 24).contiguous(memory_format=memory_format)
    parameters = [noise(7, 5, 1, 1), noise(7)][: 1 + with_bias]
    assert_product_is_right(
        lambda *operands: functional.conv2d(*operands, stride=stride), images, *parameters
    )


@cases("window", [(2, 2, 0), (3, 2, 1), (3, 1, 1), ((1, 3), (2, 3), (0, 1))])
@cases("ceil_mode", [False, True])
@cases("dtype", [torch.float16, torch.float32])
def test_max_pooling_picks_cpus_place_among_ties_infinities_and_nans(window, ceil_mode, dtype):
    images = sample((2, 3, 9, 38), dtype).round()
    images[0, 0] = -torch.inf
    images[1, 1, 2:5, 3:6] = torch.nan
    assert_matches_cpu(
        lambda x: functional.max_pool2d(x, *window, ceil_mode=ceil_mode, return_indices=True),
        images,
    )


def test_a_bias_fuses_with_what_follows():
    x, weight, bias = (each.to(DEVICE) for each in (noise(4, 6), noise(5, 6), noise(5)))
    assert launches_of(lambda: functional.linear(x, weight, bias).relu()) == 2
