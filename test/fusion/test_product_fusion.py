"""Sorts, products, convolutions, windows and attention wait, fuse and are planned like all work."""

import pytest
import torch
from counting import launches_of
from harness import DEVICE, Match, assert_matches_cpu, assert_same_tensor, cases, fusion, to_device
from inputs import FLOATS, sample, small_integers
from torch._subclasses import FakeTensorMode
from torch.nn import functional

from torch_ext import _C


def on_device(*shapes, dtype=torch.float32):
    return [to_device(sample(shape, dtype, seed) / 4) for seed, shape in enumerate(shapes)]


def kinds_of(function, *args):
    with torch.ext.explain() as explanation:
        result = function(*args)
    del result
    return [kernel.kind for kernel in explanation.kernels]


# Each is a function, its tensors' shapes, and the kernels that it takes.
LAYERS = {
    "bias_and_activation": (
        lambda x, w, b: functional.gelu(functional.linear(x, w, b)),
        [(70, 33), (200, 33), (200,)],
        ["matmul"],
    ),
    "residual_and_cast": (
        lambda x, w, r: (x @ w + r * 2).double(),
        [(2, 9, 33), (33, 70), (2, 9, 70)],
        ["matmul"],
    ),
    "gate": (
        lambda x, g, u: functional.silu(functional.linear(x, g)) * functional.linear(x, u),
        [(1, 33), (70, 33), (70, 33)],
        ["matmul", "matmul"],
    ),
    "two_results": (lambda x, w: (y := x @ w, y > 0), [(9, 33), (33, 7)], ["matmul"]),
    "convolution_block": (
        lambda x, w, b: (functional.conv2d(x, w, b, padding=1) + x).relu(),
        [(2, 5, 6, 7), (5, 5, 3, 3), (5,)],
        ["convolve"],
    ),
    "pooling": (lambda x: functional.max_pool2d(x, 3, 2, 1).relu() * 2, [(2, 5, 6, 7)], ["slide"]),
    "batch_norm": (
        lambda x, w, m: functional.batch_norm(functional.conv2d(x, w, groups=5), m, m * m).relu_(),
        [(2, 5, 6, 7), (5, 1, 3, 3), (5,)],
        None,
    ),
}


@cases("layer", {name: layer for name, layer in LAYERS.items() if layer[2]})
def test_what_follows_is_an_epilogue(layer):
    function, shapes, kinds = layer
    assert kinds_of(function, *on_device(*shapes)) == kinds


def test_batch_norm_is_an_epilogue_but_for_its_factors():
    function, shapes, _ = LAYERS["batch_norm"]
    with torch.ext.explain() as explanation:
        result = function(*on_device(*shapes))
    assert [k.kind for k in explanation.kernels if k.elements == result.numel()] == ["convolve"]


@cases("dtype", FLOATS)
@cases("layer", LAYERS)
@pytest.mark.loops
def test_an_epilogue_changes_no_bit(layer, dtype):
    function, shapes, _ = layer
    tensors = on_device(*shapes, dtype=dtype)
    with fusion(False):
        unfused = function(*tensors)
    fused = function(*tensors)
    for found, expected in zip(*map(torch.atleast_1d, (fused, unfused)), strict=True):
        assert_same_tensor(found, expected)


HEAVY = {
    "sort": lambda x: x.sort().values,
    "matmul": lambda x: x @ x,
    "convolve": lambda x: functional.conv2d(x, x[:, :, :3, :3]),
    "slide": lambda x: functional.avg_pool2d(x, 3, 1, 1),
    "attend": lambda x: functional.scaled_dot_product_attention(x, x, x),
}


@cases("kind", HEAVY.keys())
def test_it_waits_in_the_window(kind):
    (x,) = on_device((2, 2, 8, 8))
    with torch.ext.explain() as explanation:
        HEAVY[kind](HEAVY[kind](x + 1)).sum().item()
    assert [window.reason for window in explanation.windows] == ["item needed the results"]
    assert [kernel.kind for kernel in explanation.kernels].count(kind) == 2


@cases("function", HEAVY)
def test_what_nothing_reads_never_runs(function):
    (x,) = on_device((2, 2, 8, 8))
    assert launches_of(lambda: function(function(x + 1)).shape) == 0


@cases("function", HEAVY)
def test_it_reads_its_inputs_as_at_the_call(function):
    (x,) = on_device((2, 2, 8, 8))
    expected = function(x).cpu()
    result = function(x)
    x.zero_()
    assert_same_tensor(result, expected)


@cases(
    "update",
    {
        "onto_a_factor": lambda x, w: x.addmm_(x.clone(), w),
        "onto_the_residual": lambda x, w: x.add_(x @ w),
        "into_a_part": lambda x, w: torch.mm(x[:4, :4], w[:4, :4], out=x[4:, 4:]),
        "transposed": lambda x, w: x.copy_((x @ w).T),
    },
)
def test_updates_keep_eager_order(update):
    def run(x, w):
        update(x, w)
        return x

    assert_matches_cpu(
        run, small_integers((8, 8)), small_integers((8, 8), seed=1), match=Match.VALUE
    )


