"""The check tells faults from rounding, and from answers that are equally right."""

import math

import pytest
import torch
from harness import DEVICE, cases, fallback
from inputs import positive, sample, small_integers
from planted import Kernels
from torch.nn import functional

import torch_ext
from torch_ext.bench.models.networks import Workload, cnn, transformer
from torch_ext.testing import Verdict
from torch_ext.testing.judge import may_use_tf32

pytestmark = pytest.mark.target_independent

aten = torch.ops.aten


def checked(kernels, function, *args, **options):
    """Checks a device that is CPU but for the kernels."""
    with Kernels(kernels, "cpu"), torch_ext.check("cpu", **options) as report:
        function(*args)
    return report


def in_a_row(terms):
    """Adds along the first dimension one by one, in float32, as the plainest kernel would."""
    return torch.from_numpy(terms.float().numpy().cumsum(0)[-1, ...].copy())


def plain_mm(a, b):
    return in_a_row(a.T.float()[:, :, None] * b.float()[:, None, :]).to(a.dtype)


def plain_convolution(x, weight, bias, stride, padding, *_):
    patches = functional.unfold(x, weight.shape[2:], padding=padding, stride=stride)
    products = [plain_mm(weight.flatten(1), image) + bias[:, None] for image in patches]
    return torch.stack(products).unflatten(2, x.shape[2:])


def plain_sum(x, dims, keepdim=False, dtype=None):
    rows = x.movedim(dims, list(range(len(dims)))).flatten(0, len(dims) - 1)
    return in_a_row(rows).to(x.dtype).reshape(x.sum(dims, keepdim).shape)


def other_kernels():
    """Right, and rounded unlike CPU's: sums in a row, and PyTorch's formulas in Python."""
    from torch._decomp import get_decompositions

    formulas = [
        *(aten.native_batch_norm, aten.native_batch_norm_backward, aten.gelu, aten.gelu_backward),
        *(aten.native_layer_norm, aten.native_layer_norm_backward, aten.nll_loss_backward),
        *(aten._log_softmax, aten._log_softmax_backward_data, aten._softmax_backward_data),
    ]
    return get_decompositions(formulas) | {
        aten.mm.default: plain_mm,
        aten.addmm.default: lambda bias, a, b: plain_mm(a, b) + bias,
        aten.bmm.default: lambda a, b: torch.stack(list(map(plain_mm, a, b))),
        aten.convolution.default: plain_convolution,
        aten.sum.dim_IntList: plain_sum,
    }


MODELS = {"cnn": lambda: cnn(4, 2, 8), "transformer": lambda: transformer(32, 2, 8, layers=1)}


def run_model(make, task, autocast, device):
    torch.manual_seed(0)
    step = task(make().to(device))
    with torch_ext.check(device) as report, torch.autocast(device, autocast, bool(autocast)):
        step()
    assert report.ok, report
    assert report.first_nonfinite is None
    return report


@cases("make", MODELS)
@cases("task", {"inference": Workload.inference, "training": Workload.training})
@cases("autocast", [None, torch.bfloat16, torch.float16])
def test_models_raise_no_false_alarm(make, task, autocast):
    with fallback("allow"):
        report = run_model(make, task, autocast, DEVICE)
    assert report.checked
    for reason in report.why_not_checked.values():
        assert reason in ("draws random numbers", "leaves memory uninitialised", "has ties")


@cases("make", MODELS)
@cases("autocast", [None, torch.bfloat16])
def test_nor_do_they_with_kernels_that_round_differently(make, autocast):
    with Kernels(other_kernels(), "cpu"):
        report = run_model(make, Workload.training, autocast, "cpu")
    assert any(point.relative_error for point in report.trace.points)


@cases("dtype", [torch.float32, torch.bfloat16])
def test_sums_that_cancel_are_rounding(dtype):
    x = 1000 * sample((2000, 50), dtype)
    report = checked({aten.sum.dim_IntList: plain_sum}, torch.sum, torch.cat([x, -x]), 0)
    assert report.ok, report
    assert [x.verdict for x in report.tolerated] == [Verdict.ROUNDING]


