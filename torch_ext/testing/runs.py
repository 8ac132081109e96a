"""One call of a function on copies of its arguments, and how two such calls differ."""

import contextlib
import copy
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from torch_ext.testing.copies import Copier, DeviceLike, is_plain, storage_id
from torch_ext.testing.difference import (
    Difference,
    Tolerance,
    is_inexact,
    layout_difference,
    unequal,
    value_difference,
)
from torch_ext.testing.trees import map_leaves, named_leaves, named_tensors


@contextlib.contextmanager
def torchscript_allowed() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.*deprecated")
        yield


def _module_on(device: torch.device, module: torch.nn.Module) -> torch.nn.Module:
    if not isinstance(module, torch.jit.ScriptModule):
        return copy.deepcopy(module).to(device)
    # Only loading moves the constants of a frozen or traced module.
    file = io.BytesIO()
    with torchscript_allowed():
        torch.jit.save(module, file)
        file.seek(0)
        loaded: torch.nn.Module = torch.jit.load(file, map_location=device)
    return loaded


class Run:
    """Making it copies the function's module and the arguments to the device; `call` runs it."""

    def __init__(
        self,
        device: DeviceLike,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        gradients: bool = False,
    ) -> None:
        self.device = torch.device(device)
        self.result: Any = None
        self.gradients: dict[str, torch.Tensor | None] = {}
        self._copier = Copier(self.device)
        self._copies: dict[int, Any] = {}
        self._gradients_wanted = gradients
        self._differentiate_all = gradients and not any(
            tensor.requires_grad for tensor in named_tensors("", (args, kwargs)).values()
        )
        # For each argument that requires a gradient, by its id, the leaf that receives it.
        self._leaves: dict[int, torch.Tensor] = {}
        self._function = self._copy(function)
        self._args, self._kwargs = map_leaves(self._copy, (tuple(args), dict(kwargs)))

        self.inputs: dict[str, torch.Tensor] = {}
        self._modules: dict[str, torch.nn.Module] = {}
        owner = getattr(self._function, "__self__", self._function)
        for root, tree in (("self", owner), ("args", self._args), ("kwargs", self._kwargs)):
            for name, leaf in named_leaves(root, tree):
                if isinstance(leaf, torch.Tensor):
                    self.inputs[name] = leaf
                elif isinstance(leaf, torch.nn.Module):
                    self._modules[name] = leaf

    def _copy(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor | torch.nn.Module):
            if id(value) not in self._copies:
                self._copies[id(value)] = (
                    self._copy_tensor(value)
                    if isinstance(value, torch.Tensor)
                    else _module_on(self.device, value)
                )
            return self._copies[id(value)]
        if isinstance(getattr(value, "__self__", None), torch.nn.Module):
            return getattr(self._copy(value.__self__), value.__name__)
        return value.copy() if isinstance(value, np.ndarray) else value

    def _copy_tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        twin = self._copier(tensor)
        if not (tensor.requires_grad or (self._differentiate_all and is_inexact(tensor.dtype))):
            return twin
        twin = leaf = twin.detach()
        may_be_written = not (tensor.requires_grad and tensor.is_leaf)
        if may_be_written and is_plain(twin) and 0 not in twin.stride():
            leaf = twin.clone().requires_grad_()
            twin.copy_(leaf)
        self._leaves[id(twin)] = leaf.requires_grad_()
        return twin

    def call(self) -> None:
        self.result = self._function(*self._args, **self._kwargs)
        if self._gradients_wanted:
            self._differentiate()

    def state(self) -> dict[str, torch.Tensor]:
        """The tensor arguments, and the modules' parameters and buffers."""
        return self.inputs | {
            f"{root}.{name}": tensor
            for root, module in self._modules.items()
            for name, tensor in (*module.named_parameters(), *module.named_buffers())
        }

    def _differentiate(self) -> None:
        leaves = {name: self._leaves.get(id(x), x) for name, x in self.state().items()}
        leaves = {name: leaf for name, leaf in leaves.items() if leaf.requires_grad}
        self.gradients = dict.fromkeys(leaves)
        outputs = [x for x in named_tensors("", self.result).values() if x.requires_grad]
        if leaves and outputs:
            # Equal weights would hide faults: the outputs of a softmax always have the same sum.
            generator = torch.Generator().manual_seed(0)
            weights = [
                torch.randn(x.shape, dtype=x.dtype, device="cpu", generator=generator).to(x.device)
                for x in outputs
            ]
            found = torch.autograd.grad(outputs, list(leaves.values()), weights, allow_unused=True)
            self.gradients = dict(zip(leaves, found, strict=True))

    def memories(self) -> dict[str, torch.Tensor]:
        """The arguments' whole storages, each named after the first argument that views it."""
        names = {storage_id(x): name for name, x in reversed(self.inputs.items()) if is_plain(x)}
        return {
            f"the storage of {names.get(storage_id(memory), 'an argument')}": memory
            for memory in self._copier.memories.values()
        }

    def aliases(self, output: torch.Tensor) -> list[str]:
        return [
            name if output is tensor else f"a view of {name}"
            for name, tensor in self.inputs.items()
            if is_plain(tensor) and storage_id(tensor) == storage_id(output)
        ]

    def dtype_of_floats(self) -> torch.dtype:
        """What a Python float in the result is taken to have been computed in."""
        dtypes = [x.dtype for x in self.state().values() if is_inexact(x.dtype)]
        return max(dtypes, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float32)


