"""torch_ext.testing's comparison of whole functions, its test inputs and its pytest plugin."""

import dataclasses
import math
import textwrap
from pathlib import Path

import planted
import pytest
import torch
from harness import DEVICE, assert_same_tensor, cases, fallback
from inputs import sample
from planted import next_line
from processes import output_of, run_python
from torch import nn

from torch_ext.testing import LAYOUTS, MismatchError, assert_matches_cpu, compare, make_pair

pytestmark = [
    pytest.mark.target_independent,
    pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated"),
]
X = sample((4, 6))


@pytest.fixture(autouse=True)
def fallback_allowed():
    with fallback("allow"):
        yield


def subjects(report):
    return [mismatch.subject for mismatch in report.mismatches]


@dataclasses.dataclass(frozen=True)
class Record:
    value: torch.Tensor


def test_nested_inputs_and_outputs():
    def function(batch, *, scale):
        x = batch["records"][0].value
        return {"fine": [x.max(0), None, "text"], "rest": (Record(planted.one_element(x * scale)),)}

    line = next_line()
    report = compare(function, {"records": [Record(X)]}, scale=2)
    (mismatch,) = report.mismatches
    assert not report.ok and (mismatch.op, mismatch.location) == ("function", line)
    assert (mismatch.subject, mismatch.index) == ("output['rest'][0].value", (1, 2))
    assert mismatch.max_abs_error == pytest.approx(0.25, abs=1e-5)


@cases(
    "on_device, on_cpu, problem",
    {
        "dtype": (lambda x: x.double(), lambda x: x, "the dtype is torch.float64"),
        "shape": (lambda x: x[None], lambda x: x, "the shape is (1, 4, 6)"),
        "length": (lambda x: [x], lambda x: [x, x], "it exists only on CPU"),
        "type": (lambda x: None, lambda x: x, "the type is 'NoneType'"),
        "integer": (lambda x: 1, lambda x: 2, "the value is 1"),
        "float": (lambda x: 1.0, lambda x: 1.01, "1 of 1"),
        "array": (lambda x: x.cpu().numpy(), lambda x: -x.numpy(), "24 of 24"),
        "nan": (lambda x: x, lambda x: x * math.nan, "24 of 24"),
        "object": (
            lambda x: torch.distributions.Normal(x, 1),
            lambda x: torch.distributions.Normal(-x, 1),
            "24 of 24",
        ),
    },
)
def test_each_kind_of_difference(on_device, on_cpu, problem):
    assert compare(on_cpu, X, device="cpu").ok
    report = compare(lambda x: (on_device if x.is_ext else on_cpu)(x), X)
    assert report.mismatches[0].problem.startswith(problem)


def test_inputs_are_copied_and_their_changes_compared():
    x = X.clone()
    assert compare(lambda a, b: (a.add_(1), b.clone()), x, x[1]).ok
    assert subjects(compare(planted.writes_input, x)) == ["args[0]"]
    assert subjects(compare(planted.writes_input, x=x.to(DEVICE))) == ["kwargs['x']"]
    assert torch.equal(x, X)


def test_copies_keep_their_layout():
    assert compare(planted.ignores_strides, X).ok
    assert not compare(planted.ignores_strides, X[:, 1:4]).ok


def test_tolerances_follow_the_dtype_and_can_be_set():
    def off(x):
        return x * 1.008 if x.is_ext else x

    assert compare(off, X.bfloat16()).ok and not compare(off, X).ok
    assert compare(off, X, rtol=0.01).ok and compare(off, X, atol=1).ok
    assert not compare(off, X.bfloat16(), rtol=0, atol=0).ok


@cases(
    "function",
    {
        "strides": lambda x: x.T.contiguous().T if x.is_ext else x.clone(),
        "aliasing": lambda x: x if x.is_ext else x.clone(),
        "device": lambda x: x.cpu().clone(),
        "write outside": lambda x: x.as_strided((1,), (1,), 23).fill_(x.is_ext).numel(),
    },
)
def test_strict(function):
    assert compare(function, X[:2]).ok and not compare(function, X[:2], strict=True).ok


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 6), nn.LayerNorm(6)
        self.register_buffer("total", torch.zeros(4, 6))

    def forward(self, x):
        return self.norm(torch.ops.planted.wrong_gradient(self.linear(x)))

    def count(self, x):
        self.total += planted.one_element(x)


@cases("convert", {"module": lambda model: model, "script": torch.jit.script})
def test_gradients_on_request(convert):
    model = convert(Model())
    assert compare(model, X).ok
    assert subjects(compare(model, X, gradients=True)) == [
        f"the gradient of {name}" for name in ("args[0]", "self.linear.weight", "self.linear.bias")
    ]
    assert all(x.is_cpu and x.grad is None for x in model.parameters()) and not X.requires_grad


def test_gradients_of_in_place_and_constant_sum_functions():
    assert compare(torch.relu_, X, gradients=True).ok
    assert not compare(lambda x: planted.wrong_gradient(x).softmax(1), X, gradients=True).ok


def test_buffers_a_frozen_module_and_a_module_on_the_device():
    assert subjects(compare(Model().count, X)) == ["self.total"]
    assert compare(torch.jit.freeze(torch.jit.script(Model().eval())), X).ok
    assert compare(Model().to(DEVICE), X).ok


