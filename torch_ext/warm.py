"""python -m torch_ext warm: compiles the kernels of single common operators into the cache."""

import argparse
from collections.abc import Callable, Iterable

import torch
from torch.nn import functional

from torch_ext import _C, device

# A function of two matrices.
Case = Callable[[torch.Tensor, torch.Tensor], object]


def _of_one(*functions: Callable[[torch.Tensor], object]) -> list[Case]:
    def ignoring_second(function: Callable[[torch.Tensor], object]) -> Case:
        return lambda x, y: function(x)

    return [ignoring_second(function) for function in functions]


def _reductions(*names: str) -> list[Case]:
    def along(name: str, *dim: int) -> Case:
        return lambda x, y: getattr(x, name)(*dim)

    return [along(name, *dim) for name in names for dim in ((), (0,), (1,))]


GROUPS: dict[str, list[Case]] = {
    "creation": _of_one(
        torch.zeros_like,
        torch.rand_like,
        torch.randn_like,
        torch.clone,
        lambda x: x.t().contiguous(),
        lambda x: torch.arange(x.numel(), device=x.device),
    ),
    "arithmetic": [
        *(torch.add, torch.sub, torch.mul, torch.div, torch.minimum, torch.maximum),
        *(torch.eq, torch.lt, torch.gt),
        *_of_one(lambda x: x + 2, lambda x: x - 2, lambda x: x * 2, lambda x: x / 2),
        *_of_one(torch.neg, torch.abs, torch.square, torch.sqrt, torch.exp, torch.log),
        *_of_one(torch.sin, torch.cos, torch.Tensor.half, torch.Tensor.float, torch.Tensor.long),
    ],
    "reductions": _reductions("sum", "mean", "min", "max", "argmax", "var"),
    "network": _of_one(
        *(torch.relu, torch.sigmoid, torch.tanh, functional.gelu, functional.silu),
        lambda x: x.softmax(-1),
        lambda x: x.log_softmax(-1),
        lambda x: functional.layer_norm(x, x.shape[1:], x[0], x[1]),
    ),
    "ordering": _of_one(
        lambda x: x.cumsum(0),
        lambda x: x.cumsum(1),
        lambda x: x.sort(),
        lambda x: x.flatten().sort(),
        lambda x: x.topk(2),
    ),
}
DTYPES = ("float32", "float16", "bfloat16", "float64")


def run(groups: Iterable[str], dtypes: Iterable[str]) -> None:
    """Each case has inputs of a size of its own, so that no two fuse."""
    pairs = [(case, dtype) for group in groups for case in GROUPS[group] for dtype in dtypes]
    inputs = [
        [torch.ones(40 + index, 64, dtype=getattr(torch, dtype)).to("ext") for _ in "xy"]
        for index, (_, dtype) in enumerate(pairs)
    ]
    # A result that is dropped is never computed. Those of one flush compile in parallel.
    results = [case(*matrices) for (case, _), matrices in zip(pairs, inputs, strict=True)]
    device.synchronize()
    del results


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m torch_ext warm",
        description="Compiles the CUDA kernels of single common operators into the cache. For the "
        "fused kernels of a program of yours, run it once on small inputs.",
    )
    parser.add_argument(
        "--only", nargs="+", type=str.lower, choices=GROUPS, default=GROUPS, help="default: all"
    )
    parser.add_argument(
        "--dtypes",
        nargs="+",
        type=str.lower,
        choices=DTYPES,
        default=DTYPES[:1],
        help=f"default: {DTYPES[0]}",
    )
    options = parser.parse_args(arguments)
    if device.target() != "cuda":
        print(f"The host target compiles nothing. It was chosen because {_C.why_this_target()}")
        return 0
    run(options.only, options.dtypes)
    print(f"Compiled {device.stats()['compilations']} kernels that {_C.cache_folder()} lacked.")
    return 0