@cases(
    "make",
    {
        "complex": lambda x: torch.complex(x, x) @ torch.complex(x, -x),
        "phases": lambda x: functional.conv_transpose2d(x, x[0, :, None, :2, :2], stride=2),
        "real": lambda x: x @ x,
    },
)
def test_an_epilogue_may_write_into_a_part_while_it_still_reads_the_sums(make):
    def run(x):
        parts = make(x).new_zeros(2, *make(x).shape)
        y = make(x)
        doubled, raised = y * 2, y + 1
        parts[1].copy_(doubled)
        return parts, raised

    assert_matches_cpu(run, small_integers((1, 4, 8, 8)), match=Match.VALUE)


def test_a_library_kernel_does_not_meet_the_mode_that_flushes():
    x = to_device(sample((8, 8), torch.complex64))
    expected = (x @ x).cpu()
    result = x @ x
    with FakeTensorMode():
        torch.ext.synchronize()
    assert_same_tensor(result, expected)


@cases("exported", [False, True])
def test_a_result_may_overlap_a_factor(exported):
    values = small_integers((70, 70))
    x = to_device(values)
    torch.mm(x, x, out=torch.from_dlpack(x) if exported else x)
    assert_same_tensor(x, values @ values, Match.VALUE)


@cases(
    "change",
    {
        "data": lambda layer: layer.weight.data.mul_(2),
        "load_state_dict": lambda layer: layer.load_state_dict({"weight": layer.weight * 2}),
        "dlpack": lambda layer: torch.from_dlpack(layer.weight.detach()).mul_(2),
    },
)
def test_a_changed_weight_is_seen_by_the_next_call(change):
    layer = torch.nn.Linear(40, 40, bias=False).to(DEVICE)
    (x,) = on_device((20, 40))
    before = layer(x).cpu()
    change(layer)
    assert_same_tensor(layer(x), before * 2)


@cases("function", HEAVY)
def test_it_is_retried_after_memory_ran_out(function):
    (x,) = on_device((2, 2, 8, 8))
    expected = function(function(x) + 1).cpu()
    result = function(function(x) + 1)
    torch.ext.set_per_process_memory_fraction(1e-15)
    try:
        with pytest.raises(torch.OutOfMemoryError):
            torch.ext.synchronize()
    finally:
        torch.ext.set_per_process_memory_fraction(1.0)
    assert_same_tensor(result, expected)


def test_equal_layers_share_their_plans_while_a_cache_grows():
    token, weight, start = on_device((1, 1, 1, 24), (24, 24), (1, 1, 1001, 24))

    def new_plans(layers, cache):
        caches, x = [cache.clone() for _ in range(layers)], token
        torch.ext.synchronize()
        before = _C.plan_count()
        for index in range(layers):
            caches[index] = torch.cat([caches[index], x @ weight], 2)
            x = functional.scaled_dot_product_attention(x @ weight, caches[index], caches[index])
            x = (x @ weight).tanh()
        x.cpu()
        return _C.plan_count() - before

    new_plans(3, start)
    assert new_plans(30, start[:, :, 1:]) <= 3


@pytest.mark.large
def test_work_starts_before_a_whole_pass_is_recorded():
    x, weight = on_device((256, 512), (512, 512))
    torch.ext.synchronize()
    before = _C.launch_count()
    for _ in range(40):
        x = (x @ weight).tanh()
    assert _C.launch_count() - before >= 30
    torch.ext.synchronize()
    assert _C.launch_count() - before == 40


def test_a_plan_in_use_outlasts_many_others():
    (x,) = on_device((2000,))

    def run(length):
        y = x[:length]
        for _ in range(40):
            y = -y
        y.cpu()

    run(2000)
    for length in range(2, 500):
        run(length)
        before = _C.plan_count()
        run(2000)
        assert _C.plan_count() == before


@cases("name", ["linear", "convolution", "attention"])
@pytest.mark.large
def test_the_bits_do_not_depend_on_the_threads(name):
    function, *shapes = {
        "linear": (functional.linear, (300, 700), (500, 700)),
        "convolution": (functional.conv2d, (4, 30, 20, 20), (50, 30, 3, 3)),
        "attention": (functional.scaled_dot_product_attention, *[(2, 3, 200, 32)] * 3),
    }[name]
    leaves = [each.requires_grad_() for each in on_device(*shapes)]

    def run(threads):
        torch.set_num_threads(threads)
        result = function(*leaves)
        return [each.cpu() for each in (result, *torch.autograd.grad(result, leaves, result))]

    earlier = torch.get_num_threads()
    try:
        for found, expected in zip(run(5), run(1), strict=True):
            assert_same_tensor(found, expected)
    finally:
        torch.set_num_threads(earlier)


def test_a_product_whose_sums_are_overwritten_leaves_a_map():
    def overwrite(x):
        columns = x[:, 1::2]
        columns.add_(x.clone() @ columns.clone())
        columns.fill_(2)

    x = small_integers((33, 33)).bfloat16()
    assert_matches_cpu(overwrite, x)
    on_device = x.to(DEVICE)
    with torch.ext.explain() as explanation:
        overwrite(on_device)
    assert "matmul" not in [kernel.kind for kernel in explanation.kernels]
