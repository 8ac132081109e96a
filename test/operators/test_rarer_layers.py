"""The rarer layers, on what PyTorch's own samples leave out."""

import pytest
import torch
from gradients import with_gradients
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases
from inputs import FLOATS, sample, special_values
from torch.nn import functional


def doubles(*shape, seed=0):
    return sample(shape, torch.float64, seed)


def unpooled(x):
    pooled = functional.max_pool3d(x, 2, return_indices=True)
    return functional.max_unpool3d(*pooled, 2, output_size=x.shape[2:])


def fractional(x):
    starts = x.detach()[:, :, 0, 0, :3].sigmoid()
    return functional.fractional_max_pool3d(x, (2, 3, 4), (3, 4, 11), _random_samples=starts)


@cases("memory_format", [torch.contiguous_format, torch.channels_last_3d])
@cases(
    "layer",
    {
        "max": lambda x: functional.max_pool3d(x, 3, 2, 1, ceil_mode=True),
        "average": lambda x: functional.avg_pool3d(x, (2, 3, 4), 2, 1, True, False),
        "adaptive_average": lambda x: functional.adaptive_avg_pool3d(x, (4, 2, 45)),
        "adaptive_max": lambda x: functional.adaptive_max_pool3d(x, (4, 2, 5)),
        "fractional": fractional,
        "unpool": unpooled,
        "trilinear": lambda x: functional.interpolate(x, (9, 4, 50), mode="trilinear"),
        "exact": lambda x: functional.interpolate(x, scale_factor=1.7, mode="nearest-exact"),
        "shuffle": lambda x: functional.channel_shuffle(x, 3),
    },
)
def test_volumes(layer, memory_format):
    x = doubles(2, 9, 6, 9, 33).contiguous(memory_format=memory_format)
    assert_matches_cpu(with_gradients(layer), x, match=Match.CLOSE)


FILTERS = [("bicubic", False), ("bicubic", True)]
FILTERS += [("lanczos", True)] * hasattr(torch.ops.aten, "_upsample_lanczos2d_aa")


@cases("size", [(7, 90), (40, 11), (23, 9)])
@cases("mode, antialias", FILTERS)
def test_filters(mode, antialias, size):
    def resize(x):
        return functional.interpolate(x, size, mode=mode, antialias=antialias)

    assert_matches_cpu(with_gradients(resize), doubles(2, 3, 23, 31), match=Match.CLOSE)
    assert_matches_cpu(resize, doubles(2, 3, 23, 31).mul(40).abs().clamp_max(255).byte())


@cases("p", [0, 0.5, 1, 2, 2.5, torch.inf])
@cases("rows, width", [(40, 3), (7, 70), (2, 1)])
def test_distances(rows, width, p):
    """Two rows are equal, where a gradient has a kink."""
    a, b = doubles(2, 1, 5, width), doubles(3, rows, width, seed=1)
    b[0, 1] = b[0, 0] = a[0, 0, 0]
    mode = "donot_use_mm_for_euclid_dist"
    assert_matches_cpu(
        with_gradients(lambda a, b: torch.cdist(a, b, p, mode)), a, b, match=Match.CLOSE
    )
    assert_matches_cpu(with_gradients(lambda x: torch.pdist(x, p)), b[0], match=Match.CLOSE)


@cases("value", [torch.nan, torch.inf])
@cases("p", [1, 2, torch.inf])
def test_distances_of_a_point_that_is_not_finite(p, value):
    a, b = doubles(6, 11), doubles(4, 11, seed=1)
    a[2, 3] = value
    assert_matches_cpu(with_gradients(lambda a, b: torch.cdist(a, b, p)), a, b, match=Match.CLOSE)
    assert_matches_cpu(with_gradients(lambda a: torch.pdist(a, p).sum()), a, match=Match.CLOSE)


def test_the_gradient_of_bicubic_scaling_that_keeps_the_size():
    """CPU's is the identity, though its forward pass scales."""
    x = doubles(1, 1, 3, 3).to(DEVICE).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x: functional.interpolate(x, scale_factor=1.2, mode="bicubic"), x
    )


@cases("zero_infinity", [False, True])
@cases("is_padded", [False, True])
@cases("blank", [0, 4])
def test_ctc_loss(blank, is_padded, zero_infinity):
    """Labels repeat; one target is empty, one input is, and one is too short for its target."""
    durations, lengths = (12, 7, 3, 0, 9, 0), (4, 0, 4, 0, 1, 2)
    targets = torch.tensor([[1, 1, 2, 2], [3, 3, 3, 3], [1, 2, 3, 1]] * 2)
    if not is_padded:
        targets = torch.cat([row[:length] for row, length in zip(targets, lengths, strict=True)])

    def loss(x, targets):
        return functional.ctc_loss(x, targets, durations, lengths, blank, "none", zero_infinity)

    scores = doubles(6, 12, 5).log_softmax(2).transpose(0, 1)
    assert_matches_cpu(with_gradients(loss), scores, targets, match=Match.CLOSE)


