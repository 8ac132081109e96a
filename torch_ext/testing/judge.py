"""Tells a wrong result from one that has only been rounded differently."""

import dataclasses
import functools
import math
from typing import Any

import torch

from torch_ext.testing.difference import (
    Difference,
    Tolerance,
    computable,
    describe_worst,
    differing,
    distance,
    is_inexact,
    widened,
)
from torch_ext.testing.operators import Call
from torch_ext.testing.record import Verdict
from torch_ext.testing.snapshot import Snapshot

# One side is less exact than the other if its error is this many times as large.
_MARGIN = 4
# How many roundings, in the precision that sums are kept in, a kernel may be off by.
_ROUNDINGS = 32
# The relative change to the inputs that shows how sensitive a result is.
_NUDGE = 2.0**-40
_MOST_NUDGES = 16
_TF32_EPS = 2.0**-10
_MATRIX_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "addbmm", "_addmm_activation")


@dataclasses.dataclass
class Finding:
    """`relative_error` is the largest difference over the largest magnitude."""

    relative_error: float
    difference: Difference | None = None
    verdict: Verdict | None = None
    float64_value: Any = None


def _finite(values: torch.Tensor) -> torch.Tensor:
    return values.nan_to_num(nan=0, posinf=0, neginf=0)


def _largest(values: torch.Tensor) -> float:
    return float(_finite(computable(values).abs()).max()) if values.numel() else 0.0


def may_use_tf32(family: str, device_type: str) -> bool:
    """CUDA's float32 convolutions keep only 11 bits by default, and matrix products on request."""
    if device_type != "cuda" and (device_type != "ext" or torch.ext.target() != "cuda"):  # type: ignore[attr-defined]
        return False
    if "convolution" in family:
        return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")  # type: ignore[attr-defined]
    return family in _MATRIX_PRODUCTS and torch.backends.cuda.matmul.fp32_precision == "tf32"


