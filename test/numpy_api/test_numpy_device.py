"""What torch_ext.numpy owes to the device: it fuses, differentiates, and reads nothing back."""

import numpy
import pytest
import torch
from harness import DEVICE, cases
from numpy_harness import assert_like_numpy, on_device, values
from numpy_names import BINARY, COMPARISONS, EXTREMES, MEANS, REDUCTIONS, SPREADS, TOTALS, UNARY
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

import torch_ext.numpy as np

COEFFICIENTS = values(9, seed=2)
MASK, WEIGHTS = values((3, 3), "bool", seed=1), [1.0, 2.0, 4.0]
ON_BITS = ["invert", "bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]


def launches(function, *arguments):
    arguments = on_device(arguments)
    torch.ext.reset_stats()
    result = function(np, *arguments)
    count = torch.ext.stats()["kernel_launches"]
    del result
    return count


@cases(
    "function",
    {
        "hypot": lambda np, x, y: np.hypot(np.sin(x), np.cos(y)),
        "numbers": lambda np, x, y: np.clip(np.subtract(2, np.power(x, 2)), -1, np.maximum(y, 0)),
        "with_torch": lambda np, x, y: np.exp(x * y) + np.where(x > y, x, 0.5),
        "out": lambda np, x, y: np.sqrt(np.absolute(x), out=y, where=np.less(x, 1)),
        "reduction": lambda np, x, y: np.mean(np.square(np.subtract(x, y)), axis=1),
        "masked_sum": lambda np, x, y: np.nansum(np.log(x), where=y > 0),
        "linspace": lambda np, x, y: np.sin(np.linspace(0, 1, 600)),
        "flip": lambda np, x, y: np.flip(x) + np.triu(y),
        "select": lambda np, x, y: np.select([x < -1, x > 1], [y, 2], np.cbrt(x)),
        "reshape": lambda np, x, y: np.transpose(np.reshape(np.astype(x, "float64"), (30, 20))) * 2,
        "divmod": lambda np, x, y: np.divmod(x, y),
        "methods": lambda np, x, y: np.maximum.reduce(np.subtract.outer(x[0], y[0]) ** 2, 1),
        "window": lambda np, x, y: np.hamming(600) * np.ravel(x),
    },
)
def test_one_kernel(function):
    x, y = values((20, 30)), values((20, 30), seed=1)
    assert launches(function, x, y) == 1
    assert_like_numpy(function, x, y, slack=30)


@cases(
    "x", {"vector": values(600), "transposed": values((20, 30)).T, "integers": values(9, "int32")}
)
@cases(
    "p",
    {
        "list": COEFFICIENTS.tolist,
        "integers": lambda: list(range(9)),
        "numpy": lambda: COEFFICIENTS,
        "cpu": lambda: torch.from_numpy(COEFFICIENTS),
        "device": lambda: on_device(COEFFICIENTS),
        "device_integers": lambda: on_device(numpy.arange(9)),
    },
)
def test_polyval_of_degree_8_is_one_kernel(p, x):
    coefficients, points = p(), np.asarray(x)
    assert launches(lambda np: np.polyval(coefficients, points)) == 1
    expected = numpy.polyval(np.asnumpy(coefficients), x)
    numpy.testing.assert_allclose(
        np.asnumpy(np.polyval(coefficients, points)), expected, 1e-4, 1e-3
    )


def of_name(name):
    arity = 2 if name in BINARY else 1
    return lambda np, x, y: getattr(np, name)(*(x, y)[:arity])


# Over two 3 x 3 matrices.
DIFFERENTIABLE = {
    **{
        name: of_name(name)
        for name in [*UNARY, *BINARY, *TOTALS, *EXTREMES, *MEANS, *SPREADS]
        if name not in [*COMPARISONS, *ON_BITS, "gcd", "lcm", "arccosh"]
    },
    **{name: of_name(name) for name in "ptp median nanmedian cov corrcoef".split()},
    **{name: of_name(name) for name in "cumsum cumprod diff ediff1d trapezoid unwrap".split()},
    "arccosh": lambda np, x, y: np.arccosh(x + 1),
    "clip": lambda np, x, y: np.clip(x, 0.3, y),
    "around": lambda np, x, y: np.around(x, 1),
    "list": lambda np, x, y: np.array([x[0, 0], 1.0, y[1, 1]]),
    "where": lambda np, x, y: np.where(MASK, x, y),
    "masked": lambda np, x, y: np.log(x - 0.5, out=y * 1, where=x > 0.5),
    "masked_var": lambda np, x, y: np.nanvar(np.where(MASK, x, np.nan), where=y > 0.2),
    "initial": lambda np, x, y: np.prod(x, 0, initial=2, where=MASK),
    "average": lambda np, x, y: np.average(x, 1, WEIGHTS),
    "weighted_cov": lambda np, x, y: np.cov(x, y, aweights=WEIGHTS),
    "quantile": lambda np, x, y: np.quantile(x, [0.3, 0.9], 0),
    "gradient": lambda np, x, y: np.gradient(x, np.cumsum(y[0]), axis=1, edge_order=2),
    **{
        name: lambda np, x, y, name=name: getattr(np, name)(x, y)
        for name in "dot inner outer matmul tensordot kron cross".split()
    },
    **{
        name: lambda np, x, y, name=name: getattr(np, name)(x[0], y[0, :2])
        for name in "convolve correlate polyadd polysub polyval".split()
    },
    "polyder": lambda np, x, y: np.polyder(x[0]),
    "polyint": lambda np, x, y: np.polyint(x[0], 2, y[0]),
    "multi_dot": lambda np, x, y: np.linalg.multi_dot([x, y, x]),
    "matrix_power": lambda np, x, y: np.linalg.matrix_power(x, 3),
    "norm": lambda np, x, y: np.linalg.norm(x, 3, 0) + np.linalg.norm(y, 1),
    "interp": lambda np, x, y: np.interp(x, np.cumsum(y[0]) / 2, y[1]),
    "histogram": lambda np, x, y: np.histogram(x, 3, (0, 1), True, y)[0],
    "linspace": lambda np, x, y: np.linspace(x[0, 0], y[0], 4),
    **{name: of_name(name) for name in "flip rot90 sort tril diag diagflat trace copy".split()},
    **{
        name: lambda np, x, y, name=name: getattr(np, name)([x, y])
        for name in "concatenate stack column_stack block".split()
    },
    **{
        f"pad_{mode}": lambda np, x, y, mode=mode: np.pad(x, (4, 1), mode)
        for mode in "constant edge wrap reflect symmetric maximum mean linear_ramp".split()
    },
    "pad_odd": lambda np, x, y: np.pad(x, 5, "reflect", reflect_type="odd"),
    "tile": lambda np, x, y: np.tile(np.repeat(np.roll(x, 1), 2, 0), 2),
    "insert": lambda np, x, y: np.delete(np.insert(x, [0, 2, 2], y, 1), 1, 0),
    "take": lambda np, x, y: np.take(x, [2, -1, 0], 1) * np.take_along_axis(y, np.argsort(x), 1),
    "select": lambda np, x, y: np.select([MASK, x > 0.5], [x, y]),
    "vander": lambda np, x, y: np.vander(x[0]) * np.meshgrid(y[0], y[1])[1],
    "einsum": lambda np, x, y: np.einsum("ij,jk,ki->i", x, y, x) + np.vecdot(x, y),
    "reduce": lambda np, x, y: np.hypot.reduce(x) + np.divide.reduce(y),
    "accumulate": lambda np, x, y: np.fmax.accumulate(x) + np.logaddexp.accumulate(y),
    "at": lambda np, x, y: np.add.at(z := x * 1, [0, 0, 2], y) or z,
    "nanquantile": lambda np, x, y: np.nanquantile(np.where(MASK, x, np.nan), 0.3),
}
OTHERS = {
    **{name: of_name(name) for name in [*COMPARISONS, *REDUCTIONS] if "nanarg" not in name},
    "gcd": of_name("gcd"),
    **{name: of_name(name) for name in "argsort lexsort modf frexp spacing".split()},
    "partition": lambda np, x, y: np.partition(x, 1) + np.argpartition(y, 1),
    "isin": lambda np, x, y: np.isin(x, y),
    "putmask": lambda np, x, y: (np.putmask(x, y > 0.5, y[0]), np.place(y, x > 0.5, x[0])),
    "random": lambda np, x, y: np.random.normal(x, 2) + np.random.choice(y[0], 3, p=[0.5, 0.5, 0]),
    "integer_power": lambda np, x, y: np.power(x.long(), 3),
    "integer_division": lambda np, x, y: np.floor_divide(x.long(), y.long()),
    "searchsorted": lambda np, x, y: np.searchsorted(x[0], y, sorter=[2, 1, 0]),
    "digitize": lambda np, x, y: np.digitize(x, WEIGHTS),
    "period": lambda np, x, y: np.interp(x, y[0], y[1], period=0.5),
    "bin_edges": lambda np, x, y: np.histogram(x, WEIGHTS),
    "histogram2d": lambda np, x, y: np.histogram2d(x[0], y[0], 2, [(0, 1), (0, 1)], True),
    "ravel_multi_index": lambda np, x, y: np.ravel_multi_index(
        [x.long(), y.long()], (2, 2), "wrap"
    ),
}


def matrices():
    return [numpy.random.default_rng(seed).uniform(0.1, 0.9, (3, 3)) for seed in (0, 1)]


@cases("function", DIFFERENTIABLE)
def test_gradients_are_numpys_finite_differences(function):
    arrays = matrices()
    tensors = [tensor.requires_grad_() for tensor in on_device(arrays)]
    result = function(np, *tensors)
    weights, directions = values(result.shape, "float64"), values((2, 3, 3), "float64", seed=1)
    if result.requires_grad:
        result.backward(on_device(weights))
    slope = sum(
        (np.asnumpy(tensor.grad) * direction).sum()
        for tensor, direction in zip(tensors, directions, strict=True)
        if tensor.grad is not None
    )
    ahead, behind = (function(numpy, *(arrays + step * directions)) for step in (1e-7, -1e-7))
    assert slope == pytest.approx(((ahead - behind) * weights).sum() / 2e-7, rel=1e-5, abs=1e-6)


def test_remainder_has_a_gradient_at_a_multiple():
    x = np.array([4.0, -4.0]).requires_grad_()
    np.remainder(x, [2, -2]).sum().backward()
    assert x.grad.tolist() == [1, 1]


class NoReadingBack(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if any(getattr(leaf, "is_ext", False) for leaf in pytree.tree_leaves(args)):
            assert torch.Tag.dynamic_output_shape not in operator.tags or "index" in str(operator)
            assert all(getattr(leaf, "is_ext", False) for leaf in pytree.tree_leaves(result)), (
                operator
            )
        return result


@cases("function", DIFFERENTIABLE | OTHERS)
def test_nothing_is_read_back(function):
    tensors = on_device([matrix.astype("float32") for matrix in matrices()])
    with NoReadingBack():
        function(np, *tensors)


def test_reading_back_would_show():
    with NoReadingBack(), pytest.raises(AssertionError):
        np.bincount(torch.arange(3, device=DEVICE))


def test_tensors_gain_no_methods():
    for name in ("astype", "ptp", "copy", "power", "asnumpy", "__array_function__"):
        assert not hasattr(torch.Tensor, name)