def test_a_nan_stays_in_its_own_ctc_sample():
    scores = doubles(6, 3, 4).log_softmax(2)
    scores[:, 1] = torch.nan
    options = ([6] * 3, [2] * 3, 0, "none")
    loss = with_gradients(lambda x, y: functional.ctc_loss(x, y, *options))
    assert_matches_cpu(loss, scores, torch.tensor([[1, 2]] * 3), match=Match.CLOSE)


@cases(
    "loss",
    {
        "ctc": lambda x, y: functional.ctc_loss(x.view(2, 1, 3), y[:1].view(1, 1), [2], [1]),
        "multi_margin": functional.multi_margin_loss,
        "multilabel_margin": lambda x, y: functional.multilabel_margin_loss(x.t(), y.expand(3, 2)),
        "unpool": lambda x, y: functional.max_unpool1d(x[:, :1], y.view(2, 1), 2),
    },
)
def test_a_bad_label(loss):
    x = torch.zeros(2, 3, device=DEVICE)
    with pytest.raises(RuntimeError, match=r"out of (bounds|range)"):
        loss(x, torch.tensor([2**40, 0], device=DEVICE)).cpu()
    assert x.sum().item() == 0


@cases("dim", [0, 2])
def test_weight_norm(dim):
    direction = doubles(5, 3, 70)
    length = torch.norm_except_dim(doubles(5, 3, 70, seed=1), 2, dim)
    layer = with_gradients(lambda v, g: torch._weight_norm(v, g, dim))
    assert_matches_cpu(layer, direction, length, match=Match.CLOSE)


def test_rrelu_draws_slopes_for_what_is_not_positive():
    x = sample((4000,)).to(DEVICE).requires_grad_()
    y = functional.rrelu(x, 0.1, 0.3, training=True)
    (slopes,) = torch.autograd.grad(y.sum(), x)
    assert_same_values(y.detach(), x.detach() * slopes)
    assert slopes[x > 0].eq(1).all()
    drawn = slopes[x <= 0].cpu()
    assert [drawn.min(), drawn.mean(), drawn.max()] == pytest.approx([0.1, 0.2, 0.3], abs=0.005)


@cases("dims", [(), (0,), (1,), (0, 2)])
@cases("dtype", [torch.int8, torch.bfloat16, torch.float64])
def test_hash_tensor(dtype, dims):
    assert_matches_cpu(torch.hash_tensor, sample((3, 531, 17), dtype).transpose(0, 2), dims)


@cases("dtype", FLOATS)
def test_fake_quantize_per_tensor(dtype):
    x = torch.cat(
        [sample((300,), dtype), torch.arange(-40, 40).to(dtype) / 8, special_values(dtype)]
    )
    layer = with_gradients(lambda x: torch.fake_quantize_per_tensor_affine(x, 0.25, 3, -8, 20))
    assert_matches_cpu(layer, x, match=Match.VALUE)


SCALES, ZEROS = torch.tensor([0.1, 0.37, 2.0]), torch.tensor([0, 3, -2], dtype=torch.int32)


@cases(
    "layer",
    {
        "tensors": lambda x, s, z: (
            torch.fake_quantize_per_tensor_affine(x, s[:1].detach(), z[1:2], -8, 7) + 0 * s[0]
        ),
        "channels": lambda x, s, z: (
            torch.fake_quantize_per_channel_affine(x, s.detach(), z, 1, -8, 7) + 0 * s[0]
        ),
        "fractional_zero": lambda x, s, z: (
            torch.fake_quantize_per_channel_affine(x, s.detach(), z + 0.3, 1, -8, 7) + 0 * s[0]
        ),
        "learnt": lambda x, s, z: torch._fake_quantize_learnable_per_tensor_affine(
            x, s[1:2], s[2:], -8, 7, 0.5
        ),
        "learnt_channels": lambda x, s, z: torch._fake_quantize_learnable_per_channel_affine(
            x, s, s + z, 1, -8, 7, 0.5
        ),
    },
)
def test_fake_quantize_by_tensors(layer):
    assert_matches_cpu(with_gradients(layer), sample((2, 3, 10)), SCALES, ZEROS, match=Match.CLOSE)


@cases("by_channel", [False, True])
@cases("is_symmetric", [False, True])
@cases("levels", [(0, 255), (-128, 127), (-127, 127), (0, 15)])
def test_observing_fake_quantize(levels, is_symmetric, by_channel):
    def observe(batches):
        size = (0,) if by_channel else (1,)
        ranges = [batches.new_full(size, end) for end in (torch.inf, -torch.inf)]
        state = [*ranges, batches.new_ones(1), batches.new_zeros(1, dtype=torch.int32)]
        switches = torch.tensor([[1, 0], [1, 1], [1, 1], [0, 1]], device=batches.device)
        return state, [
            torch.fused_moving_avg_obs_fake_quant(
                x, *on.split(1), *state, 0.3, *levels, 0, by_channel, is_symmetric
            )
            for x, on in zip(batches, switches, strict=True)
        ]

    batches = sample((4, 5, 2, 9))
    batches[:, 1].abs_()
    batches[:, 2] *= 1e-5
    batches[:, 3] = 0
    assert_matches_cpu(observe, batches, match=Match.CLOSE)
