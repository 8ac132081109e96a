"""Operators without a kernel: CPU's results, and never in silence."""

import pytest
import torch
from forked import error_of, run_python
from harness import DEVICE, Match, assert_matches_cpu, assert_same_values, cases, fallback


@pytest.fixture(autouse=True)
def allow_fallback():
    with fallback("allow"):
        yield


# ATen's common operators are native, so these stand for one that is not.
LIBRARY = torch.library.Library("cpu_only", "DEF")
for schema, kernel in {
    "cat(Tensor[] tensors) -> Tensor": torch.cat,
    "index(Tensor x, Tensor?[] indices) -> Tensor": torch.ops.aten.index,
    "index_put_(Tensor(a!) x, Tensor?[] indices, Tensor values) -> Tensor(a!)": torch.index_put_,
    "matrix_exp(Tensor x) -> Tensor": torch.matrix_exp,
    "qr(Tensor x) -> (Tensor, Tensor)": torch.linalg.qr,
    "lu(Tensor x) -> (Tensor, Tensor, Tensor)": torch.linalg.lu_factor_ex,
    "fft(Tensor x) -> Tensor": torch.fft.fft,
    "cholesky(Tensor x, *, Tensor(a!) out) -> Tensor(a!)": torch.linalg.cholesky,
    "j0(Tensor x) -> Tensor": torch.special.bessel_j0,
    "j0_into(Tensor x, *, Tensor(a!) out) -> Tensor(a!)": torch.special.bessel_j0,
    "igamma_(Tensor(a!) a, Tensor x) -> Tensor(a!)": torch.Tensor.igamma_,
    "poisson(Tensor rates, Generator? generator) -> Tensor": torch.poisson,
}.items():
    LIBRARY.impl(LIBRARY.define(schema), kernel, "CPU")
cpu_only = torch.ops.cpu_only


def matrix(rows=4, columns=6):
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))


def test_each_trip_is_counted():
    x = matrix(4, 4).to(DEVICE)
    torch.ext.reset_stats()
    cpu_only.matrix_exp(cpu_only.matrix_exp(x))
    assert torch.ext.stats()["fallbacks"] == {"cpu_only::matrix_exp": 2}
    torch.ext.reset_stats()
    assert torch.ext.stats()["fallbacks"] == {}


TWO_TRIPS = """
    import warnings
    warnings.simplefilter("always")
    torch.library.define("own::negate", "(Tensor x) -> Tensor")
    torch.library.impl("own::negate", "cpu", torch.neg)
    x = torch.eye(2).to("ext")
    torch.ops.own.negate(x)
    torch.ops.own.negate(x)
"""


@cases("mode, warnings", [(None, 1), (" Warn ", 1), ("ALLOW", 0)])
def test_the_variable_decides_on_a_warning(mode, warnings):
    process = run_python(TWO_TRIPS, TORCH_EXT_FALLBACK=mode)
    assert process.returncode == 0
    assert process.stderr.count("own::negate has no kernel") == warnings


def test_the_variable_can_forbid_it():
    error = error_of(TWO_TRIPS, TORCH_EXT_FALLBACK="error")
    assert "own::negate" in error
    assert "TORCH_EXT_FALLBACK=error" in error


