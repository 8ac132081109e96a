"""PyTorch's own sample inputs, against CPU."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, cases, error_on, fallback, to_device
from inputs import CPU_DTYPES
from opinfo import ENTRIES, NATIVE, calls
from torch.utils import _pytree as pytree

# Other PyTorch versions lack a few entries.
NATIVE_HERE = [name for name in NATIVE if name in ENTRIES]


def with_dtypes(names, dtypes):
    return [
        (name, dtype)
        for name in names
        for dtype in dtypes
        if dtype in ENTRIES[name].supported_dtypes("cpu")
    ]


# CPU rounds a step in between to the half type: alpha's product (in its scalar loop only), the
# sum of exponentials, the odds. The device does not, and differs by more than the tolerance.
ROUNDED_TWICE_ON_CPU = [
    ("add", torch.float16),
    ("sub", torch.float16),
    *with_dtypes(["log_softmax", "masked.log_softmax", "logit"], [torch.float16, torch.bfloat16]),
]

pytestmark = pytest.mark.filterwarnings("ignore")


def samples_of(name, dtype):
    torch.manual_seed(0)
    return list(ENTRIES[name].sample_inputs("cpu", dtype))


def assert_samples_match(name, samples):
    op = ENTRIES[name]
    for args, kwargs in calls(op, samples):
        assert_matches_cpu(op.op, *args, match=Match.CLOSE, may_refuse=True, **kwargs)


def floating_tensors(tree):
    return [x for x in pytree.tree_leaves(tree) if torch.is_tensor(x) and x.is_floating_point()]


@cases(
    "name, dtype",
    [case for case in with_dtypes(NATIVE_HERE, CPU_DTYPES) if case not in ROUNDED_TWICE_ON_CPU],
)
def test_native(name, dtype):
    assert_samples_match(name, samples_of(name, dtype))


@cases("name, dtype", ROUNDED_TWICE_ON_CPU)
def test_no_further_from_float64_than_cpu(name, dtype):
    op = ENTRIES[name]

    def result(args, kwargs, convert):
        args, kwargs = pytree.tree_map_only(torch.Tensor, convert, (args, kwargs))
        return op.op(*args, **kwargs).cpu().double().nan_to_num()

    errors = {to_device: 0, torch.clone: 0}
    for args, kwargs in calls(op, samples_of(name, dtype)):
        exact = result(args, kwargs, lambda x: x.double() if x.is_floating_point() else x)
        for convert in errors:
            errors[convert] += (result(args, kwargs, convert) - exact).abs().sum()
    assert errors[to_device] <= errors[torch.clone]


@cases("name, dtype", with_dtypes(NATIVE_HERE, [torch.float32]))
def test_native_with_gaps(name, dtype):
    assert_samples_match(name, [sample.noncontiguous() for sample in samples_of(name, dtype)])


@cases("name, dtype", with_dtypes(sorted(set(ENTRIES) - set(NATIVE)), [torch.float32]))
def test_through_the_fallback(name, dtype):
    with fallback("allow"):
        assert_samples_match(name, samples_of(name, dtype))


@cases("name", [name for name in NATIVE_HERE if ENTRIES[name].error_inputs_func])
def test_errors(name):
    op = ENTRIES[name]
    for args, kwargs in calls(op, [error.sample_input for error in op.error_inputs("cpu")]):
        tensors = [leaf for leaf in pytree.tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
        # The other inputs would not reach the device.
        if tensors and all(x.is_cpu for x in tensors) and not isinstance(args[0], int):
            with fallback("allow"):
                actual = error_on(DEVICE, op.op, args, kwargs)
            assert type(actual) is type(error_on("cpu", op.op, args, kwargs))


@cases(
    "name, dtype",
    with_dtypes([name for name in NATIVE_HERE if ENTRIES[name].supports_autograd], [torch.float64]),
)
def test_gradients(name, dtype):
    op = ENTRIES[name]

    def gradients(*args, **kwargs):
        inputs = floating_tensors(args)
        for tensor in inputs:
            tensor.requires_grad_()
        results = [x for x in floating_tensors(op.op(*args, **kwargs)) if x.requires_grad]
        weights = [torch.full_like(result, 1.5) for result in results]
        found = torch.autograd.grad(results, inputs, weights, allow_unused=True) if results else []
        return [gradient.contiguous().flatten() + 0 for gradient in found if gradient is not None]

    for args, kwargs in calls(op, samples_of(name, dtype)):
        with fallback("allow"):
            assert_matches_cpu(gradients, *args, match=Match.CLOSE, may_refuse=True, **kwargs)
