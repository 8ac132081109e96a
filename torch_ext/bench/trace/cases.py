"""What `bench trace` counts: programs at the sizes of a GPU, and the other commands' cases."""

import dataclasses

from torch_ext.bench.harness.case import Case
from torch_ext.bench.layers import cases as layers
from torch_ext.bench.models import cases as models
from torch_ext.bench.operators import cases as operators


@dataclasses.dataclass(frozen=True)
class Program(Case):
    """Both texts may use the names of scope.py. Only `expression` is counted."""

    setup: str = ""


def _backward(shape: str, layer: str, more: str = "") -> tuple[str, str]:
    leaves = f"x, w = randn({shape}), randn({more})" if more else f"x = w = randn({shape})"
    wanted = "x, w" if more else "x"
    setup = (
        f"{leaves}; x.requires_grad_(); w.requires_grad_(); step = backward_of({layer}, {wanted})"
    )
    return setup, "step()"


_SQUARE = "x = randn(8192, 8192)"
_LOGITS = "x = randn(1024, 50257)"
_IMAGES = "32, 64, 112, 112"
_HALF = "dtype=torch.bfloat16"
_GPT2 = 'model = untrained("GPT2LMHeadModel", "GPT2Config")'
_RESNET = 'model = untrained("ResNetForImageClassification", "ResNetConfig", num_labels=1000)'

_PROGRAMS = {
    "loops": {
        "sine_series": ("x = randn(M)", "sum((k * x).sin() / k for k in range(1, 100))"),
        "runge_kutta": ("y = randn(M)", "runge_kutta(y, 1000)"),
        "lgamma_series": (
            "x = randn(M, dtype=torch.float64)",
            "sum(x.pow(k + 0.5).lgamma() for k in range(1, 40))",
        ),
    },
    "networks": {
        "resnet50_training": (
            f"{_RESNET}; step = training_step(model, randn(32, 3, 224, 224), indices(1000, 32))",
            "step()",
        ),
        "gpt2_training": (
            f"{_GPT2}; text = indices(50257, 8, 512); step = training_step(model, text, text)",
            "step()",
        ),
        "gpt2_decoding": (
            f"{_GPT2}; step = decoding_step(model, indices(50257, 1, 200))",
            "[step() for _ in range(8)]",
        ),
    },
    "gradients": {
        "conv_backward": _backward("32, 64, 56, 56", "F.conv2d(x, w, padding=1)", "64, 64, 3, 3"),
        "depthwise_backward": _backward(
            "32, 384, 28, 28", "F.conv2d(x, w, padding=1, groups=384)", "384, 1, 3, 3"
        ),
        "max_pool_backward": _backward(_IMAGES, "F.max_pool2d(x, 3, 2, 1)"),
        "avg_pool_backward": _backward(_IMAGES, "F.avg_pool2d(x, 3, 2, 1)"),
        "bilinear_backward": _backward(
            _IMAGES, 'F.interpolate(x, scale_factor=2, mode="bilinear")'
        ),
    },
    "updates": {
        "scatter_add_8k": (f"{_SQUARE}; i = indices(8192, 8192, 8192)", "x.scatter_add(1, i, x)"),
        "index_add_8k": (f"{_SQUARE}; i = indices(8192, 8192)", "x.index_add(0, i, x)"),
        "index_add_few": (
            "i, v = indices(10, 16 * M), randn(16 * M)",
            "torch.zeros(10, device=device).index_add_(0, i, v)",
        ),
        "index_put_64m": (
            "x, i, v = randn(64 * M), indices(64 * M, 64 * M), randn(64 * M)",
            "x[i] = v",
        ),
    },
    "halves": {
        "conv_bf16": (
            f"x, w = randn(32, 64, 112, 112, {_HALF}), randn(64, 64, 3, 3, {_HALF})",
            "F.conv2d(x, w, padding=1)",
        ),
        "depthwise_bf16": (
            f"x, w = randn(32, 384, 28, 28, {_HALF}), randn(384, 1, 3, 3, {_HALF})",
            "F.conv2d(x, w, padding=1, groups=384)",
        ),
        "attention_bf16": (
            f"q, k, v = randn(3, 8, 12, 1024, 64, {_HALF})",
            "F.scaled_dot_product_attention(q, k, v, is_causal=True)",
        ),
    },
    "selections": {
        "top_1": (_LOGITS, "x.topk(1)"),
        "top_50": (_LOGITS, "x.topk(50)"),
        "kthvalue_8k": (_SQUARE, "x.kthvalue(100)"),
        "median_64m": (_SQUARE, "x.median()"),
    },
    "layouts": {
        "odd_rows_sum": (_LOGITS, "x.sum(1)"),
        "odd_rows_bias": (f"{_LOGITS}; bias = randn(50257)", "x + bias"),
        "odd_rows_softmax": (_LOGITS, "x.log_softmax(1)"),
        "misaligned": ("x = randn(64 * M)", "x[1:] + 1"),
        "transposed_copy": (_SQUARE, "x.t().contiguous()"),
        "softmax_1k": ("x = randn(65536, 1024)", "x.softmax(1)"),
        "layer_norm_768": (
            "x, w, b = randn(65536, 768), randn(768), randn(768)",
            "F.layer_norm(x, [768], w, b)",
        ),
    },
}

OWN_CASES = [
    Program(name, kind, expression, setup=setup)
    for kind, programs in _PROGRAMS.items()
    for name, (setup, expression) in programs.items()
]


def _borrowed(command: str, case: Case, step: str) -> Program:
    return Program(f"{command}.{case.name}", command, "step()", setup=f"step = {step}")


def _operator(case: Case) -> Program:
    size = max(case.sizes, default=16 << 20)
    return _borrowed("operators", case, f"operator({case.expression!r}, {size})")


CASES = [
    *OWN_CASES,
    *map(_operator, operators.CASES),
    *(
        _borrowed(command, case, f"case_of({command!r}, {case.name!r})")
        for command, cases in {"layers": layers.CASES, "models": models.CASES}.items()
        for case in cases
    ),
]