def test_a_function_of_no_tensor_runs_on_the_device():
    assert not compare(lambda: planted.one_element(torch.ones(3, 3))).ok


def test_draws_on_cpu_are_the_same_for_both():
    assert compare(lambda x: x + torch.rand(6).to(x.device), X).ok


def test_the_assertion_carries_the_report():
    assert assert_matches_cpu(torch.sin, X).ok
    with pytest.raises(
        AssertionError, match=r"output: 1 of 24 elements differ; at \[1, 2\]"
    ) as info:
        assert_matches_cpu(planted.one_element, X)
    assert isinstance(info.value, MismatchError) and str(info.value) == str(info.value.report)


STRIDES = {
    "contiguous": (12, 4, 1),
    "transposed": (1, 2, 6),
    "channels_last": (12, 1, 3),
    "sliced": (24, 8, 2),
    "offset": (12, 4, 1),
    "expanded": (0, 4, 1),
}


@cases("layout", LAYOUTS)
@cases("dtype", [torch.bfloat16, torch.int16])
def test_a_pair(layout, dtype):
    on_cpu, on_device = make_pair((2, 3, 4), dtype, low=3, high=7, layout=layout.upper())
    assert on_cpu.is_cpu and on_device.is_ext
    assert (on_cpu.shape, on_cpu.dtype, on_cpu.stride()) == ((2, 3, 4), dtype, STRIDES[layout])
    assert on_cpu.storage_offset() == (layout == "offset")
    assert 3 <= on_cpu.min() < on_cpu.max() <= 7
    assert_same_tensor(on_device, on_cpu)


def test_a_pair_of_leaves_and_a_misspelt_layout():
    assert all(x.is_leaf and x.requires_grad for x in make_pair(3, requires_grad=True))
    with pytest.raises(ValueError, match="must be one of: contiguous, transposed"):
        make_pair(3, layout="fortran")


HERE = Path(__file__).parent
SUITE = """
    import planted, pytest, torch

    def wrong():
        return planted.one_element(torch.ones(3, 3, device="ext"))

    @pytest.fixture
    def wrong_in_setup():
        return wrong()

    def test_right(make_pair, cpu_check):
        make_pair(3)[1].neg()
        assert cpu_check.checked

    def test_with_fixture(cpu_check):
        wrong()

    def test_plain():
        wrong()

    def test_setup(wrong_in_setup):
        pass

    @pytest.mark.no_cpu_check
    def test_marked():
        wrong()
"""


@pytest.mark.slow
def test_the_plugin(tmp_path):
    (tmp_path / "test_suite.py").write_text(textwrap.dedent(SUITE))
    output = output_of(f"""
        import os, sys, pytest
        os.chdir({str(tmp_path)!r})
        sys.path += {[str(HERE), str(HERE.parent / "support")]!r}
        plugin = ["-p", "torch_ext.testing.plugin"]
        for options in (["-k", "plain"], plugin, [*plugin, "--check-against-cpu"]):
            pytest.main(["-q", *options])
            print("=next=")
    """)
    runs = output.split("=next=")[:3]
    failed = [{line.split()[1] for line in run.splitlines() if "FAILED" in line} for run in runs]
    names = [f"test_suite.py::test_{name}" for name in ("with_fixture", "plain", "setup")]
    assert failed == [set(), set(names[:1]), set(names)]
    assert all(f"{count} passed" in run for count, run in zip((1, 4, 2), runs, strict=True))
    assert f"planted::one_element at {tmp_path / 'test_suite.py'}:5" in runs[2]


@pytest.mark.slow
@cases(
    "imports, setting, warns",
    {
        "on request": ("import torch_ext", " 0", False),
        "slot taken": (
            "torch.utils.rename_privateuse1_backend('npu'); import torch_ext",
            None,
            True,
        ),
    },
)
def test_it_works_without_our_device(imports, setting, warns):
    code = """
        with torch_ext.check("cpu") as report:
            torch.ones(3, requires_grad=True).sin().sum().backward()
        loaded = [name in sys.modules for name in ("torch_ext._C", "torch._dynamo")]
        compared = torch_ext.testing.compare(torch.abs, torch.ones(3), device="cpu")
        print(report.ok, report.checked > 3, compared.ok, *loaded)
    """
    process = run_python(
        code, imports=f"import sys, torch; {imports}\n", TORCH_EXT_REGISTER=setting
    )
    assert process.stdout.split() == ["True", "True", "True", "False", "False"], process.stderr
    assert ('"npu" has taken it' in process.stderr) == warns


@pytest.mark.slow
def test_the_plugin_works_without_our_device(tmp_path):
    (tmp_path / "test_training.py").write_text(
        textwrap.dedent("""
            import torch

            def test_backward(cpu_check):
                torch.ones(3, requires_grad=True).sin().sum().backward()
                assert cpu_check.checked > 3
                assert str(torch.accelerator.current_accelerator()) != "ext"
        """)
    )
    options = ["-p", "torch_ext.testing.plugin", "--check-device", "cpu", str(tmp_path)]
    output = output_of(f"pytest.main({options!r})", imports="import pytest\n", TORCH_EXT_REGISTER=0)
    assert "1 passed" in output
