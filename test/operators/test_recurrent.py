"""LSTM and GRU layers, and their gradients."""

import copy

import pytest
import torch
import torch.utils.flop_counter
from counting import launches_of, peak_of
from harness import DEVICE, Match, assert_same_values, cases, to_device
from inputs import sample
from torch.utils._pytree import tree_leaves

KINDS = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}


def gradients_of(results, leaves, **options):
    loss = sum((each * each.detach().cos()).sum() for each in results)
    return torch.autograd.grad(loss, leaves, **options)


def assert_as_on_cpu(layer, run, steps=5):
    count = layer.num_layers * (1 + layer.bidirectional)
    x = sample((3, steps, 4) if layer.batch_first else (steps, 3, 4), torch.float64)
    widths = [layer.proj_size or 6, 6][: 1 + isinstance(layer, torch.nn.LSTM)]
    states = [sample((count, 3, width), torch.float64, seed) for seed, width in enumerate(widths)]

    def outcome(device):
        moved = copy.deepcopy(layer).to(device, torch.float64)
        leaves = [each.to(device).requires_grad_() for each in (x, *states)]
        results = moved(leaves[0], leaves[1] if len(states) == 1 else tuple(leaves[1:]))
        return run(tree_leaves(results), [*leaves, *moved.parameters()])

    for found, expected in zip(outcome(DEVICE), outcome("cpu"), strict=True):
        assert_same_values(found, expected, Match.CLOSE)


@cases("steps", [1, 5])
@cases(
    "options",
    {
        "plain": {},
        "no_bias": {"bias": False},
        "batch_first": {"batch_first": True},
        "two_ways": {"bidirectional": True},
        "stacked": {"num_layers": 3, "bidirectional": True},
    },
)
@cases("kind", KINDS)
def test_results_and_gradients(kind, options, steps):
    def run(results, leaves):
        return *results, *gradients_of(results, leaves)

    assert_as_on_cpu(kind(4, 6, **options), run, steps)


def test_projections():
    assert_as_on_cpu(torch.nn.LSTM(4, 6, proj_size=2), gradients_of)


@cases("kind", KINDS)
def test_second_derivatives(kind):
    def run(results, leaves):
        return gradients_of(gradients_of(results, leaves, create_graph=True), leaves)

    assert_as_on_cpu(kind(4, 6, bidirectional=True), run, steps=2)


@cases("kind", KINDS)
def test_the_output_can_be_updated_and_the_states_left_out(kind):
    assert_as_on_cpu(kind(4, 6), lambda results, leaves: gradients_of([results[0].mul_(2)], leaves))


@cases("kind", KINDS)
def test_dropout_draws_as_the_loop_over_cells_does(kind):
    layer, x = kind(4, 6, num_layers=2, dropout=0.5).to(DEVICE), to_device(sample((5, 3, 4)))
    torch.manual_seed(0)
    found = layer(x)[0]
    torch.manual_seed(0)
    # A dispatch mode sees the layer's parts.
    with torch.utils.flop_counter.FlopCounterMode(display=False):
        assert_same_values(found, layer(x)[0].cpu(), Match.CLOSE)


@cases("kind", KINDS)
def test_a_step_is_a_product_and_a_map(kind):
    layer = kind(4, 6).to(DEVICE)

    def launches(steps):
        x = to_device(sample((steps, 3, 4)))
        return launches_of(lambda: gradients_of(layer(x)[:1], [*layer.parameters()]))

    assert launches(14) - launches(4) <= 10 * 4


@cases("kind", KINDS)
def test_inference_keeps_the_gates_of_only_a_few_steps(kind):
    layer, x = kind(4, 8, bidirectional=True).double(), sample((50, 100, 4), torch.float64)
    expected = tree_leaves(layer(x))
    layer, x = layer.to(DEVICE), to_device(x)
    with torch.inference_mode(), torch.enable_grad():
        assert peak_of(layer, x) < 3 * expected[0].nbytes
        for found, wanted in zip(tree_leaves(layer(x)), expected, strict=True):
            assert_same_values(found, wanted, Match.CLOSE)


def test_a_bias_can_be_updated_before_the_backward_pass():
    def run(results, leaves):
        leaves[-1].detach().add_(1)
        return gradients_of(results, leaves)

    assert_as_on_cpu(torch.nn.GRU(4, 6), run)


def test_a_weight_of_the_wrong_size_is_refused():
    layer = torch.nn.GRU(4, 6).to(DEVICE)
    layer.weight_hh_l0.data = layer.weight_hh_l0.data[:, :5]
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        layer(to_device(sample((5, 3, 4))))
