"""Gradients of the native operators."""

import pytest
import torch
from harness import DEVICE, Match, assert_matches_cpu, cases
from inputs import positive, sample, small_integers

FUNCTIONS = {
    "neg": lambda x, y: torch.negative(x) + y,
    "add": lambda x, y: torch.add(x, y, alpha=2),
    "sub": lambda x, y: 1 - x - y,
    "mul": lambda x, y: x * y * 3,
    "div": lambda x, y: x / y,
    "pow_number": lambda x, y: x**3 + y**2,
    "exp": lambda x, y: (x - y).exp(),
    "log": lambda x, y: (x * y).log(),
    "sqrt": lambda x, y: (x * y).sqrt(),
    "sin_cos": lambda x, y: x.sin() * y.cos(),
    "where": lambda x, y: torch.where(x > y, x, y),
    "sum": lambda x, y: x.sum(0) * y.sum(),
    "mean": lambda x, y: x.mean(0) * y.mean(),
    "amin_amax": lambda x, y: x.amin(0) * y.amax(),
    "views": lambda x, y: x.T[1:, ::2] * y[1:, None],
    "in_place": lambda x, y: (x * 2).mul_(y).add_(1),
    "write_to_view": lambda x, y: (x * 2)[1].mul_(y),
    "abs": lambda x, y: (x - y).abs(),
    "pow": torch.pow,
    "tanh": lambda x, y: (x - y).tanh(),
    "sigmoid": lambda x, y: (x - y).sigmoid(),
    "relu": lambda x, y: (x - y).relu(),
    "clamp": lambda x, y: (x - y).clamp(-1, 1),
    "clip_to_tensor": lambda x, y: x.clip(min=y),
    "minimum": torch.minimum,
    "maximum": torch.maximum,
    "min_of_two": torch.min,
    "max_of_two": torch.max,
    "min_max": lambda x, y: x.min() * y.max(),
    "min_dim": lambda x, y: x.min(0).values * y,
    "max_dim": lambda x, y: x.max(1, keepdim=True).values * y,
}


def with_gradients(function):
    def differentiated(*leaves):
        result = function(*(leaf.requires_grad_() for leaf in leaves))
        result.backward(positive(result.shape, result.dtype).to(result.device))
        return result, [leaf.grad for leaf in leaves]

    return differentiated


@cases("dtype", [torch.float32, torch.float64])
@cases("function", FUNCTIONS)
def test_gradients(function, dtype):
    x, y = positive((5, 7), dtype), positive((7,), dtype, seed=1)
    assert_matches_cpu(with_gradients(function), x, y, match=Match.CLOSE)


@cases("name", ["minimum", "min_max", "min_dim"])
def test_ties_share_the_gradient_as_on_cpu(name):
    x, y = small_integers((5, 7)), small_integers((7,), seed=1)
    assert_matches_cpu(with_gradients(FUNCTIONS[name]), x, y, match=Match.CLOSE)


def test_gradient_through_a_cast():
    assert_matches_cpu(with_gradients(lambda x: x.half() * 2), sample((70,)))


def test_second_derivative():
    def slope(x):
        return torch.autograd.grad((x.sin() * x).sum(), x, create_graph=True)[0]

    assert_matches_cpu(with_gradients(slope), sample((70,), torch.float64), match=Match.CLOSE)


def test_gradient_crosses_devices():
    def function(x):
        weight = sample((70,), seed=1).requires_grad_()
        (weight.to(x.device) * x.requires_grad_()).cpu().sum().backward()
        return x.grad, weight.grad.tolist()

    assert_matches_cpu(function, sample((70,)))


def test_gradient_descent():
    def fit(x, weight):
        optimizer = torch.optim.SGD([weight.requires_grad_()], lr=0.01, momentum=0.9, foreach=False)
        for _ in range(5):
            optimizer.zero_grad()
            ((x * weight - x.sin()) ** 2).mean().backward()
            optimizer.step()
        return weight

    assert_matches_cpu(fit, sample((20, 7)), sample((7,), seed=1), match=Match.CLOSE)


def test_overwriting_a_saved_tensor_is_detected():
    result = sample((3,)).to(DEVICE).requires_grad_().exp()
    result.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_autocast_lowers_products_and_keeps_sums_in_float():
    x = torch.ones(4, 4, device=DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        product = x @ x
        assert product.dtype == torch.bfloat16
        assert product.softmax(1).dtype == product.sum().dtype == torch.float32
        assert torch.addcmul(product, x, product).dtype == torch.float32


def test_a_scaler_skips_a_step_that_overflows():
    weight = torch.ones(3, device=DEVICE, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.5)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=8, growth_interval=1)
    for factor, expected, scale in [(torch.inf, 1, 4), (1, 0.5, 8)]:
        optimizer.zero_grad()
        scaler.scale((weight * factor).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        assert (weight.tolist(), scaler.get_scale()) == ([expected] * 3, scale)
