"""PyTorch's own sample, reference and error inputs, and their gradients, against CPU."""

import dataclasses

import pytest
import torch
from harness import DEVICE, assert_same_tensor, cases, to_device
from inputs import COMPLEX, CPU_DTYPES, sample
from opinfo_checks import any_values_if_drawn, no_further_from_float64
from opinfo_exceptions import checks_for
from opinfo_factors import without_free_phases
from opinfo_harness import (
    ELEMENTWISE,
    NATIVE,
    assert_calls_match,
    in_forms,
    main_dtype,
    matching,
    with_dtypes,
    with_gaps,
)

from torch_ext.opinfo import ENTRIES, calls_of, sample_calls, tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")

LARGE = 100_000
ESSENTIAL = matching("mm nn.functional.linear *.conv2d *.scaled_dot_product_attention")


def numbered(calls):
    return ((f"input {index}", call) for index, call in enumerate(calls))


def marked(pairs):
    """Marks each entry's main dtype, which every sample then takes."""

    def marks(name, dtype):
        if dtype != main_dtype(name):
            return []
        return [pytest.mark.main_dtype, *[pytest.mark.essential] * (name in ESSENTIAL)]

    return [pytest.param(*pair, marks=marks(*pair)) for pair in pairs]


@cases("name, dtype", marked(with_dtypes(NATIVE)))
def test_samples(name, dtype, exhaustive):
    in_turn = not exhaustive and dtype != main_dtype(name)
    assert_calls_match(name, dtype, in_forms(name, dtype, sample_calls(name, dtype), in_turn))


def corner(x):
    """Keeps a large matrix's order in memory, and more than one tile of it."""
    return x[(slice(67),) * x.dim()].clone() if x.numel() > LARGE and x.dim() == 2 else x


@cases(
    "name, dtype",
    with_dtypes(
        [name for name in NATIVE if ENTRIES[name].reference_inputs_func], [*CPU_DTYPES, *COMPLEX]
    ),
)
def test_reference_inputs(name, dtype, exhaustive):
    """Matrices of a million elements run whole once, and elsewhere only their corners do."""
    op = ENTRIES[name]
    calls = calls_of(name, op.reference_inputs_func(op, "cpu", dtype, False))
    if not exhaustive and isinstance(op, ELEMENTWISE):
        for index, call in enumerate(calls):
            if any(x.numel() > LARGE for x in call.tensors()):
                calls[index] = call.map(corner)
                if dtype == main_dtype(name):
                    assert_calls_match(name, dtype, [(f"input {index}", call)])
    assert_calls_match(name, dtype, in_forms(name, dtype, calls, in_turn=not exhaustive))


@cases("name", [name for name in NATIVE if ENTRIES[name].error_inputs_func])
def test_error_inputs(name):
    op, dtype = ENTRIES[name], main_dtype(name)
    calls = calls_of(name, (error.sample_input for error in op.error_inputs_func(op, "cpu")))
    assert_calls_match(name, dtype, in_forms(name, dtype, calls))


def differentiated(call):
    """The call that gives the gradients for those of this one's tensors that require them."""
    wanted = [x.requires_grad for x in call.tensors()]

    def gradients(*args, **kwargs):
        tensors = zip(tensors_in((args, kwargs)), wanted, strict=True)
        inputs = [x.requires_grad_() for x, is_wanted in tensors if is_wanted]
        results = [x for x in tensors_in(call.function(*args, **kwargs)) if x.requires_grad]
        weights = [sample(x.shape, x.dtype, seed).to(x.device) for seed, x in enumerate(results)]
        found = torch.autograd.grad(results, inputs, weights, allow_unused=True) if results else []
        for x in inputs:
            x.requires_grad_(False)
        # A gradient's strides are no part of PyTorch's contract.
        return [x if x is None else x.clone(memory_format=torch.contiguous_format) for x in found]

    return dataclasses.replace(call.map(torch.Tensor.detach), function=gradients)


@cases(
    "name, dtype",
    [
        (name, dtype)
        for name, dtype in with_dtypes(NATIVE, [torch.float64, torch.complex128])
        if ENTRIES[name].supports_autograd
        and dtype in ENTRIES[name].supported_backward_dtypes("cpu")
    ],
)
def test_gradients(name, dtype):
    """In the widest dtypes, where a wrong formula cannot pass for rounding."""
    calls = sample_calls(name, dtype, requires_grad=True)
    calls = [call for call in calls if any(x.requires_grad for x in call.tensors())]
    calls = [differentiated(without_free_phases(name, call)) for call in calls]
    calls += filter(None, (with_gaps(name, call) for call in calls[::3]))
    kept = (any_values_if_drawn, no_further_from_float64)
    checks = [check for check in checks_for(name, dtype) if check in kept]
    assert_calls_match(name, dtype, numbered(calls), checks=checks)


@cases("name, dtype", with_dtypes(["to"]))
def test_to_cpu(name, dtype):
    """The samples as they are written: their device, or their other tensor, stays on CPU."""
    for call in sample_calls(name, dtype):
        x, *options = call.args
        result = to_device(x).to(*options, **call.kwargs)
        torch.ext.synchronize()
        assert result.device.type == (DEVICE if isinstance(options[0], torch.dtype) else "cpu")
        assert_same_tensor(result, x.to(*options, **call.kwargs))
