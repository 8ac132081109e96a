"""Copies and casts in every direction, and reading values back."""

import copy
import itertools

import pytest
import torch
from harness import (
    DEVICE,
    assert_matches_cpu,
    assert_refused_like_cpu,
    assert_same_tensor,
    assert_same_values,
    cases,
    saved_and_loaded,
    to_device,
)
from inputs import (
    ALL_DTYPES,
    BOUNDARY_SIZES,
    LAYOUTS,
    LAYOUTS_OF_SHAPE,
    ONE_DTYPE_PER_WIDTH,
    WRITABLE_LAYOUTS,
    laid_out,
    sample,
    special_values,
)

pytestmark = pytest.mark.loops

DIRECTIONS = {
    "to_device": (torch.Tensor.detach, to_device),
    "to_cpu": (to_device, torch.Tensor.detach),
    "within_device": (to_device, to_device),
}


def castable_values(source, destination):
    values = torch.cat([special_values(source), sample((70,), source)])
    if not source.is_floating_point or destination.is_floating_point or destination == torch.bool:
        return values
    # C++ leaves the conversion of a float that is out of range undefined.
    info = torch.iinfo(destination)
    return values[(values.double() > info.min - 1.0) & (values.double() < info.max + 1.0)]


def assert_copy_matches_cpu(direction, source, destination, non_blocking=False):
    place_source, place_destination = direction
    expected = destination.clone().copy_(source)
    result = place_destination(destination).copy_(place_source(source), non_blocking)
    if non_blocking:
        torch.ext.synchronize()
    assert_same_values(result, expected)


@cases("source, destination", itertools.product(ALL_DTYPES, repeat=2))
def test_casts(source, destination):
    assert_matches_cpu(
        torch.Tensor.to, castable_values(source, destination), destination, copy=True
    )


@cases("half", [torch.float16, torch.bfloat16])
@cases("source", [torch.float32, torch.float64])
def test_casts_to_halves_round_ties_to_even(source, half):
    values = torch.arange(2**15).to(torch.int16).view(half).to(source)
    assert_matches_cpu(torch.Tensor.to, values[:-1] / 2 + values[1:] / 2, half)


def test_negative_floats_wrap_to_uint8():
    assert_matches_cpu(torch.Tensor.byte, torch.tensor([-1.0, -2.5, -128.0, -255.0]))


@cases("dtype", ALL_DTYPES)
@cases("layout", list(LAYOUTS))
def test_round_trip(layout, dtype):
    x = laid_out(layout, dtype)
    assert_same_tensor(x.to(DEVICE), x.clone())
    assert_same_tensor(to_device(x).cpu(), x.clone())


@cases("dtype", [torch.float16, torch.bfloat16])
def test_copies_keep_the_bits_of_nans(dtype):
    bits = torch.arange(-(2**15), 2**15).to(torch.int16).view(256, 256)
    assert_matches_cpu(lambda x: x.T.contiguous().view(torch.int16), bits.view(dtype))


@cases("destination", [name for name in LAYOUTS_OF_SHAPE if name in WRITABLE_LAYOUTS])
@cases("source", [*LAYOUTS_OF_SHAPE, "zero_dim_offset"])
@cases("direction", DIRECTIONS)
def test_strided_copies(direction, source, destination):
    assert_copy_matches_cpu(direction, laid_out(source), laid_out(destination, seed=1))


@cases("layout", WRITABLE_LAYOUTS)
def test_copies_leave_the_gaps_alone(layout):
    destination = laid_out(layout)
    source = sample(destination.shape, seed=1)
    assert_matches_cpu(torch.Tensor.copy_, destination, source)
    assert_matches_cpu(lambda destination: destination.copy_(source), destination)


def test_copy_to_cpu_leaves_the_gaps_alone():
    result, expected, source = sample((6, 8)), sample((6, 8)), sample((6, 4), seed=1)
    result[:, ::2] = source.to(DEVICE)
    expected[:, ::2] = source
    assert_same_values(result, expected)


@cases("non_blocking", [False, True])
@cases("layout", ["contiguous", "sliced"])
@cases(
    "source, destination",
    [
        (torch.float32, torch.float32),
        (torch.float64, torch.float16),
        (torch.bfloat16, torch.int32),
        (torch.uint16, torch.float32),
        (torch.int64, torch.bool),
    ],
)
@cases("direction", DIRECTIONS)
def test_converting_copies(direction, source, destination, layout, non_blocking):
    tensors = laid_out(layout, source), laid_out(layout, destination, seed=1)
    assert_copy_matches_cpu(direction, *tensors, non_blocking)


