"""torch.optim on the device: CPU's results, no fallback, and few launches."""

import inspect
import math

import pytest
import torch
from harness import DEVICE, Match, assert_same_values, cases, to_device
from inputs import FLOATS, sample
from torch import optim

SETTINGS = {
    "SGD": (optim.SGD, {"lr": 0.1}),
    "SGD_damped": (optim.SGD, {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "maximize": True}),
    "SGD_nesterov": (optim.SGD, {"lr": 0.1, "momentum": 0.8, "nesterov": True, "weight_decay": 1}),
    "Adam": (optim.Adam, {"lr": 0.1}),
    "Adam_amsgrad": (
        optim.Adam,
        {"lr": 0.1, "betas": (0.3, 0.5), "amsgrad": True, "weight_decay": 0.1, "maximize": True},
    ),
    "AdamW": (optim.AdamW, {"lr": 0.1, "weight_decay": 0.2, "eps": 0.01}),
    "Adagrad": (optim.Adagrad, {"lr": 0.1, "lr_decay": 0.5, "weight_decay": 0.1, "maximize": True}),
    "RMSprop": (optim.RMSprop, {"momentum": 0.9, "centered": True}),
    **{
        name: (getattr(optim, name), {})
        for name in ("Adadelta", "Adafactor", "Adamax", "ASGD", "NAdam", "RAdam", "Rprop")
    },
}
PATHS = {
    "default": {},
    "foreach": {"foreach": True},
    "loop": {"foreach": False},
    "fused": {"fused": True},
}


def having(path):
    return [
        name
        for name, (kind, _) in SETTINGS.items()
        if PATHS[path].keys() <= inspect.signature(kind).parameters.keys()
    ]


def tensors(device, dtype=torch.float32, seed=0):
    dense = [sample(shape, dtype, seed) for shape in [(5, 67), (33,), ()]]
    image = sample((2, 3, 4, 5), dtype, seed).contiguous(memory_format=torch.channels_last)
    return [x.to(device) for x in (*dense, image)]


def make(name, path, parameters, **changes):
    kind, options = SETTINGS[name]
    return kind([x.requires_grad_() for x in parameters], **options | PATHS[path] | changes)


def give_gradients(parameters, seed):
    gradients = tensors(parameters[0].device, parameters[0].dtype, seed)
    for x, gradient in zip(parameters, gradients, strict=True):
        x.grad = gradient


def trained(device, name, path, dtype=torch.float32, steps=7, **changes):
    """RAdam changes its formula at the sixth step."""
    parameters = tensors(device, dtype)
    optimizer = make(name, path, parameters, **changes)
    for step in range(steps):
        give_gradients(parameters, step + 1)
        optimizer.step()
    return everything_in(optimizer)


def everything_in(optimizer):
    parameters = optimizer.param_groups[0]["params"]
    return [y.detach() for x in parameters for y in (x, x.grad, *optimizer.state[x].values())]


def assert_all_close(ours, cpus):
    for actual, expected in zip(ours, cpus, strict=True):
        assert_same_values(actual, expected, Match.CLOSE)


@cases("name, path", [(name, path) for path in PATHS for name in having(path)])
def test_parameters_and_state_follow_cpu(name, path):
    assert_all_close(trained(DEVICE, name, path), trained("cpu", name, path))


@cases("name", ["SGD_damped", "AdamW", "RMSprop"])
def test_complex_parameters(name):
    assert_all_close(*(trained(x, name, "foreach", torch.complex64) for x in (DEVICE, "cpu")))


@cases("dtype", FLOATS)
@cases("name", having("fused"))
def test_a_fused_step_rounds_once(name, dtype):
    parameters = [x.double() for x in tensors("cpu", dtype)]
    optimizer = make(name, "loop", parameters)
    for x, gradient in zip(parameters, tensors("cpu", dtype, seed=1), strict=True):
        x.grad = gradient.double()
    optimizer.step()
    ours = trained(DEVICE, name, "fused", dtype, steps=1)
    exact = [y.to(x.dtype) for x, y in zip(ours, everything_in(optimizer), strict=True)]
    assert_all_close(ours, exact)


@cases("place", ["cpu", DEVICE])
@cases("name", having("fused"))
def test_a_fused_step_takes_a_tensor_as_learning_rate(name, place):
    ours = trained(DEVICE, name, "fused", lr=torch.tensor(0.25, device=place))
    assert_all_close(ours, trained("cpu", name, "fused", lr=0.25))


@cases("name", having("fused"))
def test_a_fused_step_unscales_and_skips_an_overflow(name):
    def scaled(device):
        parameters = tensors(device)
        optimizer = make(name, "fused", parameters)
        scaler = torch.amp.GradScaler(device, init_scale=8)
        for factor in (1, math.inf, 2):
            optimizer.zero_grad()
            scaler.scale(sum(x.sin().sum() for x in parameters) * factor).backward()
            scaler.step(optimizer)
            scaler.update()
        assert scaler.get_scale() == 4
        return everything_in(optimizer)

    assert_all_close(scaled(DEVICE), scaled("cpu"))


def test_a_fused_step_refuses_state_of_another_shape():
    parameters = tensors(DEVICE)
    optimizer = make("Adam", "fused", parameters)
    give_gradients(parameters, 1)
    optimizer.step()
    optimizer.state[parameters[0]]["exp_avg"] = torch.zeros(3, device=DEVICE)
    with pytest.raises(RuntimeError, match=r"sizes \[5, 67\] .* state of sizes \[3\]"):
        optimizer.step()


@cases("path", PATHS.keys())
@cases("name", ["Adam", "Adam_amsgrad", "AdamW"])
def test_an_adam_step_is_at_most_two_launches_for_each_parameter(name, path):
    """As many parameters as a BERT has, so that the window's size counts too."""
    parameters = [to_device(sample((3, 5 + index % 7))) for index in range(200)]
    optimizer = make(name, path, parameters)
    for x in parameters:
        x.grad = to_device(sample(x.shape, seed=1))
    for _ in range(2):
        torch.ext.reset_stats()
        optimizer.step()
        assert 0 < torch.ext.stats()["kernel_launches"] <= 2 * len(parameters)


@cases("foreach", [None, True, False])
@cases("order", [1, 2, math.inf])
def test_clipping_by_norm_and_by_value(order, foreach):
    def clipped(device):
        parameters = tensors(device)
        give_gradients(parameters, 1)
        norm = torch.nn.utils.clip_grad_norm_(parameters, 3, order, foreach=foreach)
        torch.nn.utils.clip_grad_value_(parameters, 0.1, foreach=foreach)
        return [norm, *(x.grad for x in parameters)]

    assert_all_close(clipped(DEVICE), clipped("cpu"))
