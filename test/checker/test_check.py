"""The check names the first operator that is wrong, and where it was called."""

import copy
import gc
import math
import tracemalloc

import planted
import pytest
import torch
from harness import DEVICE, assert_same_values, cases, fallback, to_device
from inputs import sample
from planted import Kernels, next_line
from processes import ON_SIMULATOR
from torch import nn

import torch_ext
from torch_ext.testing import Verdict
from torch_ext.testing.report import Trace

aten = torch.ops.aten
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


@pytest.fixture(autouse=True)
def fallback_allowed():
    with fallback("allow"):
        yield


def on_device(shape=(4, 6), dtype=torch.float32):
    return sample(shape, dtype).to(DEVICE)


class Middle(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        self.line = next_line()
        return self.function(x)


def model_around(function):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 6), nn.Tanh(), Middle(function), nn.Linear(6, 3)).to(DEVICE)


def first_mismatch(model, x):
    with torch_ext.check() as report:
        model(x).square().mean().backward()
    assert not report.ok
    return report.mismatches[0]


def test_one_wrong_element_is_described():
    model = model_around(planted.one_element)
    with torch_ext.check() as report:
        model(on_device()).sum().backward()
    (mismatch,) = report.mismatches
    assert (mismatch.op, mismatch.location) == ("planted::one_element", model[2].line)
    assert mismatch.layer == "Sequential.2 (Middle)"
    (x,) = mismatch.inputs
    assert (x.name, x.shape, x.stride, x.dtype) == ("x", (4, 6), (6, 1), torch.float32)
    assert mismatch.index == (1, 2)
    assert mismatch.cpu_value == mismatch.float64_value == 2 * model[:2](on_device())[1, 2].item()
    assert mismatch.device_value - mismatch.cpu_value == pytest.approx(0.25, abs=1e-6)
    assert mismatch.max_abs_error == pytest.approx(0.25, abs=1e-6)
    assert mismatch.verdict is Verdict.DEVICE_WRONG


def test_a_fault_only_for_other_strides():
    with torch_ext.check() as report:
        planted.ignores_strides(on_device())
    assert report.ok
    line = next_line()
    mismatch = first_mismatch(model_around(lambda x: planted.ignores_strides(x.T).T), on_device())
    assert (mismatch.op, mismatch.location) == ("planted::ignores_strides", line)
    assert mismatch.inputs[0].stride == (1, 6)


def test_a_dropped_nan():
    model, x = model_around(planted.drops_nan), on_device()
    x[2, 0] = math.nan
    mismatch = first_mismatch(model, x)
    assert (mismatch.op, mismatch.location) == ("planted::drops_nan", model[2].line)
    assert (mismatch.index[0], mismatch.device_value, mismatch.max_abs_error) == (2, 0, math.inf)
    assert math.isnan(mismatch.cpu_value)


@cases("layout", {"contiguous": torch.clone, "transposed": lambda x: x.T.contiguous().T})
def test_a_write_to_an_input(layout):
    line = next_line()
    mismatch = first_mismatch(model_around(lambda x: planted.writes_input(layout(x))), on_device())
    assert (mismatch.op, mismatch.location) == ("planted::writes_input", line)
    assert (mismatch.subject, mismatch.index, mismatch.device_value) == ("argument x", (0, 1), 7)


@cases("loss_scale", [1, 1e-9])
def test_a_wrong_gradient_of_a_custom_operator(loss_scale):
    model = model_around(planted.wrong_gradient)
    with torch_ext.check() as report:
        (loss_scale * model(on_device()).sum()).backward()
    (mismatch,) = report.mismatches
    assert mismatch.op == "planted::doubling_backward"
    assert mismatch.location == planted.LINE_IN_BACKWARD
    assert mismatch.forward_location == model[2].line


