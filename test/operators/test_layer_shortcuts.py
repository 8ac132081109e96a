"""The quicker ways that some layers take, at sizes that OpInfo's samples do not reach."""

import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases
from inputs import sample
from products import assert_product_is_right
from torch.nn import functional


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def assert_close_to_cpu(function, *arguments):
    result = function(*(each.to(DEVICE) for each in arguments))
    assert_same_tensor(result, function(*arguments), Match.CLOSE)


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


@cases("window", [(13, 1, 6), (4, 3, 1), ((2, 5), (1, 2), (0, 2))])
@cases("memory_format", [torch.contiguous_format, torch.channels_last])
@cases("pool", {"max": functional.max_pool2d, "avg": functional.avg_pool2d})
def test_pooling_of_large_windows(pool, memory_format, window):
    images = noise(2, 5, 15, 22).contiguous(memory_format=memory_format)
    assert_close_to_cpu(lambda x: pool(x, *window, ceil_mode=True), images)