@cases("direction", DIRECTIONS)
def test_copy_broadcasts(direction):
    assert_copy_matches_cpu(direction, sample((5, 1)), sample((3, 5, 7)))


@cases("direction", DIRECTIONS)
def test_copy_of_a_negative_view(direction):
    place_source, place_destination = direction
    source = torch._neg_view(place_source(sample((5, 7))))
    assert_same_values(place_destination(torch.zeros(5, 7)).copy_(source), -sample((5, 7)))


@cases("size", BOUNDARY_SIZES)
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_sizes_of_a_widening_copy(dtype, size):
    assert_matches_cpu(torch.Tensor.double, sample((size,), dtype))


@cases("shape", [(31, 33), (64, 64), (65, 257), (1025, 3), (3, 1025)])
@cases("dtype", ONE_DTYPE_PER_WIDTH)
def test_sizes_of_a_transposing_copy(dtype, shape):
    assert_matches_cpu(torch.Tensor.contiguous, sample(shape, dtype).T)


@cases("memory_format", [torch.preserve_format, torch.contiguous_format, torch.channels_last])
@cases("layout", list(LAYOUTS_OF_SHAPE))
def test_clone(layout, memory_format):
    assert_matches_cpu(torch.clone, laid_out(layout), memory_format=memory_format)


@cases("non_blocking", [False, True])
def test_pageable_source_may_change_once_the_copy_returns(non_blocking):
    source = sample((70,))
    result = source.to(DEVICE, non_blocking=non_blocking)
    source.zero_()
    assert_same_values(result, sample((70,)))


def test_upload_waits_for_earlier_readers_of_its_destination():
    def function(x):
        earlier = x * 2
        x.copy_(sample((70,), seed=1))
        return earlier, x * 2

    assert_matches_cpu(function, sample((70,)))


@cases(
    "function",
    {
        "shapes": lambda x: x.copy_(x.new_ones(5)),
        "shapes_from_cpu": lambda x: x.copy_(torch.ones(5)),
        "shapes_to_cpu": lambda x: torch.ones(5).copy_(x),
        "expanded_destination": lambda x: x.new_ones(1).expand(3, 4).copy_(x),
        "expanded_destination_from_cpu": lambda x: x[0].expand(3, 4).copy_(torch.ones(3, 4)),
        "partial_overlap": lambda x: x[1:].copy_(x[:-1]),
        "item_of_many": torch.Tensor.item,
    },
)
def test_bad_calls_are_refused(function):
    assert_refused_like_cpu(function, sample((3, 4)))


def test_copy_onto_itself():
    assert_matches_cpu(lambda x: x.copy_(x.view(3, 4)), sample((3, 4)))


@cases("dtype", ALL_DTYPES)
def test_item_and_tolist(dtype):
    assert_matches_cpu(lambda x: ([e.item() for e in x], x.tolist()), special_values(dtype))


@cases("shape", [(), (0,), (3, 4), (50, 50)])
@cases("dtype", [torch.bool, torch.int64, torch.float32])
def test_printing(dtype, shape):
    def digits(text):
        return "".join(text.replace(f"device='{DEVICE}:0'", "").replace(",", "").split())

    x = sample(shape, dtype)
    assert f"device='{DEVICE}:0'" in repr(x.to(DEVICE))
    assert digits(repr(x.to(DEVICE))) == digits(repr(x))


@cases("duplicate", {"deepcopy": copy.deepcopy, "save_and_load": saved_and_loaded})
def test_duplicates_of_pending_views_still_share_memory(duplicate):
    def function(x):
        pending = x * 2
        base, view = duplicate([pending, pending[1:, ::2]])
        view.neg_()
        return pending, base, view

    assert_matches_cpu(function, sample((5, 7)))


@cases("dtype", [torch.uint8, torch.float32, torch.complex128])
@cases("shape", [(3, 70, 16), (2, 130, 33), (1, 64, 64)])
def test_short_rows_that_lie_by_columns(dtype, shape):
    x = sample((shape[0], shape[2], shape[1]), dtype)
    assert_same_values(x.to(DEVICE).mT.contiguous(), x.mT)
