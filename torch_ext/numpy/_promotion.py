"""Which dtype a name means, and which dtype values of several dtypes meet in."""

import enum
import functools
from typing import Any, Literal, TypeAlias

import numpy
import torch

DTypeLike: TypeAlias = torch.dtype | numpy.dtype[Any] | type | str
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]

WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)

_NAMES = (
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_FROM_NUMPY: dict[numpy.dtype[Any], torch.dtype] = {
    numpy.dtype(name): getattr(torch, name) for name in _NAMES
}
# NumPy has no bfloat16; float32 holds all its values.
TO_NUMPY: dict[torch.dtype, numpy.dtype[Any]] = {
    ours: theirs for theirs, ours in _FROM_NUMPY.items()
} | {torch.bfloat16: numpy.dtype("float32")}


class Kind(enum.IntEnum):
    BOOL = enum.auto()
    INTEGER = enum.auto()
    FLOAT = enum.auto()
    COMPLEX = enum.auto()


@functools.cache
def kind_of(dtype: torch.dtype) -> Kind:
    if dtype.is_floating_point:
        return Kind.FLOAT
    if dtype.is_complex:
        return Kind.COMPLEX
    return Kind.BOOL if dtype == torch.bool else Kind.INTEGER


@functools.cache
def is_inexact(dtype: torch.dtype) -> bool:
    return kind_of(dtype) >= Kind.FLOAT


def holds(dtype: torch.dtype, number: int) -> bool:
    limits = torch.iinfo(dtype)
    return limits.min <= number <= limits.max


def from_numpy(dtype: numpy.dtype[Any]) -> torch.dtype:
    try:
        return _FROM_NUMPY[dtype if dtype.isnative else dtype.newbyteorder()]
    except KeyError:
        raise TypeError(f"the device has no dtype like NumPy's {dtype}") from None


def as_dtype(name: DTypeLike) -> torch.dtype:
    if isinstance(name, torch.dtype):
        return name
    spelling = name if isinstance(name, str) else None
    if name is float or name is None or spelling == "float":
        return torch.get_default_dtype()
    if name is complex or spelling == "complex":
        return complex_of(torch.get_default_dtype())
    return torch.bfloat16 if spelling == "bfloat16" else from_numpy(numpy.dtype(name))


def chosen(name: DTypeLike | None, default: torch.dtype) -> torch.dtype:
    """The meaning of a `dtype=` argument."""
    return default if name is None else as_dtype(name)


def complex_of(dtype: torch.dtype) -> torch.dtype:
    return torch.complex128 if dtype == torch.float64 else torch.complex64


def inexact(dtype: torch.dtype) -> torch.dtype:
    """The dtype of a quotient or a sine."""
    return dtype if is_inexact(dtype) else torch.get_default_dtype()


def widened(dtype: torch.dtype) -> torch.dtype:
    """Half types take several steps in float32, and round once."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def precise(dtype: torch.dtype) -> torch.dtype:
    """A floating dtype for the steps to a result, in which close integers stay apart."""
    return widened(dtype) if is_inexact(dtype) else torch.float64


def accumulator(dtype: torch.dtype) -> torch.dtype:
    """The dtype of a sum or a product."""
    if is_inexact(dtype):
        return dtype
    return torch.uint64 if dtype in WIDE_UNSIGNED else torch.int64


def _promote_pair(first: torch.dtype, second: torch.dtype) -> torch.dtype:
    if first == second:
        return first
    if first in WIDE_UNSIGNED or second in WIDE_UNSIGNED:
        return from_numpy(numpy.promote_types(TO_NUMPY[first], TO_NUMPY[second]))
    return torch.promote_types(first, second)


@functools.lru_cache(maxsize=1024)
def promote(*dtypes: torch.dtype) -> torch.dtype:
    """Beside a floating dtype, integers have no say."""
    return functools.reduce(_promote_pair, list(filter(is_inexact, dtypes)) or dtypes)


class Tier(enum.IntEnum):
    """As in PyTorch, a lower tier decides the dtype only if it is of a higher kind."""

    NUMBER = enum.auto()
    ZERO_DIM = enum.auto()
    ARRAY = enum.auto()


@functools.lru_cache(maxsize=1024)
def promote_by_tier(*entries: tuple[Tier, torch.dtype]) -> torch.dtype:
    tiers: dict[Tier, list[torch.dtype]] = {}
    for tier, dtype in entries:
        tiers.setdefault(tier, []).append(dtype)
    top, *lower_tiers = sorted(tiers, reverse=True)
    result = promote(*tiers[top])
    for tier in lower_tiers:
        lower = promote(*tiers[tier])
        if result.is_floating_point and lower.is_complex:
            result = complex_of(result)
        elif kind_of(lower) > kind_of(result):
            result = lower
        elif tier == Tier.ZERO_DIM and (result in WIDE_UNSIGNED or lower in WIDE_UNSIGNED):
            result = promote(result, lower)  # NumPy's rule, which has no tiers for arrays.
    return result


def comparable(first: torch.dtype, second: torch.dtype) -> torch.dtype:
    """The dtype to compare in. No result shows it, so an integer need not round to float32."""
    dtype = promote(first, second)
    if is_inexact(dtype) and Kind.INTEGER in (kind_of(first), kind_of(second)):
        return promote(dtype, torch.float64)
    return dtype


def check_cast(what: str, source: torch.dtype, target: torch.dtype, casting: Casting) -> None:
    if not numpy.can_cast(TO_NUMPY[source], TO_NUMPY[target], casting):
        raise TypeError(f"cannot cast {what} from {source} to {target} with casting={casting!r}")
