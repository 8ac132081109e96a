"""The check: sees every operator of a program, and replays the device's on CPU."""

import contextlib
import dataclasses
import functools
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch._C import DispatchKey
from torch._C._dynamo import eval_frame
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from torch_ext.testing.copies import DeviceLike, is_plain, parse_device
from torch_ext.testing.difference import Tolerance
from torch_ext.testing.fallbacks import FallbackCounter
from torch_ext.testing.judge import Finding
from torch_ext.testing.locations import Locator
from torch_ext.testing.nonfinite import newly_nonfinite
from torch_ext.testing.operators import RANDOM, Call, Input, Operator, operator_of
from torch_ext.testing.record import Mismatch, NonFinite, Point, Site
from torch_ext.testing.registration import registering_lines
from torch_ext.testing.replay import NOT_PLAIN, Outcome, ViewReplay, replay
from torch_ext.testing.report import Report
from torch_ext.testing.reproduction import InputStore, Reproduction
from torch_ext.testing.snapshot import Snapshot

# A dispatch mode runs with these off, so kernels that call other operators would misread their
# own conjugated, negated or zero tensors.
_KEYS_THAT_KERNELS_NEED = (DispatchKey.Conjugate, DispatchKey.Negative, DispatchKey.ZeroTensor)
_NO_HANDLER = torch.Tensor.__torch_dispatch__
_FIRST_PROGRESS_SECONDS = 2.0
_MOST_PROGRESS_SECONDS = 30.0


class _Unobserved:
    """Hides the check's own operators from all modes, an outer check among them."""

    def __enter__(self) -> None:
        self._guards = torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction()
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *exception: Any) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(*exception)


@contextlib.contextmanager
def _programs_autocast(operator: Operator, device_type: str) -> Iterator[torch.dtype | None]:
    """A dispatch mode also runs without autocast, which the operators inside some others expect."""
    with torch.overrides.enable_reentrant_dispatch():
        types = [x for x in {"cpu", device_type} if torch.is_autocast_enabled(x)]
    # An operator with a policy of its own turns autocast off inside.
    types = [x for x in types if not operator.has_kernel(f"Autocast{_key_of(x)}")]
    for name in types:
        torch.set_autocast_enabled(name, True)
    try:
        yield torch.get_autocast_dtype(device_type) if device_type in types else None
    finally:
        for name in types:
            torch.set_autocast_enabled(name, False)


@functools.cache
def _key_of(device_type: str) -> str:
    key: str = torch._C._dispatch_key_for_device(device_type)
    return key