def test_a_long_product_is_rounding_and_one_wrong_element_in_it_is_not():
    def one_wrong(a, b):
        product = plain_mm(a, b)
        product[3, 5] += 0.05
        return product

    a, b = sample((16, 4096)), sample((4096, 16), seed=1)
    assert checked({aten.mm.default: plain_mm}, torch.mm, a, b).tolerated_counts == {
        Verdict.ROUNDING: 1
    }
    (mismatch,) = checked({aten.mm.default: one_wrong}, torch.mm, a, b).mismatches
    assert (mismatch.index, mismatch.problem) == ((3, 5), "1 of 256 elements differ")


def test_cpu_can_be_the_less_exact_one():
    def exact(x, indices, values, accumulate):
        return x.double().index_put(indices, values.double(), accumulate).to(x.dtype)

    # In bfloat16, CPU's count stops at 256.
    arguments = [torch.zeros(1000, dtype=torch.int64)], torch.ones(1000).bfloat16(), True
    x = torch.zeros(1).bfloat16()
    report = checked({aten.index_put.default: exact}, x.index_put, *arguments)
    assert report.ok
    (difference,) = report.tolerated
    assert difference.verdict is Verdict.CPU_LESS_EXACT
    assert (difference.device_value, difference.cpu_value) == (1000, 256)


HALVES = torch.arange(8) + 0.5
WIDE_RANGE = torch.tensor([[-1e30, 1e-3, 1e12]])


@cases(
    "operator, kernel, args",
    {
        "halves rounded up": (aten.round.default, lambda x: (x + 0.5).floor(), [HALVES]),
        "at a step": (aten.remainder.Tensor, lambda x, y: y.clone(), [4 * HALVES, HALVES]),
        "crude range reduction": (aten.sin.default, lambda x: (x % math.tau).sin(), [1e6 * HALVES]),
        "beside huge values": (aten.flip.default, lambda x, _: x.flip(1) + 1e-3, [WIDE_RANGE, [1]]),
        "tiny throughout": (aten.mul.Tensor, lambda x, y: x * y * 1.001, [1e-12 * HALVES, HALVES]),
        "half precision inside": (
            aten.mm.default,
            lambda a, b: (a.half() @ b.half()).float(),
            [sample((8, 64)), sample((64, 8))],
        ),
        "a bfloat16 sum that stalls": (
            aten.sum.default,
            lambda x: x.new_full((), 256),
            [torch.ones(1000).bfloat16()],
        ),
        "needless overflow": (
            aten.hypot.default,
            lambda x, y: (x * x + y * y).sqrt(),
            [1e30 * HALVES, HALVES],
        ),
        "one of 2**60": (aten.neg.default, lambda x: 1 - x, [torch.tensor([2**60])]),
    },
)
def test_faults_that_look_like_rounding(operator, kernel, args):
    (mismatch,) = checked({operator: kernel}, operator, *args).mismatches
    assert mismatch.verdict is Verdict.DEVICE_WRONG and mismatch.max_abs_error > 0


def test_a_tolerance_that_is_given_is_final():
    x = positive(100)
    a_little, a_lot = ({aten.neg.default: lambda x, e=e: -x * (1 + e)} for e in (2e-7, 1e-3))
    assert checked(a_little, torch.neg, x).ok and not checked(a_lot, torch.neg, x).ok
    assert checked(a_lot, torch.neg, x, rtol=2e-3).ok
    (mismatch,) = checked(a_little, torch.neg, x, rtol=0, atol=0).mismatches
    assert mismatch.verdict is not Verdict.DEVICE_WRONG


def test_tf32_is_expected_where_cuda_allows_it():
    assert not may_use_tf32("convolution", "cuda")
    torch._C._set_cudnn_allow_tf32(True)
    assert may_use_tf32("convolution_backward", "cuda") and not may_use_tf32("mm", "cuda")
    assert may_use_tf32("convolution", "ext") == (torch.ext.target() == "cuda")


TIES = small_integers((3, 40))
TWICE = torch.tensor([0, 1, 0])


