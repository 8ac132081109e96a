"""Runs one call again on CPU, and compares it with what the device made of it."""

import contextlib
import dataclasses
from typing import Any

import torch

from torch_ext.testing.ambiguity import accept_free_choices
from torch_ext.testing.copies import is_plain, storage_id
from torch_ext.testing.difference import (
    Difference,
    Tolerance,
    form_difference,
    same_bytes,
    unequal,
    values_on_cpu,
)
from torch_ext.testing.judge import Finding, Judge
from torch_ext.testing.operators import RANDOM, Call
from torch_ext.testing.readback import read_back
from torch_ext.testing.record import Verdict
from torch_ext.testing.snapshot import CPU, Snapshot

NOT_PLAIN = "has a sparse, nested or otherwise special tensor"


@dataclasses.dataclass
class Outcome:
    why_not_checked: str | None = None
    relative_error: float = 0.0
    mismatch: Finding | None = None
    tolerated: Finding | None = None


def _wrong(difference: Difference) -> Finding:
    return Finding(1.0, difference, Verdict.DEVICE_WRONG)


def _refusal(error: Exception) -> str:
    if isinstance(error, NotImplementedError) or "not implemented for" in str(error):
        return "CPU lacks it"
    return f"CPU refuses it: {str(error).strip().partition(chr(10))[0]}"


def _is_special(result: Any) -> bool:
    return isinstance(result, torch.Tensor) and not is_plain(result)


def _run_on_cpu(call: Call, autocast: torch.dtype | None) -> tuple[dict[str, Any], bool]:
    """The results, and whether they took random numbers, which the program then gets back."""
    if not call.operator.may_autocast_inside:
        return call.results(call.run()), False
    state = torch.get_rng_state()
    try:
        with torch.autocast("cpu", autocast) if autocast else contextlib.nullcontext():
            return call.results(call.run()), not torch.equal(state, torch.get_rng_state())
    finally:
        torch.set_rng_state(state)


def replay(
    snapshot: Snapshot,
    actual: dict[str, Any],
    tolerance: Tolerance,
    device_type: str,
    autocast: torch.dtype | None = None,
) -> Outcome:
    """`actual` holds the device's results. They are replaced by their values on CPU."""
    call = snapshot.replayable()
    try:
        expected, is_random = _run_on_cpu(call, autocast)
    except Exception as error:
        return Outcome(_refusal(error))
    if is_random:
        return Outcome(RANDOM)
    if any(map(_is_special, (*actual.values(), *expected.values()))):
        return Outcome(NOT_PLAIN)
    if len(actual) != len(expected):
        difference = unequal("output", "number of tensors", len(actual), len(expected))
        return Outcome(mismatch=_wrong(difference))

    theirs = [values_on_cpu(x) if isinstance(x, torch.Tensor) else x for x in expected.values()]
    for (name, result), reference in zip(actual.items(), theirs, strict=True):
        if isinstance(result, torch.Tensor) and isinstance(reference, torch.Tensor):
            actual[name] = read_back(result, reference)
    ours = list(actual.values())
    outcome = Outcome(accept_free_choices(call.operator.family, snapshot.original, ours, theirs))
    judge = Judge(snapshot, tolerance, device_type)
    for name, result, reference in zip(actual, ours, theirs, strict=True):
        finding = None if result is reference else _examine(judge, name, result, reference)
        if finding is None:
            continue
        outcome.relative_error = max(outcome.relative_error, finding.relative_error)
        if finding.verdict is Verdict.DEVICE_WRONG or (
            finding.verdict and not tolerance.is_default
        ):
            outcome.mismatch = finding
            return outcome
        if finding.verdict:
            outcome.tolerated = outcome.tolerated or finding
    if write := snapshot.stray_write(call):
        outcome.mismatch = _wrong(write)
    return outcome


def _examine(judge: Judge, name: str, actual: Any, expected: Any) -> Finding | None:
    if isinstance(actual, float | complex) and type(actual) is type(expected):
        # A kernel's number has seldom more digits than float32.
        dtype = torch.float32 if isinstance(actual, float) else torch.complex64
        actual, expected = (torch.tensor(x, dtype=dtype, device=CPU) for x in (actual, expected))
    if not (isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor)):
        if type(actual) is not type(expected):
            return _wrong(unequal(name, "type", type(actual).__name__, type(expected).__name__))
        if isinstance(expected, int | str) and actual != expected:
            return _wrong(unequal(name, "value", actual, expected))
        return None
    if difference := form_difference(name, actual, expected):
        return _wrong(difference)
    return None if same_bytes(actual, expected) else judge.examine(name, actual, expected)


class ViewReplay:
    """A view has no values of its own, so it is replayed on memory that is never touched."""

    def __init__(self, call: Call) -> None:
        self._base = base = call.args[0]
        memory = torch.UntypedStorage(base.untyped_storage().nbytes(), device=CPU)
        self._twin = torch.empty(0, dtype=base.dtype, device=CPU)
        self._twin.set_(memory, base.storage_offset(), base.shape, base.stride())
        self._call = Call(call.operator, (self._twin, *call.args[1:]), call.kwargs)

    def compare(self, returned: Any) -> Outcome:
        try:
            references = self._call.run()
        except Exception as error:
            return Outcome(_refusal(error))
        actual, expected = _described(returned, self._base), _described(references, self._twin)
        if actual == expected:
            return Outcome()
        return Outcome(mismatch=_wrong(unequal("output", "view", actual, expected)))


def _described(view: torch.Tensor | list[torch.Tensor], base: torch.Tensor) -> Any:
    if not isinstance(view, torch.Tensor):
        return [_described(item, base) for item in view]
    return {
        "dtype": view.dtype,
        "shape": view.shape,
        "stride": view.stride(),
        "offset": view.storage_offset(),
        "shares memory": storage_id(view) == storage_id(base),
    }
