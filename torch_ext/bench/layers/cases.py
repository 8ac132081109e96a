"""What `bench layers` measures. Each case takes a device, and returns one call's work on it."""

import enum
import functools
from collections.abc import Iterator

import torch
from torch.nn import functional

from torch_ext.bench.harness.case import Case
from torch_ext.bench.layers import rarer, solvers
from torch_ext.bench.layers.steps import Builder, Layer, both_ways, forward, noise
from torch_ext.bench.models.work import Step

# Of all the weights in one call, so that no cache holds them.
COLD_BYTES = 512 << 20
_DEPTH, _WIDTH, _GROUP = 2048, 4096, 128
FORMATS = {"": torch.contiguous_format, "_last": torch.channels_last}


class Kind(enum.StrEnum):
    WEIGHTS = "weights"
    ATTENTION = "attention"
    CONVOLUTION = "convolution"
    WINDOWS = "windows"
    SMALL = "small"
    TRANSFORMS = "transforms"
    FACTORIZATIONS = "factorizations"
    RARER = "rarer"
    SPECIAL = "special"
    SPARSE = "sparse"


def read(device: str) -> Step:
    """What the cold weights are measured against."""
    return torch.ones(COLD_BYTES // 4, device=device).sum


def _row_times(layer: Layer, weight: torch.Tensor, dtype: torch.dtype, device: str) -> Step:
    x = torch.randn(1, _DEPTH, dtype=dtype).to(device)
    weights = [weight.to(device, copy=True) for _ in range(COLD_BYTES // weight.nbytes)]
    return lambda: torch.cat([layer(x, each) for each in weights])


def _floats(dtype: torch.dtype, device: str) -> Step:
    return _row_times(functional.linear, torch.randn(_WIDTH, _DEPTH, dtype=dtype), dtype, device)


def _int8(device: str) -> Step:
    weight = torch.randint(-128, 128, (_WIDTH, _DEPTH), dtype=torch.int8)
    scales = torch.rand(_WIDTH, dtype=torch.bfloat16).to(device)
    layer = functools.partial(torch._weight_int8pack_mm, scales=scales)
    return _row_times(layer, weight, torch.bfloat16, device)


def _int4(device: str) -> Step:
    numbers = torch.randint(16, (_WIDTH, _DEPTH), dtype=torch.int32)
    scales = torch.randn(_DEPTH // _GROUP, _WIDTH, 2, dtype=torch.bfloat16).to(device)
    if device == "cpu":
        multiply: Layer = torch._weight_int4pack_mm_for_cpu
        weight = torch._convert_weight_to_int4pack_for_cpu(numbers, 8)
    else:
        multiply = torch._weight_int4pack_mm
        pairs = (numbers[:, ::2] << 4 | numbers[:, 1::2]).to(device, torch.uint8)
        weight = torch._convert_weight_to_int4pack(pairs, 8)
    return _row_times(lambda x, w: multiply(x, w, _GROUP, scales), weight, torch.bfloat16, device)


def _attention() -> Iterator[tuple[str, Builder]]:
    for name, is_causal in (("attention_8k", False), ("attention_8k_causal", True)):
        layer = functools.partial(functional.scaled_dot_product_attention, is_causal=is_causal)
        yield name, functools.partial(both_ways, layer, noise(*3 * [(1, 4, 8192, 64)]))


def _convolutions() -> Iterator[tuple[str, Builder]]:
    # The input's channels and size, the output's channels, the taps, the stride and the groups.
    shapes = {
        "stem": (3, 224, 64, 7, 2, 1),
        "3x3": (64, 56, 64, 3, 1, 1),
        "3x3_deep": (256, 14, 256, 3, 1, 1),
        "1x1": (256, 56, 64, 1, 1, 1),
        "depthwise": (144, 56, 144, 3, 1, 144),
        "depthwise_strided": (96, 112, 96, 3, 2, 96),
    }
    for name, (wide, size, narrow, taps, stride, groups) in shapes.items():
        layer = functools.partial(
            functional.conv2d, stride=stride, padding=taps // 2, groups=groups
        )
        sizes = (8, wide, size, size), (narrow, wide // groups, taps, taps)
        yield from _in_each_form(f"conv_{name}", layer, *sizes)


def _in_each_form(
    name: str, layer: Layer, *shapes: tuple[int, ...]
) -> Iterator[tuple[str, Builder]]:
    for suffix, format in FORMATS.items():
        inputs = noise(*shapes, format=format)
        yield f"{name}{suffix}", functools.partial(forward, layer, inputs)
        yield f"{name}{suffix}_grad", functools.partial(both_ways, layer, inputs)


def _windows() -> Iterator[tuple[str, Builder]]:
    resize = functional.interpolate
    layers: dict[str, Layer] = {
        "avg_pool": lambda x: functional.avg_pool2d(x, 3, 2, 1),
        "max_pool": lambda x: functional.max_pool2d(x, 3, 2, 1),
        "max_pool_13": lambda x: functional.max_pool2d(x[:1], 13, 1, 6),
        "adaptive_pool": lambda x: functional.adaptive_avg_pool2d(x, 6),
        "reflect": lambda x: functional.pad(x, (3, 3, 3, 3), "reflect"),
        "nearest": lambda x: resize(x, scale_factor=2),
        "bilinear": lambda x: resize(x, scale_factor=2, mode="bilinear"),
    }
    for name, layer in layers.items():
        yield from _in_each_form(name, layer, (8, 64, 56, 56))
    shrink = functools.partial(resize, size=224, mode="bilinear", antialias=True)
    for suffix, format in FORMATS.items():
        yield (
            f"photo{suffix}",
            functools.partial(forward, shrink, functools.partial(_photo, format)),
        )


def _photo(format: torch.memory_format) -> list[torch.Tensor]:
    pixels = torch.randint(256, (1, 3, 1080, 1920), dtype=torch.uint8)
    return [pixels.contiguous(memory_format=format)]


_KINDS: dict[Kind, dict[str, Builder]] = {
    Kind.WEIGHTS: {
        "float32": functools.partial(_floats, torch.float32),
        "bfloat16": functools.partial(_floats, torch.bfloat16),
        "int8": _int8,
        "int4": _int4,
    },
    Kind.ATTENTION: dict(_attention()),
    Kind.CONVOLUTION: dict(_convolutions()),
    Kind.WINDOWS: dict(_windows()),
    Kind.SMALL: dict(solvers.small_batches()),
    Kind.TRANSFORMS: dict(solvers.transforms()),
    Kind.FACTORIZATIONS: dict(solvers.factorizations()),
    Kind.RARER: rarer.LAYERS,
    Kind.SPECIAL: rarer.SPECIAL,
    Kind.SPARSE: rarer.SPARSE,
}
BUILDERS = {"read": read} | {name: make for each in _KINDS.values() for name, make in each.items()}
CASES = [Case(name, kind, name) for kind in Kind for name in _KINDS[kind]]