def from_the_end(operator):
    def kernel(x, *args, **kwargs):
        values, indices = operator(x.flip(-1), *args, **kwargs)
        return values, x.shape[-1] - 1 - indices

    return kernel


def pool_from_the_end(x, *args):
    values, indices = aten.max_pool2d_with_indices(x.flip(1, 2), *args)
    return values.flip(1, 2), x[0].numel() - 1 - indices.flip(1, 2)


@cases(
    "operator, kernel, args",
    {
        "topk": (aten.topk.default, from_the_end(aten.topk), [TIES, 5]),
        "topk as on CPU": (aten.topk.default, aten.topk, [TIES, 1]),
        "sort": (aten.sort.default, from_the_end(aten.sort), [TIES]),
        "median": (aten.median.dim, from_the_end(aten.median), [TIES, 1]),
        "pooling": (
            aten.max_pool2d_with_indices.default,
            pool_from_the_end,
            [TIES.view(3, 4, 10), 2],
        ),
        "scatter": (
            aten.scatter.src,
            lambda x, dim, index, source: x.scatter(dim, index.flip(0), source.flip(0)),
            [HALVES, 0, TWICE, -HALVES[:3]],
        ),
        "index_put": (
            aten.index_put.default,
            lambda x, indices, values: x.index_put([indices[0].flip(0)], values.flip(0)),
            [HALVES, [TWICE], -HALVES[:3]],
        ),
        "eigenvectors": (
            aten._linalg_eigh.default,
            lambda x: (aten._linalg_eigh(x)[0], -aten._linalg_eigh(x)[1]),
            [sample((3, 3))],
        ),
        "cast of NaN": (
            aten.copy_.default,
            lambda x, source: x.copy_(source.nan_to_num()),
            [torch.zeros(2, dtype=torch.int32), torch.tensor([math.nan, 1])],
        ),
    },
)
def test_another_right_answer_is_counted_as_not_checked(operator, kernel, args):
    report = checked({operator: kernel}, operator, *args)
    assert report.ok, report
    assert (report.checked, report.not_checked) == (0, {operator.name(): 1})


def test_unsorted_topk_may_have_any_order():
    def reverse(*args):
        return tuple(result.flip(-1) for result in aten.topk(*args))

    assert checked({aten.topk.default: reverse}, aten.topk, sample(40), 5, -1, True, False).ok


@cases(
    "operator, kernel, args, kwargs",
    {
        "wrong values": (aten.topk.default, lambda x, k: aten.topk(x, k, -1, False), [5], {}),
        "wrong indices": (
            aten.topk.default,
            lambda x, k: (aten.topk(x, k)[0], aten.topk(-x, k)[1]),
            [5],
            {},
        ),
        "one index twice": (
            aten.topk.default,
            lambda x, k: tuple(result[:, :1].repeat(1, k) for result in aten.topk(x, k)),
            [2],
            {},
        ),
        "not stable": (aten.sort.stable, from_the_end(aten.sort), [], {"stable": True}),
    },
)
def test_ties_excuse_nothing_else(operator, kernel, args, kwargs):
    assert not checked({operator: kernel}, lambda: operator(TIES, *args, **kwargs)).ok


def test_what_cannot_be_replayed_is_counted_with_its_reason():
    x = torch.arange(6, device=DEVICE).to(torch.uint32)
    with fallback("allow"), torch_ext.check() as report:
        torch.rand(5, device=DEVICE), torch.rand(5, device=DEVICE), torch.empty_like(x)
        x + x, torch.ops.planted.only_on_device(x)
    assert (report.ok, report.checked, report.not_checked["aten::rand"]) == (True, 0, 2)
    assert report.why_not_checked == {
        "aten::rand": "draws random numbers",
        "aten::empty_like": "leaves memory uninitialised",
        "aten::add.Tensor": "CPU lacks it",
        "planted::only_on_device": "CPU lacks it",
    }


def test_a_tolerance_below_zero_is_refused():
    with pytest.raises(ValueError, match="rtol must be 0 or more"), torch_ext.check(rtol=-1):
        pass