class Judge:
    """Judges the results of one call. `exact` stands for its float64 run throughout."""

    def __init__(self, snapshot: Snapshot, tolerance: Tolerance, device_type: str) -> None:
        self._snapshot, self._tolerance, self._device_type = snapshot, tolerance, device_type

    def examine(self, name: str, actual: torch.Tensor, expected: torch.Tensor) -> Finding:
        """For results of one dtype and shape, whose bytes differ."""
        if not is_inexact(expected.dtype):
            wrong = differing(actual, expected, 0, 0)
            if not wrong.any():
                return Finding(0.0)
            difference = describe_worst(name, actual, expected, wrong)
            return Finding(1.0, difference, Verdict.DEVICE_WRONG)

        gaps = (computable(actual) - computable(expected)).abs()
        sizes = computable(expected).abs()
        gap, scale = float(gaps.max()), float(sizes.max())
        if not math.isfinite(gap + scale):
            gaps, sizes = distance(actual, expected), _finite(sizes)
            gap, scale = float(gaps.max()), float(sizes.max())
        relative_error = gap / scale if scale else math.inf if gap else 0.0
        rtol, atol = self._bounds(expected.dtype, scale)
        if gap <= atol or float(gaps.sub_(sizes, alpha=rtol).max()) <= atol:
            return Finding(relative_error)

        suspects = gaps > atol
        exact = self._exact_result(name, expected)
        verdict, wrong = self._weigh(name, actual, expected, exact, suspects, scale)
        shown = (
            wrong if verdict is Verdict.DEVICE_WRONG and self._tolerance.is_default else suspects
        )
        difference = describe_worst(name, actual, expected, shown)
        float64_value = None if exact is None else exact[difference.index].item()
        return Finding(relative_error, difference, verdict, float64_value)

    def _bounds(self, dtype: torch.dtype, scale: float) -> tuple[float, float]:
        rtol, atol = self._tolerance.bounds(dtype)
        return rtol, atol if self._tolerance.atol is not None else _scaled(atol, dtype, scale)

    @functools.cached_property
    def _original(self) -> Call:
        return self._snapshot.original()

    @functools.cached_property
    def _inexact_inputs(self) -> list[torch.Tensor]:
        """Those that are read, which out= arguments are not."""
        call = self._original
        return [
            x.tensor
            for x in call.inputs()
            if is_inexact(x.tensor.dtype) and not (x.is_written and x.name in call.kwargs)
        ]

    def _run_in_float64(self, generator: torch.Generator | None = None) -> dict[str, Any]:
        """With a generator, every input is nudged at random. Empty if CPU refuses float64."""
        twins: dict[int, torch.Tensor] = {}

        def widen(value: Any) -> Any:
            if isinstance(value, torch.dtype) and is_inexact(value):
                return torch.complex128 if value.is_complex else torch.float64
            if not (isinstance(value, torch.Tensor) and is_inexact(value.dtype)):
                return value
            if id(value) not in twins:
                twin = twins[id(value)] = widened(value).clone()
                if generator:
                    noise = torch.empty_like(twin, dtype=torch.float32).normal_(generator=generator)
                    twin.addcmul_(twin.nan_to_num(0, 0, 0), noise, value=_NUDGE)
            return twins[id(value)]

        call = self._original.mapped(widen)
        if "dtype" in call.operator.defaults and not call.inputs() and not call.argument("dtype"):
            call.kwargs = {**call.kwargs, "dtype": torch.float64}
        try:
            return call.results(call.run())
        except Exception:
            return {}

    @functools.cached_property
    def _exact_results(self) -> dict[str, Any]:
        return self._run_in_float64()

    def _exact_result(self, name: str, expected: torch.Tensor) -> torch.Tensor | None:
        return _usable(self._exact_results.get(name), like=expected)

    def _weigh(
        self,
        name: str,
        actual: torch.Tensor,
        expected: torch.Tensor,
        exact: torch.Tensor | None,
        suspects: torch.Tensor,
        scale: float,
    ) -> tuple[Verdict, torch.Tensor]:
        """The verdict, and the elements that no rounding explains."""
        operator, dtype = self._original.operator, expected.dtype
        truth = widened(expected) if exact is None else exact
        is_unary = operator.is_pointwise and len(self._inexact_inputs) == 1
        if is_unary:
            scale = max(scale, _largest(self._inexact_inputs[0]))
        rtol, atol = Tolerance().bounds(dtype)
        sum_error = _ROUNDINGS * min(torch.finfo(dtype).eps, torch.finfo(torch.float32).eps)

        allowed = _scaled(atol, dtype, scale)
        if not operator.is_pointwise:
            rtol += sum_error
            # Where terms cancel, CPU's error shows how large the terms were. In one element it can
            # vanish by luck, so the largest stands for all.
            errors = _finite((widened(expected) - truth).abs())
            allowed += _MARGIN * _largest(errors[errors > _MARGIN**2 * rtol * truth.abs()])
            if exact is None or not self._inexact_inputs:
                allowed += sum_error * scale

        truth = truth[suspects]
        device_error, cpu_error = (
            # The second distance forgives a result that overflows as it must.
            torch.minimum(distance(side, truth), distance(side, truth.to(dtype)))
            for side in (widened(actual)[suspects], widened(expected)[suspects])
        )
        excess = device_error - rtol * _finite(truth.abs()) - _MARGIN * _finite(cpu_error) - allowed
        unexplained = excess > 0
        if exact is not None and not is_unary and unexplained.any():
            unexplained = self._beyond_sensitivity(name, exact, suspects, excess, dtype, sum_error)

        wrong = suspects.masked_scatter(suspects, unexplained)
        if unexplained.any():
            return Verdict.DEVICE_WRONG, wrong
        is_cpu_worse = _MARGIN * device_error.max() < cpu_error.max()
        was_close = (cpu_error <= rtol * _finite(truth.abs())).all()
        return Verdict.CPU_LESS_EXACT if is_cpu_worse and not was_close else Verdict.ROUNDING, wrong

    def _beyond_sensitivity(
        self,
        name: str,
        exact: torch.Tensor,
        suspects: torch.Tensor,
        excess: torch.Tensor,
        dtype: torch.dtype,
        sum_error: float,
    ) -> torch.Tensor:
        """Which errors exceed what a few roundings of the inputs do to the exact result."""
        inputs = self._inexact_inputs
        rounding = max(
            sum_error, *(torch.finfo(x).eps for x in [dtype, *(x.dtype for x in inputs)])
        )
        if may_use_tf32(self._original.operator.family, self._device_type):
            rounding = max(rounding, _TF32_EPS)
        # A response this large is a step in the function, and says nothing of rounding.
        step = _NUDGE * 2**20 * max(map(_largest, [exact, *inputs]))
        generator = torch.Generator().manual_seed(0)
        explained = torch.zeros_like(excess)
        for attempt in range(1, _MOST_NUDGES + 1):
            nudged = _usable(self._run_in_float64(generator).get(name), like=exact)
            if nudged is None:
                break
            response = _finite((nudged[suspects] - exact[suspects]).abs())
            response = response.masked_fill(response > step, 0) * (rounding / _NUDGE)
            explained = torch.maximum(explained, response)
            shortfall = float((excess / explained).masked_fill(excess <= 0, 0).max())
            # Each nudge falls this short by luck with a chance of about 1 / shortfall.
            if shortfall <= 1 or attempt * math.log10(shortfall) > 9:
                break
        return excess > explained


def _scaled(atol: float, dtype: torch.dtype, scale: float) -> float:
    """The usual atol would pass any result that is small throughout, as gradients often are."""
    underflow = min(torch.finfo(dtype).tiny, 2.0**-23)
    return max(atol * min(scale, 1), underflow) if atol else 0.0


def _usable(result: Any, like: torch.Tensor) -> torch.Tensor | None:
    if isinstance(result, float | complex):
        result = torch.tensor(result, dtype=widened(like).dtype)
    if not isinstance(result, torch.Tensor) or result.shape != like.shape:
        return None
    return widened(result.resolve_conj()) if result.is_complex() == like.is_complex() else None
