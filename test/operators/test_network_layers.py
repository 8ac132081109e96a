"""What PyTorch's operator database leaves out of the network operators."""

import copy
import itertools
import math

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, to_device
from inputs import WIDE_UNSIGNED, sample, small_integers
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn
from torch.utils._pytree import tree_leaves

RECURRENT = {
    "lstm": lambda: nn.LSTM(4, 3, num_layers=2, bidirectional=True),
    "lstm_projected": lambda: nn.LSTM(4, 3, proj_size=2, bias=False, batch_first=True),
    "gru": lambda: nn.GRU(4, 3, num_layers=2, bidirectional=True),
    "gru_without_bias": lambda: nn.GRU(4, 3, bias=False, batch_first=True),
    "rnn": lambda: nn.RNN(4, 3, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@cases("is_packed", [False, True])
@cases("make", RECURRENT)
def test_recurrent_layers_and_their_gradients(make, is_packed):
    def results(layer, x):
        x.requires_grad_()
        output, state = layer(
            rnn.pack_padded_sequence(x, [2, 5, 4], enforce_sorted=False) if is_packed else x
        )
        outputs = tree_leaves((rnn.pad_packed_sequence(output)[0] if is_packed else output, state))
        sum(y.sin().sum() for y in outputs).backward()
        return [*(y.detach() for y in outputs), x.grad, *(y.grad for y in layer.parameters())]

    torch.manual_seed(0)
    layer, x = make(), sample((5, 3, 4))
    ours = results(copy.deepcopy(layer).to(DEVICE), to_device(x))
    for actual, expected in zip(ours, results(layer, x), strict=True):
        assert_same_values(actual, expected, Match.CLOSE)


@cases("kind", [nn.LSTMCell, nn.GRUCell])
@cases("mode", {"no_grad": torch.no_grad, "inference_mode": torch.inference_mode})
def test_recurrent_cells_without_autograd(kind, mode):
    cell, x = kind(4, 3), sample((5, 4))
    twin, y = copy.deepcopy(cell).to(DEVICE), to_device(x)
    with mode():
        pairs = zip(tree_leaves(twin(y, twin(y))), tree_leaves(cell(x, cell(x))), strict=True)
    for actual, expected in pairs:
        assert_same_values(actual, expected, Match.CLOSE)


@cases(
    "make_module",
    {
        "batch_norm": lambda: nn.BatchNorm1d(5),
        "convolution": lambda: nn.Conv1d(5, 2, 3),
        "layer_norm": lambda: nn.LayerNorm(4),
        "group_norm": lambda: nn.GroupNorm(1, 5),
        "lstm": lambda: nn.LSTM(4, 3),
        "gru": lambda: nn.GRU(4, 3),
    },
)
def test_modules_train_as_on_cpu(make_module):
    torch.manual_seed(0)
    module = make_module()
    twin = copy.deepcopy(module).to(DEVICE)
    x = torch.randn(3, 5, 4)
    for model, batch in [(module, x), (twin, x.to(DEVICE))]:
        output = model(batch)
        (output[0] if isinstance(output, tuple) else output).sin().sum().backward()
    for ours, theirs in zip(twin.parameters(), module.parameters(), strict=True):
        assert_same_values(ours.grad, theirs.grad, Match.CLOSE)
    for ours, theirs in zip(twin.buffers(), module.buffers(), strict=True):
        assert_same_values(ours, theirs, Match.CLOSE)


@torch.no_grad()
def test_a_transformer_encoder_takes_a_padding_mask():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[0, 0, 0], [0, 0, 1]]).bool()
    expected = encoder(x, src_key_padding_mask=padding)
    actual = encoder.to(DEVICE)(x.to(DEVICE), src_key_padding_mask=padding.to(DEVICE))
    assert_same_values(actual.cpu()[~padding], expected[~padding], Match.CLOSE)


RESIZINGS = [
    *({"size": size} for size in [(1, 2), (3, 2), (5, 40), (13, 3), (26, 34), (13, 17), (4, 17)]),
    *({"scale_factor": factor} for factor in [0.3, 1.05, (2.5, 0.75)]),
]


@cases("align_corners", [False, True])
@cases("antialias", [False, True])
@cases("dtype", [torch.uint8, torch.float64])
def test_bilinear_resampling(dtype, antialias, align_corners):
    """Bytes are exact. CPU has other kernels for more than four channels."""
    generator = torch.Generator().manual_seed(0)
    for channels, options in itertools.product([3, 5], RESIZINGS):
        x = torch.randint(256, (2, channels, 13, 17), generator=generator).to(dtype)
        options = options | {"antialias": antialias, "align_corners": align_corners}
        assert_matches_cpu(functional.interpolate, x, mode="bilinear", match=Match.CLOSE, **options)


