"""PyTorch's operator database (OpInfo), as calls that can be made on CPU or on the device."""

import dataclasses
import importlib.resources
import importlib.util
import random
import sys
import types
import unittest
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from torch_ext.testing.copies import Copier, is_plain, memory_of
from torch_ext.testing.trees import map_leaves, named_tensors

# The database imports expecttest only to derive its test case class, which is not used here.
if "expecttest" not in sys.modules and importlib.util.find_spec("expecttest") is None:
    sys.modules["expecttest"] = types.ModuleType("expecttest")
    vars(sys.modules["expecttest"]).update(TestCase=unittest.TestCase, ACCEPT=False)

from torch.testing._internal.common_methods_invocations import op_db

ENTRIES: dict[str, Any] = {op.full_name: op for op in op_db}

WIDE_UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
DTYPES = [
    *(torch.bool, torch.uint8, *WIDE_UNSIGNED, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128),
]


def _listed(group: str) -> list[str]:
    text = (importlib.resources.files("torch_ext") / "entries" / f"{group}.txt").read_text()
    # Leaves out the comments, and the few entries that other PyTorch versions lack.
    return [line for line in text.splitlines() if line in ENTRIES]


GROUPS = {group: _listed(group) for group in ("math", "nn", "rest")}
# These never use the fallback, in any dtype, form or gradient. Some call a library's kernels.
NATIVE = [name for names in GROUPS.values() for name in names]


def tensors_in(tree: Any) -> list[torch.Tensor]:
    return list(named_tensors("", tree).values())


@dataclasses.dataclass(frozen=True)
class Call:
    """Tensors are on CPU. A factory's `device` is "ext"."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def tensors(self) -> list[torch.Tensor]:
        return tensors_in((self.args, self.kwargs))

    def map(self, change: Callable[[Any], Any], kind: type = torch.Tensor) -> "Call":
        args, kwargs = map_leaves(
            lambda x: change(x) if isinstance(x, kind) else x, (self.args, self.kwargs)
        )
        return Call(self.function, args, kwargs)

    def retyped(self, dtypes: dict[torch.dtype, torch.dtype]) -> "Call":
        """Replaces dtypes, of tensors and as arguments."""

        def convert(x: torch.Tensor) -> torch.Tensor:
            memory = memory_of(x).to(dtypes.get(x.dtype, x.dtype))
            view = memory.as_strided(x.shape, x.stride(), x.storage_offset())
            return view.conj() if x.is_conj() else view._neg_view() if x.is_neg() else view

        call = self.map(convert)
        return call.map(lambda dtype: dtypes.get(dtype, dtype), torch.dtype)

    def run(self, device: str) -> Any:
        """Works on copies of the tensors."""
        call = self.map(Copier(device))
        placement = {"device": device} if "device" in call.kwargs else {}
        return call.function(*call.args, **call.kwargs | placement)


def _tensor_split(x: torch.Tensor, sections: Any, *args: Any, **kwargs: Any) -> Any:
    """PyTorch wants the sections on CPU, whatever the device."""
    sections = sections.cpu() if isinstance(sections, torch.Tensor) else sections
    return torch.tensor_split(x, sections, *args, **kwargs)


def _to(x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    """Samples name their own device, which is CPU; it stands for that of `x`."""
    if isinstance(args[0], str | torch.device):
        return x.to(x.device, *args[1:], **kwargs)
    return x.to(*args, **kwargs)


_ADAPTED: dict[str, Callable[..., Any]] = {"tensor_split": _tensor_split, "to": _to}


def _is_in_scope(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and is_plain(tensor) and tensor.dtype in DTYPES


def calls_of(name: str, samples: Iterable[Any]) -> list[Call]:
    op = ENTRIES[name]
    # The samples are drawn as they are iterated.
    torch.default_generator.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    calls = []
    for sample in samples:
        call = Call(_ADAPTED.get(name, op.op), (sample.input, *sample.args), dict(sample.kwargs))
        tensors = call.tensors()
        is_factory = op.is_factory_function or (not tensors and name != "broadcast_shapes")
        if is_factory or "device" in call.kwargs:
            call.kwargs["device"] = "ext"
        if all(map(_is_in_scope, tensors)):
            calls.append(call)
    return calls


def dtypes_of(name: str) -> list[torch.dtype]:
    """What CPU supports, and uint16/32/64 wherever it supports uint8."""
    supported = ENTRIES[name].supported_dtypes("cpu")
    return [
        dtype
        for dtype in DTYPES
        if dtype in supported or (dtype in WIDE_UNSIGNED and torch.uint8 in supported)
    ]


def sample_calls(name: str, dtype: torch.dtype, requires_grad: bool = False) -> list[Call]:
    op = ENTRIES[name]
    if dtype in WIDE_UNSIGNED and torch.uint8 in op.supported_dtypes("cpu"):
        # Making samples takes operators that CPU lacks for these dtypes.
        return [call.retyped({torch.uint8: dtype}) for call in sample_calls(name, torch.uint8)]

    def samples() -> Iterable[Any]:
        yield from op.sample_inputs_func(op, "cpu", dtype, requires_grad)

    return calls_of(name, samples())