class _Checker(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The wrapper that this asks for would import torch.compile, which takes seconds."""
        return False

    def __init__(self, device: torch.device, tolerance: Tolerance, progress: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.report = Report(str(device))
        self._device, self._tolerance = device, tolerance
        self._device_type = device.type
        self._steps = 0
        self._locator = Locator()
        self._fallbacks = FallbackCounter(device.type, self.report.fallbacks)
        self._store = InputStore()
        self._registering_lines = functools.cache(registering_lines)
        self._tolerated_at: set[tuple[str, str]] = set()
        self._started = time.monotonic()
        self._progress_due = _FIRST_PROGRESS_SECONDS if progress else None

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[Any],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, OpOverload):
            self._count_unchecked(func.name(), "runs whole functions")
            return func(*args, **kwargs)
        if types and any(kind.__torch_dispatch__ is not _NO_HANDLER for kind in types):
            return NotImplemented  # The subclass goes first, and calls operators on plain tensors.
        for key in _KEYS_THAT_KERNELS_NEED:
            torch._C._dispatch_tls_set_dispatch_key_excluded(key, False)

        operator = operator_of(func)
        call = Call(operator, operator.with_tensors_restored(args), kwargs)
        self._locator.note_call(writes=bool(call.operator.written))
        inputs = call.inputs()
        if self._is_made_of_others(call.operator, inputs):
            with _programs_autocast(call.operator, self._device_type), self:
                return func._op_dk(DispatchKey.CompositeImplicitAutograd, *call.args, **kwargs)
        if not self._is_on_device(call, inputs):
            return self._run(call)[0]

        self._steps += 1
        if self._progress_due:
            self._show_progress(self._progress_due)
        reason = call.why_not_replayed()
        if reason or not all(is_plain(x.tensor) for x in inputs):
            return self._run_unchecked(call, reason or NOT_PLAIN)
        if call.operator.is_view and len(inputs) == 1:
            return self._run_view(call, inputs)
        return self._run_checked(call, inputs)

    def _is_made_of_others(self, operator: Operator, inputs: list[Input]) -> bool:
        """In inference mode, such an operator arrives whole, and would hide where a fault is."""
        return (
            operator.is_composite
            and not any(map(operator.has_kernel, ("CPU", _key_of(self._device_type))))
            and not operator.has_kernel("CompositeExplicitAutograd")
            and all(is_plain(x.tensor) for x in inputs)
        )

    def _is_on_device(self, call: Call, inputs: list[Input]) -> bool:
        devices = [x.tensor.device for x in inputs]
        if "device" in call.operator.defaults and (named := call.argument("device")):
            devices.append(torch.device(named))
        indices = [device.index for device in devices if device.type == self._device_type]
        if self._device.index is None or self._device_type == "cpu":
            return bool(indices)
        if None in indices:
            indices.append(torch.get_device_module(self._device).current_device())
        return self._device.index in indices

    def _run(self, call: Call) -> tuple[Any, torch.dtype | None]:
        """What the program's call returns, and the dtype of any autocast that was on inside it."""
        if not call.operator.may_autocast_inside:
            return call.run(), None
        with _programs_autocast(call.operator, self._device_type) as autocast:
            return call.run(), autocast

    def _run_unchecked(self, call: Call, reason: str) -> Any:
        returned, _ = self._run(call)
        self._fallbacks.note_call(call.operator)
        self._count_unchecked(call.operator.name, reason)
        if reason == RANDOM and not self.report.first_nonfinite:
            with _Unobserved():
                if kind := newly_nonfinite(call.results(returned).values(), lambda: call):
                    self._record_nonfinite(kind, Snapshot(call, call.inputs()), call)
        return returned

    def _run_view(self, call: Call, inputs: list[Input]) -> Any:
        with _Unobserved():
            view = ViewReplay(call)
        returned = call.run()
        with _Unobserved():
            outcome = view.compare(returned)
            self._record(call, outcome, Snapshot(call, inputs) if outcome.mismatch else None)
        return returned

    def _run_checked(self, call: Call, inputs: list[Input]) -> Any:
        with _Unobserved():
            snapshot = Snapshot(call, inputs)
        returned, autocast = self._run(call)
        with _Unobserved():
            self._fallbacks.note_call(call.operator)
            actual = call.results(returned)
            if call.kwargs.get("non_blocking") and self._device_type != "cpu":
                torch.get_device_module(self._device).synchronize()
            outcome = replay(snapshot, actual, self._tolerance, self._device_type)
            if autocast and (outcome.mismatch or outcome.why_not_checked):
                # Whether the device's kernel heeded autocast cannot be seen, so either is right.
                outcome = replay(snapshot, actual, self._tolerance, self._device_type, autocast)
            self._record(call, outcome, snapshot, autocast)
            if not self.report.first_nonfinite and (
                kind := newly_nonfinite(actual.values(), snapshot.original)
            ):
                self._record_nonfinite(kind, snapshot, call)
        return returned

    def _count_unchecked(self, op: str, reason: str) -> None:
        self.report.not_checked[op] += 1
        self.report.why_not_checked.setdefault(op, reason)

    def _record(
        self,
        call: Call,
        outcome: Outcome,
        snapshot: Snapshot | None,
        autocast: torch.dtype | None = None,
    ) -> None:
        report, op = self.report, call.operator.name
        if outcome.why_not_checked and not outcome.mismatch:
            self._count_unchecked(op, outcome.why_not_checked)
            return
        report.checked += 1
        finding = outcome.mismatch or outcome.tolerated
        error = max(outcome.relative_error, finding.relative_error if finding else 0)
        report.trace.add(Point(self._steps, op, error, outcome.mismatch is not None))
        if finding is None or snapshot is None:
            return

        mismatch = _mismatch(self._site(call, snapshot), finding)
        if outcome.mismatch:
            twins, setup = snapshot.faithful_twins(), self._registering_lines(op)
            mismatch._script_writer = Reproduction(
                call, twins, self._store, self._device, self._tolerance, autocast, setup
            )
            report.mismatches.append(mismatch)
            return
        report.tolerated_counts[str(finding.verdict)] += 1
        if (op, mismatch.location) not in self._tolerated_at:
            self._tolerated_at.add((op, mismatch.location))
            report.tolerated.append(mismatch)

    def _site(self, call: Call, snapshot: Snapshot) -> Site:
        site = self._locator.site(call.operator.name, self._steps)
        return dataclasses.replace(site, inputs=snapshot.describe())

    def _record_nonfinite(self, kind: str, snapshot: Snapshot, call: Call) -> None:
        self.report.first_nonfinite = NonFinite(**vars(self._site(call, snapshot)), kind=kind)

    def _show_progress(self, due: float) -> None:
        seconds = time.monotonic() - self._started
        if seconds >= due:
            with contextlib.suppress(ValueError, OSError):  # The program may have closed it.
                print(f"[{seconds:.0f} s] {self.report.summary()}", file=sys.stderr, flush=True)
            self._progress_due = seconds + min(seconds, _MOST_PROGRESS_SECONDS)


# torch.compile must leave the check's own code alone.
eval_frame.set_code_exec_strategy(
    _Checker.__torch_dispatch__.__code__,
    eval_frame._FrameExecStrategy(eval_frame._FrameAction.SKIP, eval_frame._FrameAction.SKIP),
)


def _mismatch(site: Site, finding: Finding) -> Mismatch:
    return Mismatch(
        **vars(site),
        **vars(finding.difference),
        verdict=finding.verdict,
        float64_value=finding.float64_value,
    )


@contextlib.contextmanager
def check(
    device: DeviceLike = "ext",
    *,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool = False,
) -> Iterator[Report]:
    """Replays on CPU every operator that this thread runs on the device inside the block.

    A difference beyond the dtype's tolerance is a mismatch unless a float64 run shows that rounding
    explains it. A tolerance that is given is final. `progress` prints counts during a long run.
    """
    checker = _Checker(parse_device(device), Tolerance(rtol, atol), progress)
    # On this thread, a backward pass has the user's stack, and one numbering of autograd's nodes.
    with torch.autograd.set_multithreading_enabled(False), checker:
        yield checker.report
