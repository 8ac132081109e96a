"""Every way in which a target cuts up a product. Small whole numbers add exactly in any order."""

import itertools

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases, to_device
from inputs import FLOATS
from processes import ON_SIMULATOR
from torch.nn import functional

pytestmark = pytest.mark.loops


def whole(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(-3, 4, shape, generator=generator).to(dtype)


def matrix(rows, columns, by_columns, dtype, seed):
    """With gaps between its rows, and NaN in them."""
    outer, inner = (columns, rows) if by_columns else (rows, columns)
    memory = torch.full((outer, inner + 3), torch.nan, dtype=dtype)
    memory[:, 1:-2] = whole(outer, inner, dtype=dtype, seed=seed)
    return memory, lambda x: x[:, 1:-2].T if by_columns else x[:, 1:-2]


def assert_exact(rows, columns, depth, layouts, dtype):
    a, view_a = matrix(rows, depth, layouts[0], dtype, seed=1)
    b, view_b = matrix(depth, columns, layouts[1], dtype, seed=2)
    bias = whole(columns, dtype=dtype, seed=3)
    result = torch.addmm(to_device(bias), view_a(to_device(a)), view_b(to_device(b))).relu()
    exact = (view_a(a).double() @ view_b(b).double() + bias).relu()
    assert_same_tensor(result, exact.to(dtype), Match.VALUE)


LAYOUTS = list(itertools.product([False, True], repeat=2))


@cases("dtype", FLOATS)
@cases("layouts", LAYOUTS)
def test_every_edge_of_a_tile(layouts, dtype):
    for rows, columns in itertools.product([1, 2, 4, 5, 7, 17, 50], [1, 3, 16, 33, 70]):
        assert_exact(rows, columns, 1 + (rows * columns) % 37, layouts, dtype)


@cases("dtype", [torch.bfloat16, torch.float32, torch.float64])
@cases("layouts", LAYOUTS)
@cases(
    "sizes",
    {
        "wide": (20, 1300, 70),
        "tall": (1300, 20, 70),
        "square": (420, 430, 300),
        "deep": (70, 150, 9000),
        "few_deep_rows": (3, 70, 9000),
        "one_wide_row": (1, 9000, 30),
        "one_tall_column": (9000, 1, 30),
    },
)
@pytest.mark.large
def test_several_patches(sizes, layouts, dtype):
    assert_exact(*sizes, layouts, dtype)


@cases("layouts", LAYOUTS)
@pytest.mark.large
def test_a_product_that_a_library_may_take(layouts):
    assert_exact(970, 961, 965, layouts, torch.float32)


@cases("sizes", [(700, 3, 3, 3), (40, 1, 9, 20), (9, 20, 18, 5), (5, 6, 1, 30)])
@cases("is_shared", [False, True])
def test_batches(sizes, is_shared):
    batch, rows, columns, depth = sizes
    b = whole(1 if is_shared else batch, depth, columns, seed=1)
    assert_matches_cpu(
        lambda c, a, b: torch.baddbmm(c, a, b.expand(batch, -1, -1), beta=2, alpha=-3),
        *(whole(batch, 1, columns, seed=2), whole(batch, rows, depth), b),
        match=Match.VALUE,
    )


# The input's and the weight's sizes, and the options.
CONVOLUTIONS = {
    "same": ((2, 9, 7, 7), (10, 9, 3, 3), {"padding": 1}),
    "valid": ((1, 30, 9, 21), (5, 30, 3, 2), {}),
    "one_tap": ((3, 20, 5, 6), (50, 20, 1, 1), {}),
    "one_tap_of_one_image": ((1, 20, 9, 30), (7, 20, 1, 1), {}),
    "one_tap_with_stride": ((2, 8, 9, 37), (6, 8, 1, 1), {"stride": 2}),
    "stem": ((2, 3, 20, 45), (8, 3, 7, 7), {"stride": 2, "padding": 3}),
    "patches": ((2, 3, 12, 22), (9, 3, 4, 5), {"stride": (4, 5)}),
    "dilated": ((1, 4, 12, 19), (6, 2, 3, 3), {"dilation": (2, 3), "padding": 2, "groups": 2}),
    "mostly_padding": ((2, 2, 2, 3), (3, 2, 2, 2), {"padding": 4}),
    "depthwise": ((2, 19, 7, 20), (19, 1, 3, 3), {"padding": 1, "groups": 19}),
    "depthwise_stride": ((1, 9, 11, 37), (9, 1, 5, 5), {"stride": 2, "padding": 2, "groups": 9}),
    "depthwise_plane": ((1, 2, 40, 33), (2, 1, 3, 3), {"dilation": 2, "groups": 2}),
    "multiplier": ((2, 3, 6, 6), (6, 1, 3, 3), {"groups": 3}),
    "small_groups": ((2, 6, 6, 7), (12, 2, 3, 2), {"groups": 3, "padding": 1}),
    "wide_groups": ((2, 10, 6, 7), (8, 5, 3, 3), {"groups": 2, "padding": 1}),
    "one_tap_in_groups": ((2, 10, 6, 7), (8, 5, 1, 1), {"groups": 2}),
    "line": ((2, 5, 70), (4, 5, 10), {"stride": 3, "padding": 4}),
    "volume": ((2, 4, 5, 6, 7), (6, 2, 2, 3, 3), {"padding": 1, "stride": (1, 2, 1), "groups": 2}),
    "depthwise_volume": ((1, 3, 4, 5, 6), (3, 1, 3, 3, 3), {"padding": 1, "groups": 3}),
}
LARGE_CONVOLUTIONS = {
    "many_channels": ((3, 400, 7, 7), (100, 400, 3, 3), {"padding": 1}),
    "many_pixels": ((3, 5, 70, 75), (20, 5, 3, 3), {"padding": 1}),
    "many_pixels_with_stride": ((3, 5, 70, 75), (20, 5, 3, 3), {"padding": 1, "stride": 2}),
    "many_planes": ((2, 300, 14, 14), (300, 1, 3, 3), {"padding": 1, "groups": 300}),
}
# Unfolded, they take more than a GPU gives them at a time.
CUT_CONVOLUTIONS = {
    "images": ((5, 4, 40, 41), (2, 4, 11, 11), {"padding": 5}),
    "rows": ((2, 6, 150, 101), (6, 3, 15, 11), {"padding": 5, "stride": (2, 1), "groups": 2}),
    "line": ((1, 2, 90_000), (2, 2, 25), {"dilation": 3, "padding": 7}),
}


def assert_convolution_is_exact(case, channels_last, dtype, transposed=False):
    input_sizes, weight_sizes, options = case
    rank = len(input_sizes) - 2
    convolve = getattr(functional, f"conv{rank}d")
    x, weight = whole(*input_sizes), whole(*weight_sizes, seed=1)
    if transposed:
        x = whole(*convolve(x, weight, **options).shape)
        convolve = getattr(functional, f"conv_transpose{rank}d")
    if channels_last and rank > 1:
        x = x.contiguous(memory_format=[torch.channels_last, torch.channels_last_3d][rank - 2])
    result = convolve(x, weight, **options)
    operands = x, weight, whole(result.size(1), seed=2)

    def with_gradients(device, dtype):
        leaves = [each.to(device, dtype).requires_grad_() for each in operands]
        y = convolve(*leaves, **options)
        return y, *torch.autograd.grad(y, leaves, whole(*y.shape, seed=3).to(device, dtype))

    exact = with_gradients("cpu", torch.float64)
    for found, expected in zip(with_gradients(DEVICE, dtype), exact, strict=True):
        assert torch.equal(found.cpu(), expected.to(dtype))


@cases("dtype", FLOATS)
@cases("transposed", [False, True])
@cases("channels_last", [False, True])
@cases("case", CONVOLUTIONS)
def test_convolutions_and_their_gradients(case, channels_last, transposed, dtype):
    assert_convolution_is_exact(case, channels_last, dtype, transposed)


@cases("channels_last", [False, True])
@cases("case", LARGE_CONVOLUTIONS)
@pytest.mark.large
def test_convolutions_of_several_patches(case, channels_last):
    assert_convolution_is_exact(case, channels_last, torch.float32)


@cases("dtype", [torch.float32, torch.bfloat16])
@cases("channels_last", [False, True])
@cases("case", CUT_CONVOLUTIONS)
def test_convolutions_in_several_chunks(case, channels_last, dtype):
    assert_convolution_is_exact(case, channels_last, dtype)


def test_convolutions_take_tf32_only_where_cudnn_would():
    x = torch.full((1, 16, 4, 4), 1 + 2**-15, device=DEVICE)
    identity = torch.eye(16, device=DEVICE)[:, :, None, None]
    assert torch.equal(functional.conv2d(x, identity), x)
    torch._C._set_cudnn_allow_tf32(True)
    result = functional.conv2d(x, identity)
    torch._C._set_cudnn_allow_tf32(False)
    if torch.ext.target() == "host":
        assert torch.equal(result, x)
    else:  # cuBLAS may decline
        assert torch.equal(result, torch.ones_like(x)) or (not ON_SIMULATOR and result.equal(x))


@cases("stride", [1, 2, 3])
@cases("groups", [1, 2])
@cases("channels_last", [False, True])
def test_an_infinite_weight_spoils_only_the_pixels_that_it_meets(channels_last, groups, stride):
    x, weight = whole(2, 2, 4, 5).abs() + 1, whole(2, 1, 3, 4, seed=1)
    weight[1, 0, 0, 1] = torch.inf
    x = x.contiguous(memory_format=torch.channels_last) if channels_last else x
    options = {"stride": stride, "groups": groups, "dilation": (1, 2)}
    result = functional.conv_transpose2d(to_device(x), to_device(weight), **options)
    exact = functional.conv_transpose2d(x.double(), weight.double(), **options)
    assert torch.equal(result.cpu(), exact.float())