class Comparison:
    """`strict` also compares strides, offsets, devices, aliasing and whole storages."""

    def __init__(self, actual: Run, expected: Run, tolerance: Tolerance, strict: bool) -> None:
        self._actual, self._expected = actual, expected
        self._tolerance = tolerance
        self._strict = strict

    def differences(self) -> list[Difference]:
        actual, expected = self._actual, self._expected
        outputs = (dict(named_leaves("output", run.result)) for run in (actual, expected))
        gradients = (
            {f"the gradient of {name}": gradient for name, gradient in run.gradients.items()}
            for run in (actual, expected)
        )
        found = [
            *self._pairwise(self._output, *outputs),
            *self._pairwise(self._value, actual.state(), expected.state()),
            *self._pairwise(self._value, *gradients),
        ]
        if self._strict:
            found += self._pairwise(self._value, actual.memories(), expected.memories())
        return found

    @staticmethod
    def _pairwise(
        compare: Callable[[str, Any, Any], Difference | None], *sides: Mapping[str, Any]
    ) -> Iterator[Difference]:
        actual, expected = sides
        for name in {**expected, **actual}:
            if name not in actual or name not in expected:
                where = "the device" if name in actual else "CPU"
                yield Difference(subject=name, problem=f"it exists only on {where}")
            elif difference := compare(name, actual[name], expected[name]):
                yield difference

    def _output(self, name: str, actual: Any, expected: Any) -> Difference | None:
        difference = self._value(name, actual, expected)
        if difference or not self._strict:
            return difference
        if not isinstance(expected, torch.Tensor):
            return _unless_equal(name, "value", actual, expected, key=repr)
        if actual.device.type != self._actual.device.type:
            return Difference(subject=name, problem=f"it is on {actual.device}, not the device")
        if not is_plain(expected):
            return None
        return layout_difference(name, actual, expected) or _unless_equal(
            name, "aliasing", self._actual.aliases(actual), self._expected.aliases(expected)
        )

    def _value(self, name: str, actual: Any, expected: Any) -> Difference | None:
        if isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor):
            return value_difference(name, actual, expected, self._tolerance)
        if type(actual) is not type(expected):
            return unequal(name, "type", type(actual).__name__, type(expected).__name__)
        if isinstance(expected, np.ndarray | np.number):
            return value_difference(name, _tensor_of(actual), _tensor_of(expected), self._tolerance)
        if isinstance(expected, float | complex):
            rtol, atol = self._tolerance.bounds(self._expected.dtype_of_floats())
            tolerance = Tolerance(rtol, atol, self._tolerance.signed_zeros)
            return value_difference(name, _tensor_of(actual), _tensor_of(expected), tolerance)
        if isinstance(expected, torch.device) and expected.type == "cpu":
            return None
        if type(expected).__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
            return self._object(name, actual, expected)
        return _unless_equal(name, "value", actual, expected)

    def _object(self, name: str, actual: Any, expected: Any) -> Difference | None:
        """An object that only equals itself, such as a distribution, is what its tensors are."""
        if not getattr(expected, "__dict__", None):
            return _unless_equal(name, "value", actual, expected, key=repr)
        sides = (named_tensors(f"vars({name})", vars(side)) for side in (actual, expected))
        return next(self._pairwise(self._value, *sides), None)


def _tensor_of(value: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(value))


def _unless_equal(
    name: str, what: str, actual: Any, expected: Any, key: Callable[[Any], Any] = lambda x: x
) -> Difference | None:
    return None if key(actual) == key(expected) else unequal(name, what, actual, expected)