@cases("dtype", [torch.uint8, torch.float64])
def test_antialiased_resampling_to_one_column(dtype):
    """CPU repeats the first row here, so its two passes one by one are the reference."""

    def resized(x, size):
        return functional.interpolate(x, size, mode="bilinear", antialias=True)

    x = sample((2, 5, 13, 17), dtype)
    expected = resized(resized(x, (13, 1)).mT.contiguous(), (1, 3)).mT
    assert_same_values(resized(to_device(x), (3, 1)), expected, Match.CLOSE)


@cases("align_corners", [False, True])
def test_the_gradient_of_antialiased_resampling(align_corners):
    def gradient(x, **options):
        y = functional.interpolate(x.requires_grad_(), mode="bilinear", antialias=True, **options)
        return torch.autograd.grad(y, x, sample(y.shape, y.dtype).to(y.device))

    for options in RESIZINGS:
        x = sample((2, 3, 13, 17), torch.float64)
        assert_matches_cpu(gradient, x, align_corners=align_corners, match=Match.CLOSE, **options)


@cases("dtype", WIDE_UNSIGNED)
def test_resampling_the_highest_unsigned_values_does_not_wrap(dtype):
    highest = torch.iinfo(dtype).max
    x = torch.tensor([[[[0, highest]]]], dtype=dtype, device=DEVICE)
    nearest = functional.interpolate(x, (1, 4)).flatten().tolist()
    assert nearest == [0, 0, highest, highest]
    linear = functional.interpolate(x, (1, 4), mode="bilinear").flatten().tolist()
    assert linear == pytest.approx([round(highest * y) for y in (0, 0.25, 0.75, 1)], rel=1e-15)


@cases("dtype", [torch.float16, torch.float32])
def test_max_pooling_picks_the_first_of_a_tie_and_the_last_nan(dtype):
    x = small_integers((2, 3, 9, 11), dtype)
    x = x.masked_fill(sample(x.shape) > 3, math.nan).masked_fill(x < 1, -math.inf)
    assert_matches_cpu(functional.max_pool2d, x, 3, 2, 1, return_indices=True, match=Match.VALUE)


@cases(
    "norm",
    {
        "batch": lambda x, weight: functional.batch_norm(x, None, None, weight, training=True),
        "group": lambda x, weight: functional.group_norm(x, 2, weight),
        "layer": lambda x, weight: functional.layer_norm(x, [4], weight),
    },
)
def test_norms_with_an_infinite_weight(norm):
    weight = torch.tensor([1, math.inf, 2, -math.inf])
    assert_matches_cpu(norm, sample((3, 4, 4)), weight, match=Match.CLOSE)


@cases(
    "norm",
    {
        "batch": lambda x, weight: torch.native_batch_norm(x, weight, None, None, None, True, 0, 1),
        "group": lambda x, weight: torch.native_group_norm(x, weight, None, 3, 4, 5, 2, 1),
    },
)
def test_norms_refuse_a_weight_of_another_size(norm):
    with pytest.raises(RuntimeError, match=r"4 channels cannot have a parameter of sizes \[3\]"):
        norm(to_device(sample((3, 4, 5))), to_device(sample((3,))))


@cases("shuffle", {"shuffle": torch.pixel_shuffle, "unshuffle": torch.pixel_unshuffle})
def test_shuffling_keeps_channels_last(shuffle):
    x = sample((2, 8, 4, 6)).contiguous(memory_format=torch.channels_last)
    assert_matches_cpu(shuffle, x, 2)


@cases("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
@cases("images, groups, taps", [(1, 1, 3), (1, 1, 4), (1, 2, 2), (2, 1, 2)])
@cases("convolve", {"plain": functional.conv3d, "transposed": functional.conv_transpose3d})
def test_3d_convolutions_keep_channels_last_where_cpu_does(convolve, images, groups, taps, dtype):
    def results(x, weight):
        y = convolve(x.requires_grad_(), weight.requires_grad_(), groups=groups)
        return y.detach(), *torch.autograd.grad(y, (x, weight), torch.ones_like(y))

    x = torch.ones(images, 2, 4, 4, 4, dtype=dtype).to(memory_format=torch.channels_last_3d)
    assert_matches_cpu(results, x, torch.ones(2, 2 // groups, *[taps] * 3, dtype=dtype))


@cases("padding", [(1,), (1, 0), (0, 1, 0)])
def test_a_transposed_convolution_with_an_empty_output(padding):
    def results(*arguments):
        convolve = getattr(functional, f"conv_transpose{len(padding)}d")
        y = convolve(*(x.requires_grad_() for x in arguments), padding=padding)
        return y.detach(), *torch.autograd.grad(y.sum(), arguments)

    rank = len(padding)
    assert_matches_cpu(
        results, sample((2, 2, *[1] * rank)), sample((2, 3, *[2] * rank)), sample((3,))
    )
