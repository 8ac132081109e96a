"""Operators without a kernel: CPU's results, and never in silence."""

import copy

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, fallback
from processes import error_of, run_python


@pytest.fixture(autouse=True)
def allow_fallback():
    with fallback("allow"):
        yield


def matrix(rows=4, columns=6):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))


def test_each_trip_is_counted():
    x = matrix(4, 4).to(DEVICE)
    torch.ext.reset_stats()
    torch.linalg.matrix_exp(torch.linalg.matrix_exp(x))
    assert torch.ext.stats()["fallbacks"] == {"aten::linalg_matrix_exp": 2}
    torch.ext.reset_stats()
    assert torch.ext.stats()["fallbacks"] == {}


TWO_TRIPS = """
    x = torch.eye(2).to("ext")
    torch.linalg.matrix_exp(x)
    torch.linalg.matrix_exp(x)
"""


@cases("mode, warnings", [(None, 1), (" Warn ", 1), ("ALLOW", 0)])
def test_the_variable_decides_on_a_warning(mode, warnings):
    process = run_python(TWO_TRIPS, TORCH_EXT_FALLBACK=mode, PYTHONWARNINGS="always")
    assert process.returncode == 0
    assert process.stderr.count("aten::linalg_matrix_exp has no kernel") == warnings


def test_the_variable_can_forbid_it():
    error = error_of(TWO_TRIPS, TORCH_EXT_FALLBACK="error")
    assert "aten::linalg_matrix_exp" in error
    assert "TORCH_EXT_FALLBACK=error" in error


@cases(
    "function",
    {
        "result_strides": lambda x: torch.linalg.qr(x),
        "input_strides": lambda x: torch.special.bessel_j0(x.t()[::2]),
        "expanded_input": lambda x: torch.special.bessel_j0(x[:1].expand(3, 6)),
        "in_place_on_a_view": lambda x: x[1:, ::2].igamma_(x[1:, 1::2].abs()),
        "strided_out": lambda x: torch.special.bessel_j0(x[:2], out=x[2:]),
        "resized_out": lambda x: torch.special.bessel_j0(x.t(), out=x.new_empty(0)),
        "out_with_strides_of_its_own": lambda x: torch.linalg.cholesky(
            x.new_ones(2, 2).fill_diagonal_(3), out=x.new_empty(0)
        ),
        "list_of_inputs": lambda x: x[x[:, 0].argsort(), x[:, 1].argsort()],
        "index_on_cpu": lambda x: x[torch.tensor([2, 0])],
        "index_put": lambda x: x.index_put_((x > 0,), x.new_zeros(())),
        "conjugate_view": lambda x: torch.fft.fft(torch.view_as_complex(x.view(4, 3, 2)).conj()),
        "results_of_two_dtypes": lambda x: x.sort(0),
        "factory": lambda x: torch.tril_indices(3, 3, device=x.device),
        "empty": lambda x: torch.special.bessel_j0(x[:0]),
    },
)
def test_matches_cpu(function):
    assert_matches_cpu(function, matrix(), match=Match.CLOSE)


def test_aliasing_between_arguments_is_seen():
    x = matrix().flatten().to(DEVICE)
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        torch.special.bessel_j0(x[:-1], out=x[1:])


@cases(
    "function",
    {
        "operand": lambda x: torch.igamma(x, x.cpu()),
        "list": lambda x: torch.cat([x, x.cpu()]),
        "out": lambda x: torch.special.bessel_j0(x, out=x.cpu()),
    },
)
def test_mixed_devices_are_refused(function):
    with pytest.raises(RuntimeError, match="device"):
        function(matrix().to(DEVICE))


@cases(
    "make_module",
    {
        "batch_norm": lambda: torch.nn.BatchNorm1d(5),
        "convolution": lambda: torch.nn.Conv1d(5, 2, 3),
        "layer_norm": lambda: torch.nn.LayerNorm(4),
        "group_norm": lambda: torch.nn.GroupNorm(1, 5),
        "lstm": lambda: torch.nn.LSTM(4, 3),
        "gru": lambda: torch.nn.GRU(4, 3),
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


@cases(
    "draw",
    {
        "randn": lambda: torch.randn(50, device=DEVICE),
        "randperm": lambda: torch.randperm(50, device=DEVICE),
        "dropout": lambda: torch.nn.functional.dropout(torch.ones(50, device=DEVICE)),
    },
)
def test_random_operators_draw_from_the_devices_generator(draw):
    torch.manual_seed(3)
    cpu_state = torch.get_rng_state()
    first, second = draw().tolist(), draw().tolist()
    assert first != second
    assert torch.equal(torch.get_rng_state(), cpu_state)
    torch.ext.manual_seed(3)
    assert draw().tolist() == first


def test_draws_whose_first_random_word_is_equal_differ():
    def draw(offset):
        generator = torch.Generator(DEVICE).manual_seed(0).set_offset(offset)
        return torch.rand(4, device=DEVICE, generator=generator).tolist()

    assert draw(65700) != draw(73808)


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
def test_a_traced_convolution_reads_its_input():
    convolution = torch.nn.Conv2d(1, 1, 3).to(DEVICE)
    x = torch.ones(1, 1, 3, 3, device=DEVICE)
    assert_same_values(torch.jit.trace(convolution, x)(x * 5), convolution(x * 5))


@torch.no_grad()
def test_a_transformer_encoder_takes_a_padding_mask():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, 2).eval()
    x, padding = matrix(6, 8).view(2, 3, 8), torch.tensor([[0, 0, 0], [0, 0, 1]]).bool()
    expected = encoder(x, src_key_padding_mask=padding)
    actual = encoder.to(DEVICE)(x.to(DEVICE), src_key_padding_mask=padding.to(DEVICE))
    assert_same_values(actual.cpu()[~padding], expected[~padding], Match.CLOSE)


def test_a_generator_of_ones_own():
    generator = torch.Generator(DEVICE).manual_seed(1)
    state = generator.get_state()
    first = torch.rand(9, device=DEVICE, generator=generator)
    assert_same_values(torch.rand(9, device=DEVICE, generator=generator.set_state(state)), first)
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.rand(9, device=DEVICE, generator=torch.Generator())
