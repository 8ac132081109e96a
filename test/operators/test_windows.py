"""Pooling, padding and resizing, at sizes that fill registers and cut a plane into patches."""

import pytest
import torch
from counting import launches_of, peak_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases, to_device
from inputs import sample
from torch.nn import functional

pytestmark = pytest.mark.loops

FORMATS = [torch.contiguous_format, torch.channels_last]
# Few and many channels, and lines that are longer than a patch.
SHAPES = [(2, 3, 15, 22), (1, 37, 9, 14), (2, 72, 7, 61), (1, 2, 21, 900)]
LAYERS = {
    "max": lambda x: functional.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "max_wide": lambda x: functional.max_pool2d(x, 13, 1, 6),
    "max_dilated": lambda x: functional.max_pool2d(x, (2, 3), (1, 2), (1, 0), (3, 2)),
    "average": lambda x: functional.avg_pool2d(x, 2),
    "average_down": lambda x: functional.avg_pool2d(x, (3, 1), (2, 1)),
    "average_inside": lambda x: functional.avg_pool2d(x, (4, 5), 3, (1, 2), True, False),
    "average_with_gaps": lambda x: functional.avg_pool2d(x, 2, 5, 1, True),
    "adaptive": lambda x: functional.adaptive_avg_pool2d(x, (4, 25)),
    "nearest": lambda x: functional.interpolate(x, scale_factor=(0.7, 2.3)),
    "bilinear": lambda x: functional.interpolate(x, scale_factor=(2, 0.6), mode="bilinear"),
    "corners": lambda x: functional.interpolate(x, (5, 70), mode="bilinear", align_corners=True),
    "antialiased": lambda x: functional.interpolate(x, (4, 9), mode="bilinear", antialias=True),
    "reflect": lambda x: functional.pad(x, (3, 5, -2, 6), "reflect"),
    "replicate": lambda x: functional.pad(x, (-3, 40, 2, 1), "replicate"),
}


def noise(shape, memory_format=torch.contiguous_format):
    values = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    return values.contiguous(memory_format=memory_format)


@cases("shape", SHAPES)
@cases("memory_format", FORMATS)
@cases("layer", LAYERS)
def test_results_and_gradients(layer, memory_format, shape):
    def both_ways(x):
        y = layer(x.requires_grad_())
        return y, *torch.autograd.grad(y, x, y.detach().cos())

    images = noise(shape, memory_format)
    for result, expected in zip(both_ways(images.to(DEVICE)), both_ways(images), strict=True):
        assert_same_tensor(result, expected, Match.CLOSE)


@cases("dtype", [torch.float16, torch.bfloat16, torch.float32])
@cases("shape", SHAPES)
@cases("memory_format", FORMATS)
@cases("name", ["max", "average_inside", "adaptive", "nearest"])
def test_narrower_floats(name, memory_format, shape, dtype):
    images = noise(shape, memory_format).to(dtype)
    assert_matches_cpu(LAYERS[name], images, match=Match.CLOSE)


@cases("dtype", [torch.uint8, torch.int8, torch.int32, torch.int64])
@cases("shape", SHAPES)
@cases("memory_format", FORMATS)
def test_maxima_of_integers_are_exact(memory_format, shape, dtype):
    images = sample(shape, dtype).contiguous(memory_format=memory_format)
    # With channels last, CPU wants each place to fit the dtype.
    expected = functional.max_pool2d(images.contiguous(), 3, 2, 1, return_indices=True)
    results = functional.max_pool2d(to_device(images), 3, 2, 1, return_indices=True)
    for result, each in zip(results, expected, strict=True):
        assert_same_tensor(result, each.contiguous(memory_format=memory_format))


@cases("antialias", [False, True])
@cases("shape", SHAPES)
@cases("memory_format", FORMATS)
def test_bytes_are_resized_exactly(memory_format, shape, antialias):
    images = sample(shape, torch.uint8).contiguous(memory_format=memory_format)
    assert_matches_cpu(
        functional.interpolate, images, (5, 30), mode="bilinear", antialias=antialias
    )


@cases("padding", [(0, 1, 0, 1), (2, 0), (1, 2, 3, 0, 0, 2), (-1, 2)])
@cases("memory_format", FORMATS)
def test_a_large_tensor_is_padded_with_a_number(memory_format, padding):
    assert_matches_cpu(functional.pad, noise((2, 9, 60, 70), memory_format), padding, value=-3)


def test_a_copied_zero_keeps_its_sign_and_an_average_does_not():
    zeros = torch.full((1, 2, 4, 4), -0.0)
    assert_matches_cpu(functional.interpolate, zeros, scale_factor=2)
    assert_matches_cpu(functional.avg_pool2d, zeros, 2)


@cases("memory_format", FORMATS)
@cases("name", ["max", "max_wide", "average"])
def test_pooling_is_one_kernel(name, memory_format):
    assert launches_of(LAYERS[name], to_device(noise(SHAPES[0], memory_format))) == 1


@cases("name", ["max_wide", "adaptive", "bilinear", "antialiased", "reflect"])
def test_no_table_has_the_size_of_a_plane(name):
    images = to_device(noise((1, 1, 200, 200)))
    result = LAYERS[name](images.cpu())
    assert peak_of(lambda: LAYERS[name](images).cpu()) < 2 * result.nbytes + images.nbytes / 4


@cases("window", [(2, 2, 0), (3, 2, 1), (3, 1, 1), ((1, 3), (2, 3), (0, 1))])
@cases("memory_format", FORMATS)
@cases("ceil_mode", [False, True])
@cases("dtype", [torch.float16, torch.float32])
def test_max_pooling_picks_cpus_place_among_ties_infinities_and_nans(
    window, memory_format, ceil_mode, dtype
):
    images = sample((2, 11, 9, 38), dtype).round().contiguous(memory_format=memory_format)
    images[0, 0] = -torch.inf
    images[1, 1, 2:5, 3:6] = torch.nan
    assert_matches_cpu(
        lambda x: functional.max_pool2d(x, *window, ceil_mode=ceil_mode, return_indices=True),
        images,
    )
