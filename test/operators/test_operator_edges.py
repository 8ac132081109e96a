"""Corners of operators that PyTorch's operator database has no samples for."""

import math

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_refused_like_cpu, cases
from inputs import sample
from torch.nn import functional

aten = torch.ops.aten


def counting(shape, dtype=torch.float32):
    return torch.arange(math.prod(shape)).view(shape).to(dtype)


def channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


# On either side of each condition by which CPU picks its loop.
IMAGES = {
    "1d": counting((1, 1, 3)),
    "2d_small": counting((1, 1, 3, 3)),
    "2d_large": counting((1, 1, 3, 200)),
    "2d_3_channels_last": channels_last(counting((1, 3, 3, 200))),
    "2d_4_channels_last": channels_last(counting((1, 4, 3, 200))),
    "3d": counting((1, 1, 3, 3, 3)),
    "3d_4_channels_last": channels_last(counting((1, 4, 3, 3, 3))),
}


@cases("image", IMAGES)
@cases("factor", [1.2, 2.3])
def test_nearest_with_a_factor_that_keeps_or_doubles_the_size(image, factor):
    assert_matches_cpu(functional.interpolate, image, scale_factor=factor)


@cases("length, results", [(2, 82), (14, 46), (26, 22)])
@cases("dtype", [torch.float32, torch.float64])
def test_nearest_where_a_place_is_almost_whole(length, results, dtype):
    assert_matches_cpu(functional.interpolate, counting((1, 1, length), dtype), results)
    assert_matches_cpu(functional.interpolate, counting((1, 1, 1, length), dtype), (1, results))


@cases("sizes", [(1, 2, 5, 5), (1, 3, 4, 4), (2, 4, 4)])
def test_nearest_refuses_a_gradient_of_other_sizes(sizes):
    assert_refused_like_cpu(aten.upsample_nearest2d_backward, sample(sizes), [4, 4], [1, 2, 2, 2])


@cases("sizes", [(2, 3), (2, 6), (4, 3), (2, 200)])
@cases("number", [math.nan, math.inf])
def test_bilinear_spreads_nothing_along_a_dimension_that_keeps_its_size(sizes, number):
    image = counting((1, 1, 2, 3))
    image[0, 0, 1, 1] = number
    assert_matches_cpu(functional.interpolate, image, sizes, mode="bilinear", match=Match.CLOSE)


@cases("number", [3, 77, 257, 1.1])
@cases("count", [0, 1, 9, 10])
@cases("invert", [False, True])
def test_isin_of_a_single_number(number, count, invert):
    as_tensor = torch.tensor(number, dtype=torch.float64 if number == 1.1 else torch.int64)
    for members in (counting((count,), torch.uint8), counting((count,)) + 0.1):
        assert_matches_cpu(torch.isin, number, members, invert=invert)
        assert_matches_cpu(torch.isin, as_tensor, members, invert=invert)


@cases("shape", [(1, 1, 1, 3), (1, 1, 3, 1), (1, 1, 1, 1), (1, 1, 2, 2)])
@cases("dtype", [torch.float32, torch.int8, torch.uint8, torch.int64])
def test_max_pooling_with_taps_that_all_miss_the_plane(shape, dtype):
    assert_matches_cpu(functional.max_pool2d, counting(shape, dtype) + 1, 2, 1, 1, 2)


def test_the_gradient_of_max_pooling_into_a_transposed_tensor():
    x = sample((1, 2, 4, 4))
    y, places = functional.max_pool2d(x, 2, return_indices=True)
    backward = aten.max_pool2d_with_indices_backward.grad_input
    out = torch.ones_like(x).mT
    assert_matches_cpu(backward, y, x, [2], [2], [0], [1], False, places, grad_input=out)


@cases(
    "weight",
    {"column": (counting((1, 3)) + 1).T, "column_of_a_matrix": (counting((3, 2)) + 1)[:, :1]},
)
def test_nll_loss_of_images_with_weights_that_are_no_vector(weight):
    target = counting((2, 2, 2), torch.int64) % 3
    assert_matches_cpu(functional.nll_loss, sample((2, 3, 2, 2)), target, weight, match=Match.CLOSE)


@cases(
    "backward",
    {
        "reflection": lambda g, x: aten.reflection_pad2d_backward(g, x, [1, 1, 1, 1]),
        "replication": lambda g, x: aten.replication_pad1d_backward(g, x, [1, 1]),
        "no_padding": lambda g, x: aten.reflection_pad1d_backward(g, x, []),
        "adaptive": aten._adaptive_avg_pool2d_backward,
    },
)
def test_a_gradient_that_does_not_fit_is_refused(backward):
    with pytest.raises(RuntimeError, match=r"gradient of|padding size"):
        backward(torch.ones(4, 9, 9, device=DEVICE), torch.ones(2, 4, 4, device=DEVICE))


@cases(
    "function",
    {
        "interpolate": lambda x: functional.interpolate(x, (5, 3), mode="bilinear"),
        "average": lambda x: functional.avg_pool2d(x, 2),
        "adaptive": lambda x: functional.adaptive_avg_pool2d(x, 3),
        "pad": lambda x: functional.pad(x, [1, 2, 1, 0], "reflect"),
        "convolution": lambda x: functional.conv2d(x, x[:1, :, :2, :2].detach()),
    },
)
def test_the_gradient_of_one_channel_that_comes_last(function):
    def gradient(x):
        x = x.detach().requires_grad_()
        y = function(x)
        return torch.autograd.grad(y, x, torch.ones_like(y, memory_format=torch.channels_last))[0]

    image = sample((2, 1, 4, 6)).clone(memory_format=torch.channels_last)
    assert_matches_cpu(gradient, image, match=Match.CLOSE)


@cases("mode", ["reflect", "replicate"])
@cases("shape", [(2, 3, 4, 5), (2, 3, 4, 5, 6)])
def test_padding_keeps_channels_last(mode, shape):
    padding = [1, 2] * (len(shape) - 2)
    assert_matches_cpu(functional.pad, channels_last(counting(shape)), padding, mode)


@cases("dtype", [torch.float64, torch.int64])
def test_a_convolution_of_volumes_with_channels_last(dtype):
    volume = channels_last(counting((2, 3, 4, 4, 4), dtype))
    assert_matches_cpu(functional.conv3d, volume, counting((2, 3, 2, 2, 2), dtype))


@cases("shape", [(), (0, 2), (5,), (2, 3)])
@cases("size", [0, 2, 9])
def test_nonzero_static_cuts_or_fills(shape, size):
    assert_matches_cpu(torch.nonzero_static, counting(shape) % 3 - 1, size=size, fill_value=-7)
