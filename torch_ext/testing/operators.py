"""What the check must know of an operator, and of one call to it."""

import dataclasses
import fnmatch
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch._ops import OpOverload

RANDOM = "draws random numbers"

# Patterns for names without their overload.
_NOT_TO_REPLAY = {
    "leaves memory uninitialised": """
        aten::empty* aten::new_empty* aten::resize aten::resize_* aten::_resize_output*
    """,
    "has an answer that depends on the device": """
        aten::set aten::set_ aten::is_set_to aten::_has_same_storage_numel aten::is_pinned
        aten::_pin_memory aten::record_stream aten::_fused_sdp_choice aten::_use_*_ctc_loss
        aten::_has_compatible_shallow_copy_type aten::_copy_from* aten::*_overrideable
        aten::_nested_tensor_from_mask_left_aligned
    """,
    "talks to other processes": "c10d*::* _c10d*::* symm_mem::*",
}
# These views do not say so in their schema.
_UNDECLARED_VIEWS = ("aten::_unsafe_view", "aten::unsafe_split", "aten::unsafe_split_with_sizes")
# These run other operators inside, and leave autocast on for them.
_FUSED_LAYERS = ("aten::_transformer_encoder_layer_fwd", "aten::_native_multi_head_attention")


@dataclasses.dataclass(frozen=True)
class Operator:
    overload: OpOverload
    name: str
    # Without namespace, overload or in-place underscore; empty for a custom operator.
    family: str
    defaults: dict[str, Any]
    argument_names: list[str]
    # Where it takes a tensor, and refuses a Python number.
    tensor_positions: list[int]
    written: frozenset[str]
    why_not_replayed: str | None
    is_custom: bool
    is_view: bool
    is_pointwise: bool
    is_composite: bool
    may_be_random: bool
    may_autocast_inside: bool

    def with_tensors_restored(self, args: Sequence[Any]) -> Sequence[Any]:
        """A dispatch mode gets a number for a tensor that was made of one, as in a traced graph."""
        for position in self.tensor_positions:
            if type(args[position]) in (bool, int, float, complex):
                tensor = torch.from_numpy(np.array(args[position]))
                args = (*args[:position], tensor, *args[position + 1 :])
        return args

    def has_kernel(self, key: str) -> bool:
        found: bool = torch._C._dispatch_has_kernel_for_dispatch_key(self.name, key)
        return found


@functools.cache
def operator_of(overload: OpOverload) -> Operator:
    schema, tags = overload._schema, overload.tags
    is_custom = overload.namespace != "aten"
    written = {x.name for x in schema.arguments if x.alias_info and x.alias_info.is_write}
    if "_norm" in schema.name and "backward" not in schema.name:
        # Batch norm updates its statistics without saying so.
        written |= {"running_mean", "running_var"}
    reasons = (
        reason
        for reason, patterns in _NOT_TO_REPLAY.items()
        if any(fnmatch.fnmatchcase(schema.name, pattern) for pattern in patterns.split())
    )
    is_view = overload.is_view or torch.Tag.inplace_view in tags or schema.name in _UNDECLARED_VIEWS
    is_composite = torch._C._dispatch_has_kernel(overload.name()) and (
        torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), "CompositeImplicitAutograd")
    )
    takes_numbers = not is_custom and torch._C._should_allow_numbers_as_tensors(overload._opname)
    return Operator(
        overload=overload,
        name=overload.name(),
        family="" if is_custom else schema.name.removeprefix("aten::").removesuffix("_"),
        defaults={x.name: x.default_value for x in schema.arguments},
        argument_names=[x.name for x in schema.arguments],
        tensor_positions=[
            position
            for position, x in enumerate(schema.arguments)
            if isinstance(x.type, torch.TensorType) and not x.kwarg_only and not takes_numbers
        ],
        written=frozenset(written),
        why_not_replayed=next(reasons, None),
        is_custom=is_custom,
        is_view=is_view and not is_custom,
        is_pointwise=torch.Tag.pointwise in tags,
        is_composite=is_composite,
        may_be_random=torch.Tag.nondeterministic_seeded in tags,
        may_autocast_inside=is_custom or is_composite or schema.name in _FUSED_LAYERS,
    )


class Input(NamedTuple):
    name: str
    tensor: torch.Tensor
    is_written: bool


class Call:
    def __init__(self, operator: Operator, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.operator, self.args, self.kwargs = operator, args, kwargs
        self._inputs: list[Input] | None = None

    def run(self) -> Any:
        return self.operator.overload(*self.args, **self.kwargs)

    def given(self) -> dict[str, Any]:
        return dict(zip(self.operator.argument_names, self.args, strict=False), **self.kwargs)

    def argument(self, name: str) -> Any:
        """None if the operator has no such argument."""
        return self.given().get(name, self.operator.defaults.get(name))

    def inputs(self) -> list[Input]:
        if self._inputs is not None:
            return self._inputs
        found = self._inputs = []
        written = self.operator.written
        for name, value in self.given().items():
            if isinstance(value, torch.Tensor):
                found.append(Input(name, value, name in written))
            elif isinstance(value, list | tuple):
                found += [
                    Input(f"{name}[{position}]", item, name in written)
                    for position, item in enumerate(value)
                    if isinstance(item, torch.Tensor)
                ]
        return found

    def mapped(self, convert: Callable[[Any], Any]) -> "Call":
        """The call with each argument, or each item of a list, converted."""

        def visit(value: Any) -> Any:
            return list(map(convert, value)) if isinstance(value, list | tuple) else convert(value)

        kwargs = {name: visit(value) for name, value in self.kwargs.items()}
        return Call(self.operator, list(map(visit, self.args)), kwargs)

    def why_not_replayed(self) -> str | None:
        if self.operator.why_not_replayed:
            return self.operator.why_not_replayed
        if self.operator.may_be_random:
            switches = map(self.argument, ("dropout_p", "train", "training"))
            return None if any(switch == 0 for switch in switches) else RANDOM
        if self.operator.is_custom:
            for value in self.given().values():
                if isinstance(value, torch.Generator):
                    return RANDOM
                if isinstance(value, torch.ScriptObject):
                    return "takes an object that cannot be copied"
        return None

    def results(self, returned: Any) -> dict[str, Any]:
        """What the call returned, and then the other arguments that it has written."""
        results = _flattened("output", returned)
        if self.operator.written:
            seen = set(map(id, results.values()))
            for name, tensor, is_written in self.inputs():
                if is_written and id(tensor) not in seen:
                    results[f"argument {name}"] = tensor
        return results


def _flattened(name: str, returned: Any) -> dict[str, Any]:
    if not isinstance(returned, list | tuple):
        return {name: returned}
    flat: dict[str, Any] = {}
    for position, item in enumerate(returned):
        flat |= _flattened(f"{name}[{position}]", item)
    return flat