torch.library.register_autograd(
    "cpu_only::j0",
    lambda context, gradient: -gradient * torch.special.bessel_j1(*context.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    lib=LIBRARY,
)


def gradient_of_j0(x):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(cpu_only.j0(x).sum(), x)


@cases(
    "function",
    {
        "result_strides": cpu_only.qr,
        "input_strides": lambda x: cpu_only.j0(x.t()[::2]),
        "expanded_input": lambda x: cpu_only.j0(x[:1].expand(3, 6)),
        "in_place_on_a_view": lambda x: cpu_only.igamma_(x[1:, ::2], x[1:, 1::2].abs()),
        "strided_out": lambda x: cpu_only.j0_into(x[:2], out=x[2:]),
        "resized_out": lambda x: cpu_only.j0_into(x.t(), out=x.new_empty(0)),
        "out_with_strides_of_its_own": lambda x: cpu_only.cholesky(
            x.new_ones(2, 2).fill_diagonal_(3), out=x.new_empty(0)
        ),
        "list_of_inputs": lambda x: cpu_only.cat([x[2:], x[:3]]),
        "index_on_cpu": lambda x: cpu_only.index(x, [None, torch.tensor([2, 0])]),
        "index_put": lambda x: cpu_only.index_put_(x, [x > 0], x.new_zeros(())),
        "conjugate_view": lambda x: cpu_only.fft(torch.view_as_complex(x.view(4, 3, 2)).conj()),
        "results_of_two_dtypes": cpu_only.lu,
        "running_statistics": lambda x: torch.batch_norm_update_stats(x[2:], x[0], x[1], 0.1),
        "gradient": gradient_of_j0,
        "empty": lambda x: cpu_only.j0(x[:0]),
    },
)
def test_matches_cpu(function):
    torch.ext.reset_stats()
    assert_matches_cpu(function, matrix(), match=Match.CLOSE)
    assert torch.ext.stats()["fallbacks"], "it has become native: take another operator"


def test_aliasing_between_arguments_is_seen():
    x = matrix().flatten().to(DEVICE)
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        cpu_only.j0_into(x[:-1], out=x[1:])


@cases(
    "function",
    {
        "operand": lambda x: cpu_only.igamma_(x, x.cpu()),
        "list": lambda x: cpu_only.cat([x, x.cpu()]),
        "out": lambda x: cpu_only.j0_into(x, out=x.cpu()),
    },
)
def test_mixed_devices_are_refused(function):
    with pytest.raises(RuntimeError, match="same device"):
        function(matrix().to(DEVICE))


def poisson(generator=None):
    return cpu_only.poisson(torch.full((50,), 100.0).to(DEVICE), generator).tolist()


def test_random_operators_draw_from_the_devices_generator():
    torch.manual_seed(3)
    torch.ext.reset_stats()
    cpu_state = torch.get_rng_state()
    first = poisson()
    assert torch.ext.stats()["fallbacks"] == {"cpu_only::poisson": 1}
    assert poisson() != first
    assert torch.equal(torch.get_rng_state(), cpu_state)
    torch.ext.manual_seed(3)
    assert poisson() == first
    assert poisson(torch.Generator(DEVICE).manual_seed(3)) == first


def test_draws_whose_first_random_word_is_equal_differ():
    """That word alone, as the seed of CPU's generator, would repeat within a long run."""
    first, second = (torch.Generator(DEVICE).manual_seed(0).set_offset(n) for n in (65700, 73808))
    assert poisson(first) != poisson(second)


def test_a_custom_operators_warning_is_pythons():
    code = """
        import pytest, warnings
        for name in ("own::first", "own::second"):
            torch.library.define(name, "(Tensor x) -> Tensor")
            torch.library.impl(name, "cpu", torch.neg)
        x = torch.ones(2, device="ext")
        with pytest.warns(UserWarning, match="own::first has no kernel") as caught:
            torch.ops.own.first(x)
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match="own::second has no kernel"):
            torch.ops.own.second.default(x)
        print(caught[0].filename, torch.ops.own.second(x).tolist())
    """
    process = run_python(code, TORCH_EXT_FALLBACK=None)
    assert (process.stdout, process.stderr) == ("<string> [-1.0, -1.0]\n", "")


@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
@cases(
    "function",
    {
        "mul": lambda x: torch.view_as_real(x * 1j),
        "rsub": lambda x: torch.view_as_real(1j - x),
        "tensor": lambda x: torch.view_as_real(x + x.new_tensor(2j, dtype=torch.complex64)),
        "eq": lambda x: x == 1 + 0j,
        "out": lambda x: torch.mul(x, 1j, out=x.new_empty(3, dtype=torch.complex64)),
    },
)
def test_half_with_a_complex_number(function):
    assert_matches_cpu(function, torch.arange(3).half(), may_refuse=True)


@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
def test_a_complex_power_of_halves_which_only_cuda_has():
    powers = 1j ** torch.arange(3, dtype=torch.half, device=DEVICE)
    torch.testing.assert_close(powers.cpu().cfloat(), torch.tensor([1, 1j, -1]), rtol=0, atol=2e-3)


@cases(
    "function",
    {
        "cumsum": lambda x, i: x.cumsum(-1),
        "cummax": lambda x, i: x.cummax(0),
        "scatter": lambda x, i: x.scatter_add_(-1, i, x + 1),
        "index_add": lambda x, i: x.index_add_(-1, i.flatten()[:3], x + 1),
        "sum": lambda x, i: [x.sum()],
        "softmax": lambda x, i: x.softmax(-1),
        "gather": lambda x, i: x.gather(-1, i),
    },
)
def test_more_than_64_dimensions(function):
    x = torch.arange(6.0).view(2, *[1] * 68, 3)
    on_device = x.to(DEVICE)
    expected = function(x, x.long() % 2)
    actual = function(on_device, on_device.long() % 2)
    for ours, theirs in zip((on_device, *actual), (x, *expected), strict=True):
        assert ours.shape == theirs.shape
        assert_same_values(ours.flatten(), theirs.flatten(), Match.CLOSE)
