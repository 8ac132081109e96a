"""Whether an operator has made a NaN or an infinity, as opposed to passing one on."""

import cmath
from collections.abc import Callable, Iterable
from typing import Any

import torch

from torch_ext.testing.copies import is_plain
from torch_ext.testing.difference import computable, is_inexact, values_on_cpu
from torch_ext.testing.operators import Call

# They never read `self`, which may be uninitialised.
_OVERWRITING = ("copy", "fill", "_foreach_copy")


def _kinds(values: Iterable[Any]) -> set[str]:
    kinds = set()
    for value in values:
        if isinstance(value, list | tuple):
            kinds |= _kinds(value)
        elif isinstance(value, float | complex):
            kinds |= (
                {"NaN"} if cmath.isnan(value) else {"infinity"} if cmath.isinf(value) else set()
            )
        elif isinstance(value, torch.Tensor) and is_inexact(value.dtype) and is_plain(value):
            numbers = computable(values_on_cpu(value))
            # A sum is the quickest pass that a single such value spoils.
            if not cmath.isfinite(numbers.sum().item()):
                kinds |= {"NaN"} if numbers.isnan().any() else set()
                kinds |= {"infinity"} if numbers.isinf().any() else set()
    return kinds


def newly_nonfinite(results: Iterable[Any], original: Callable[[], Call]) -> str | None:
    made = _kinds(results)
    if made:
        call = original()
        unread = {name for name in call.kwargs if name in call.operator.written}
        if call.operator.family in _OVERWRITING:
            unread.add("self")
        made -= _kinds(value for name, value in call.given().items() if name not in unread)
    return min(made, default=None)