def test_a_wrong_built_in_gradient_is_placed_at_its_forward_line():
    model = model_around(torch.sigmoid)
    with Kernels({aten.sigmoid_backward.default: lambda gradient, y: gradient * y}):
        mismatch = first_mismatch(model, on_device())
    assert (mismatch.op, mismatch.location) == ("aten::sigmoid_backward", model[2].line)
    assert mismatch.backward_of == "SigmoidBackward0"


def test_mismatches_are_in_order_and_later_operators_are_not_blamed():
    with torch_ext.check() as report:
        planted.writes_input(planted.one_element(on_device()).sin()).cos().sum()
    assert [x.op for x in report.mismatches] == ["planted::one_element", "planted::writes_input"]
    assert report.mismatches[0].step + 2 == report.mismatches[1].step


@cases("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_fault_inside_a_composite_operator(mode):
    kernels = Kernels({aten.neg.default: torch.clone})
    with mode(), kernels, torch_ext.check() as report:
        torch.negative(on_device())
    assert [x.op for x in report.mismatches] == ["aten::neg"]


def test_in_place_and_out():
    kernels = {
        aten.add_.Tensor: lambda x, y: x.sub_(y),
        aten.neg.out: lambda x, out: out.resize_(x.shape).copy_(x),
    }
    x = on_device()
    with Kernels(kernels), torch_ext.check() as report:
        x.add_(1)
        torch.neg(x, out=x.new_empty(0))
    assert [(x.op, x.inputs[-1].shape) for x in report.mismatches] == [
        ("aten::add_.Tensor", (4, 6)),
        ("aten::neg.out", (0,)),
    ]


def test_a_write_between_a_views_elements():
    def zero_the_span(x):
        x.as_strided((23,), (1,)).zero_()
        return x

    with Kernels({aten.zero_.default: zero_the_span}), torch_ext.check() as report:
        on_device()[:, ::2].zero_()
    assert report.mismatches[0].subject == "argument self, between its elements"


@cases(
    "operator, kernel, function, problem",
    {
        "dtype": (aten.neg.default, lambda x: (-x).double(), torch.neg, "the dtype is"),
        "shape": (aten.neg.default, lambda x: -x[0], torch.neg, "the shape is (6,)"),
        "view": (aten.t.default, lambda x: x.view(6, 4), torch.t, "the view is"),
        "index": (aten.argmax.default, torch.argmin, torch.argmax, "1 of 1"),
        "number": (aten._local_scalar_dense.default, lambda x: 0.0, lambda x: x[0, 0].item(), "1"),
        "truth": (aten.equal.default, lambda x, y: False, lambda x: x.equal(x), "the value is"),
    },
)
def test_other_kinds_of_wrong_result(operator, kernel, function, problem):
    with Kernels({operator: kernel}), torch_ext.check() as report:
        function(on_device())
    assert report.mismatches[0].problem.startswith(problem)


@cases("position", [0, 1 << 20, -1])
@pytest.mark.skipif(ON_SIMULATOR, reason="a million elements take too long")
def test_a_large_tensor_is_compared_to_its_end(position):
    def wrong_result(x):
        return (-x).index_fill_(0, torch.tensor([position], device=DEVICE), 5)

    def wrong_write(x):
        result = x.abs()
        x[position] = 5
        return result

    x = torch.ones((1 << 20) + 3).to(DEVICE)
    kernels = Kernels({aten.neg.default: wrong_result, aten.abs.default: wrong_write})
    with kernels, torch_ext.check() as report:
        x.neg(), x.abs()
    index = (position % len(x),)
    assert [(x.subject, x.index) for x in report.mismatches] == [
        ("output", index),
        ("argument self", index),
    ]


def test_the_error_in_ulps():
    x = torch.tensor([1.0, 3.0], device=DEVICE)
    step = torch.tensor([0, 1000], dtype=torch.int32, device=DEVICE)
    kernels = {aten.neg.default: lambda x: ((-x).view(torch.int32) + step).view(torch.float32)}
    with Kernels(kernels), torch_ext.check() as report:
        torch.neg(x)
    assert (report.mismatches[0].ulp_error, report.mismatches[0].index) == (1000, (1,))


def scripted_body(x):
    return torch.ops.planted.one_element(x.sin()).cos()


def test_torchscript_is_checked_and_its_own_line_named():
    function = torch.jit.script(scripted_body)
    for _ in range(3):  # The executor optimises after it has profiled.
        with torch_ext.check() as report:
            function(on_device())
        (mismatch,) = report.mismatches
        assert mismatch.location == f"{__file__}:{scripted_body.__code__.co_firstlineno + 1}"


def test_the_first_nan_or_infinity_is_where_it_is_made():
    x = on_device()
    with torch_ext.check() as report:
        masked = x.masked_fill(x > 0, -math.inf).exp()
        line = next_line()
        masked.log().sqrt()
    assert report.ok
    first = report.first_nonfinite
    assert (first.op, first.location, first.kind) == ("aten::log", line, "infinity")

    with torch_ext.check() as report:
        torch.full_like(x, math.nan).copy_(x).sin().sqrt_()
    assert (report.first_nonfinite.op, report.first_nonfinite.kind) == ("aten::sqrt_", "NaN")


@cases("has_stats", [True, False])
def test_fallbacks_are_counted(has_stats, monkeypatch):
    x = on_device((3, 3))
    torch.ops.planted.also_only_on_cpu(x)
    if not has_stats:
        monkeypatch.delattr(torch.ext, "stats")
    with torch_ext.check() as report:
        torch.ops.planted.only_on_cpu(x + 1)
        if has_stats:
            torch.ops.planted.also_only_on_cpu(x)
            torch.ext.reset_stats()
        torch.ops.planted.only_on_cpu(x)
    assert report.fallbacks["planted::only_on_cpu"] == 2
    assert report.fallbacks.total() == 2 + has_stats


def test_only_the_named_device_is_checked():
    with torch_ext.check(" CPU ") as on_cpu, torch_ext.check(torch.device(DEVICE, 0)) as on_ext:
        planted.one_element(torch.ones(3, 3, device=DEVICE))
        torch.ones(3).sin().cos()
    assert (on_cpu.ok, on_cpu.checked, on_ext.ok, on_ext.checked) == (True, 3, False, 2)


def test_errors_pass_through_and_end_the_check():
    with pytest.raises(RuntimeError, match="must match the size"), torch_ext.check() as report:
        planted.one_element(on_device()) + on_device((5,))
    planted.one_element(on_device())
    assert len(report.mismatches) == 1


@torch.library.custom_op("planted::noisy", mutates_args=())
def noisy(x: torch.Tensor) -> torch.Tensor:
    return x + torch.rand_like(x)


def test_results_and_random_draws_are_unchanged():
    def program():
        model = model_around(nn.Dropout())
        norm = nn.BatchNorm1d(3).to(DEVICE)
        x = noisy(torch.randn(4, 6, device=DEVICE))
        norm(model(x)).square().sum().backward()
        return (
            x,
            model[0].weight.grad,
            norm.running_var,
            torch.rand(3),
            torch.rand(3, device=DEVICE),
        )

    with torch_ext.check() as report:
        checked = program()
    assert report.ok
    assert report.why_not_checked["planted::noisy"] == "draws random numbers"
    for actual, expected in zip(checked, program(), strict=True):
        assert_same_values(actual, expected)


def test_kernels_still_see_their_own_conjugates():
    x = torch.randn(3, 2, dtype=torch.complex128)
    with torch_ext.check("cpu"):
        checked = torch.linalg.pinv(x)
    assert_same_values(checked, torch.linalg.pinv(x))


@torch.library.custom_op("planted::gram", mutates_args=())
def gram(x: torch.Tensor) -> torch.Tensor:
    return x @ x.T


@cases("function", {"custom": gram, "composite": lambda x: torch.einsum("ij,kj->ik", x, x)})
@cases("mode", [torch.no_grad, torch.inference_mode])
def test_autocast_stays_on_inside_operators(function, mode):
    x = sample((4, 6))
    with mode(), torch.autocast("cpu"):
        with torch_ext.check("cpu") as report:
            checked = function(x)
        assert_same_values(checked, function(x))
    assert report.ok and checked.dtype == torch.bfloat16


@cases(
    "program",
    {
        "same tensor twice": lambda x: x.mul_(x),
        "rows of one storage": lambda x: x[0].add_(x[1]),
        "out is an input": lambda x: torch.add(x, 1, out=x),
        "a chain in one list": lambda x: torch._foreach_add_([x[0], x[1]], [x[2], x[0]]),
        "two dtypes": lambda x: x[0].copy_(x[1].view(torch.int32)),
        "expanded": lambda x: x[0].expand(5, 6).fill_(2).sum(),
        "thin column": lambda x: x.new_ones(300, 300)[:, 7].add_(1).sum(),
        "absolute offset": lambda x: torch.as_strided_copy(x[2], (3,), (1,), 1),
        "changes of shape": lambda x: x.t_().unsqueeze_(0).resize_(30).zero_().set_(),
        "no elements": lambda x: x[:0].add_(1).sum(0),
        "conjugate": lambda x: torch.view_as_complex(x.view(4, 3, 2)).conj().imag.clone(),
        "to and from CPU": lambda x: x.copy_(torch.ones(4, 6).copy_(x)).to(
            "cpu", non_blocking=True
        ),
        "printing": lambda x: str(x.bfloat16()),
        "copy of a parameter": lambda x: copy.deepcopy(nn.Parameter(x)),
        "tracing": lambda x: torch.jit.trace(lambda y: 2 * y, x)(x),
        "zero tensors": lambda x: torch.autograd.grad(x.requires_grad_().sgn().sum(), x),
    },
)
def test_awkward_arguments_raise_no_alarm(program):
    x = to_device(sample((4, 6)))
    with torch_ext.check() as report:
        program(x)
    assert report.ok, report
    assert report.checked


def test_a_device_may_decline_the_nested_fast_path():
    x, mask = on_device((1, 4, 6)), torch.tensor([[True, True, False, False]], device=DEVICE)
    with torch_ext.check() as report:
        torch._nested_tensor_from_mask_left_aligned(x, mask)
    assert report.ok


def test_a_default_device_does_not_reach_the_replay():
    with torch.device(DEVICE), torch_ext.check() as report:
        planted.one_element(torch.ones(3, 3, requires_grad=True)).sum().backward()
    assert [x.op for x in report.mismatches] == ["planted::one_element"]


def test_memory_does_not_grow_with_operators_that_match(monkeypatch):
    # The trace varies between half full and full, which would hide a slow leak.
    monkeypatch.setattr(Trace, "MOST_POINTS", 8)
    x = torch.ones(64, requires_grad=True)

    def used_after(steps):
        for _ in range(steps):
            (x * 2).detach()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(gc.get_objects())

    with torch_ext.check("cpu") as report:
        used_after(256)
        tracemalloc.start()
        try:
            (early, early_objects), (late, late_objects) = used_after(256), used_after(1024)
        finally:
            tracemalloc.stop()
    assert report.checked == 3072 and len(report.trace.points) <= Trace.MOST_POINTS
    # Less than one pointer for each of 2,048 operators.
    assert late - early < 8 * 2048 and late_objects - early_objects < 64


def test_the_check_keeps_no_device_memory():
    x = on_device((64, 64))
    torch.ext.synchronize()
    before = torch.ext.memory_allocated()
    with torch_ext.check() as report:
        planted.one_element(x.sin())
    torch.ext.synchronize()
    assert not report.ok and torch.ext.memory_allocated() == before
