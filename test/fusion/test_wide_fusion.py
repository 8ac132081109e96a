"""Fusion through views, of several results, and of whole workloads: launches, memory and values."""

import torch
from counting import launches_of, peak_of
from harness import DEVICE, Match, assert_same_values, cases, fusion

from torch_ext import _C
from torch_ext.bench.operators.cases import CASES, Kind
from torch_ext.bench.operators.checks import estimates_alike, matches, tensors_of
from torch_ext.bench.operators.expressions import bind
from torch_ext.bench.operators.inputs import make_further_inputs, make_inputs


def matrix(rows=48, columns=48):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))


def assert_fuses_rightly(function, *arguments, launches=1):
    def run(device):
        torch.manual_seed(0)
        return tensors_of(function(*(each.to(device, copy=True) for each in arguments)))

    assert launches_of(function, *(each.to(DEVICE) for each in arguments)) == launches
    fused = run(DEVICE)
    with fusion(False):
        for result, expected in zip(fused, run(DEVICE), strict=True):
            assert_same_values(result, expected)
    return fused, run("cpu")


def assert_is_one_right_launch(function, *arguments):
    for result, expected in zip(*assert_fuses_rightly(function, *arguments), strict=True):
        assert_same_values(result, expected, Match.CLOSE)


def plus_its_transpose(x):
    doubled = x * 2
    return doubled + doubled.t()


def stencil(x):
    u = x * 0.25
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def updates_a_slice(x):
    x[1:] += (x[1:] * 3).abs()
    return x


THROUGH_VIEWS = {
    "slice": lambda x: (x + 1)[3:, ::2] * 2,
    "diagonal": lambda x: (x * x[0]).diagonal() + 1,
    "transpose": plus_its_transpose,
    "stencil": stencil,
    "broadcast_row": lambda x: x * (x[0] + 1),
    "broadcast_column": lambda x: x - (x[:, :1] * 2).double(),
    "broadcast_number": lambda x: x / (x[0, 0] + 9),
    "reshaped_then_sliced": lambda x: (x + x[0]).view(24, 2, 48)[:, 1] * 2,
    "sliced_into_a_reduction": lambda x: (x * x)[:, 1:].sum(0),
    "broadcast_factory": lambda x: x + torch.arange(48, device=x.device)[:, None],
    "broadcast_linspace": lambda x: x * torch.linspace(0, 1, 48, device=x.device),
    "updates_a_slice": updates_a_slice,
}


@cases("function", THROUGH_VIEWS)
def test_a_pending_result_is_read_through_a_view(function):
    assert_is_one_right_launch(function, matrix())


def test_a_view_of_a_result_whose_input_is_then_overwritten_is_right():
    def shift(x):
        x[1:] = (x * 2)[:-1]
        return x

    (result,), (expected,) = assert_fuses_rightly(shift, matrix(), launches=2)
    assert_same_values(result, expected)


def test_random_numbers_that_are_sliced_get_no_memory():
    def hits():
        points = torch.rand(4096, 2, device=DEVICE)
        return (points[:, 0] ** 2 + points[:, 1] ** 2 <= 1).sum()

    assert_fuses_rightly(hits)
    assert peak_of(hits) == 512


@cases(
    "function",
    {
        "two_maps": lambda x: (x + 1, x.exp() * 2),
        "a_map_and_a_reduction": lambda x: (x.abs(), x.amax(0)),
        "whole": lambda x: (x.min(), x.max(), x.abs().sum()),
        "rows": lambda x: (x.amin(1), x.amax(1), x.abs().sum(1), (x > 0).sum(1)),
        "columns": lambda x: (x.amin(0), x.double().sum(0), x.amax(0)),
        "with_indices": lambda x: (*x.min(1), *x.max(1)),
        "of_a_pending_result": lambda x: torch.aminmax(x * x + 1),
        "then_combined": lambda x: (x.amax(0) - x.amin(0)).sqrt() / x[0],
        "one_is_scaled": lambda x: (x.abs().sum() / 7, x.max()),
    },
)
@cases("shape", [(48, 48), (3, 20_000), (700, 9)])
def test_several_results_come_from_one_pass(function, shape):
    assert_is_one_right_launch(function, matrix(*shape))


def test_more_reductions_than_a_kernel_holds_take_two():
    def moments(x):
        return [(x.abs() ** power).sum() for power in (1, 2, 3, 0.5, -1)]

    assert_fuses_rightly(moments, matrix(3, 20_000), launches=2)


# An area for each box is not computed again for each pair, and `cat` writes its parts first.
SEVERAL_LAUNCHES = {"box_overlap": 2, "rotary_embedding": 3}


@cases("case", {case.name: case for case in CASES if case.kind == Kind.WORKLOAD})
def test_a_workload_is_one_launch(case):
    size = 64 * 64

    def bound(device):
        inputs = make_inputs(size, device)
        further = make_further_inputs(case.expression, size, device)
        return bind(case.expression, inputs | further)

    function, arguments = bound(DEVICE)
    assert launches_of(function, *arguments) == SEVERAL_LAUNCHES.get(case.name, 1)
    results = [function(*arguments) for function, arguments in map(bound, [DEVICE, "cpu"])]
    if case.name == "monte_carlo_pi":
        assert estimates_alike(*results, size)
    else:
        assert matches(*results)


def test_a_backward_pass_fuses():
    def gradient(x):
        x = x.detach().requires_grad_()
        (x * x + x).tanh().mul(3).sum().backward()
        return x.grad

    assert_is_one_right_launch(gradient, matrix())


def test_many_updates_of_one_tensor_keep_their_order():
    def update(x):
        for step in range(400):
            x[step % 48, step % 7] += x[(step + 1) % 48, step % 5]
        return x

    assert_same_values(update(matrix().to(DEVICE)), update(matrix()))


def test_a_window_like_an_earlier_one_is_not_planned_again():
    def step(x, rate):
        return (x * rate + rate * 2).sum(0).cpu()

    step(matrix().to(DEVICE), 0.5)
    plans = _C.plan_count()
    for rate in (0.25, 3.0):
        assert_same_values(step(torch.ones(48, 48).to(DEVICE), rate), torch.full((48,), 144 * rate))
    assert _C.plan_count() == plans


def test_a_remembered_plan_writes_what_is_kept_this_time():
    def chain(x, keep):
        middle = x + 1
        return middle * 2, middle if keep else None

    x = matrix()
    for keep in (False, True):
        result, middle = chain(x.to(DEVICE), keep)
        assert_same_values(result, (x + 1) * 2)
    assert_same_values(middle, x + 1)
