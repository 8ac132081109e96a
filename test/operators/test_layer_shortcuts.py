"""The quicker ways that some layers take, at sizes that OpInfo's samples do not reach."""

import torch
from harness import cases
from products import assert_product_is_right
from torch.nn import functional


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@cases("stride", [1, 2])
@cases("memory_format", [torch.contiguous_format, torch.channels_last])
@cases("with_bias", [False, True])
def test_a_convolution_of_one_tap(stride, memory_format, with_bias):
    images = noise(2, 5, 25, 24).contiguous(memory_format=memory_format)
    parameters = [noise(7, 5, 1, 1), noise(7)][: 1 + with_bias]
    assert_product_is_right(
        lambda *operands: functional.conv2d(*operands, stride=stride), images, *parameters
    )
