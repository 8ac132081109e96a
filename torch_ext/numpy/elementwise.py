"""Arithmetic, elementary functions, rounding and bits. Formulas say where NumPy is not PyTorch."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy
import torch
from torch import Tensor

from torch_ext.numpy._complex_order import ordered
from torch_ext.numpy._operands import ArrayLike, Operand, operand, to_tensor
from torch_ext.numpy._outputs import Out, deliver
from torch_ext.numpy._promotion import (
    Casting,
    DTypeLike,
    Kind,
    inexact,
    is_inexact,
    kind_of,
    promote,
    widened,
)
from torch_ext.numpy._ufunc import (
    ANY,
    ARITHMETIC,
    BOOL_AS_INT8,
    INEXACT,
    NUMBERS,
    Binary,
    Ufunc,
    Unary,
    keeping,
    real_only,
)

__all__ = [
    "abs", "absolute", "acos", "acosh", "add", "angle", "arccos", "arccosh", "arcsin", "arcsinh",
    "arctan", "arctan2", "arctanh", "around", "asin", "asinh", "atan", "atan2", "atanh",
    "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_not", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "cbrt", "ceil", "clip", "conj", "conjugate", "copysign",
    "cos", "cosh", "deg2rad", "degrees", "divide", "exp", "exp2", "expm1", "fabs", "fix",
    "float_power", "floor", "floor_divide", "fmax", "fmin", "fmod", "gcd", "heaviside", "hypot",
    "i0", "imag", "invert", "lcm", "left_shift", "log", "log1p", "log2", "log10", "logaddexp",
    "logaddexp2", "maximum", "minimum", "mod", "multiply", "nan_to_num", "negative", "positive",
    "pow", "power", "rad2deg", "radians", "real", "real_if_close", "reciprocal", "remainder",
    "right_shift", "rint", "round", "sign", "sin", "sinc", "sinh", "sqrt", "square", "subtract",
    "tan", "tanh", "true_divide", "trunc",
]  # fmt: skip

_Formula: TypeAlias = Callable[[Tensor, Tensor], Tensor]

_FLOATS = real_only(INEXACT)
_BITS = keeping(Kind.BOOL, Kind.INTEGER)
_SHIFTS = keeping(Kind.INTEGER) | BOOL_AS_INT8


def _division(formula: _Formula) -> _Formula:
    """An integer over zero is 0, where PyTorch raises."""

    def divide(x: Tensor, y: Tensor) -> Tensor:
        if x.is_floating_point():
            return formula(x.to(widened(x.dtype)), y).to(x.dtype)
        by_zero = y == 0
        return torch.where(by_zero, y, formula(x, y.masked_fill(by_zero, 1)))

    return divide


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode="floor")


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    rest = torch.remainder(x, y)
    if not rest.is_floating_point():
        return rest
    # Zero takes the divisor's sign too. copysign would lose the gradient there.
    negative = y < 0
    magnitude = torch.where(negative, -rest, rest) + 0.0
    return torch.where(negative, -magnitude, magnitude)


def _power(x: Tensor, y: Tensor | float) -> Tensor:
    if not is_inexact(x.dtype) and x.dtype.is_signed:
        if x.numel() == 0:
            return x * y
        is_negative = y < 0
        if is_negative.any() if isinstance(is_negative, Tensor) else is_negative:
            raise ValueError("Integers to negative integer powers are not allowed.")
    if x.is_complex() and isinstance(y, Tensor):
        vanishes = (x == 0) & (y.real > 0)
        return torch.pow(x.masked_fill(vanishes | (y == 0), 1), y).masked_fill(vanishes, 0)
    return torch.pow(x, y)


class _Power(Binary):
    """Hands on an exponent from the host as a number, where that saves a read or a slow `pow`."""

    def _inputs(
        self,
        operands: Sequence[Operand],
        device: torch.device,
        dtype: torch.dtype | None,
        casting: Casting,
    ) -> list[Any]:
        base, exponent = super()._inputs(operands, device, dtype, casting)
        given = operands[1].value
        if isinstance(given, Tensor):
            if given.ndim or not given.is_cpu or given.requires_grad:
                return [base, exponent]
            given = given.item()
        if is_inexact(base.dtype):
            return [base, given.real if given in (-1, 0.5, 2, 3) else exponent]
        return [base, int(given.real) if given.real < 2**7 else exponent]


def _absolute(x: Tensor) -> Tensor:
    return x.clone() if x.dtype == torch.bool else x.abs()


class _Absolute(Unary):
    """A real `dtype=` names the result, also of complex numbers."""

    def _inputs(
        self,
        operands: Sequence[Operand],
        device: torch.device,
        dtype: torch.dtype | None,
        casting: Casting,
    ) -> list[Any]:
        if dtype in (torch.float32, torch.float64) and operands[0].dtype.is_complex:
            dtype = dtype.to_complex()
        return super()._inputs(operands, device, dtype, casting)


def _sign(x: Tensor) -> Tensor:
    if x.is_complex():
        # With one infinite part, the number points along that part's axis.
        along_axis = _by_parts(lambda part: part.sign().masked_fill(~part.isinf(), 0))(x)
        return torch.where(x.real.isinf() != x.imag.isinf(), along_axis, x.sgn())
    return torch.where(x.isnan(), x, x.sign()) if x.is_floating_point() else x.sign()


def _cbrt(x: Tensor) -> Tensor:
    """A step of Newton's method makes the roots of cubes exact."""
    magnitude = x.to(widened(x.dtype)).abs()
    rough = (magnitude.log() / 3).exp()
    root = rough - (rough - magnitude / (rough * rough)) / 3
    return torch.where(root.isnan(), x, root.to(x.dtype).copysign(x))


def _heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return torch.where(x == 0, at_zero, torch.where(x.isnan(), x, (x > 0).to(x.dtype)))


def _by_parts(formula: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: (
        torch.complex(formula(x.real), formula(x.imag)) if x.is_complex() else formula(x)
    )


def _rounding(formula: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: formula(x) if x.is_floating_point() else x.clone()


def _extreme(formula: _Formula, keeps_first: _Formula, nan_wins: bool) -> _Formula:
    def extreme(x: Tensor, y: Tensor) -> Tensor:
        if not x.is_complex():
            return formula(x, y)
        return torch.where(ordered(keeps_first)(x, y) | (x if nan_wins else y).isnan(), x, y)

    return extreme


_minimum = _extreme(torch.minimum, torch.le, nan_wins=True)
_maximum = _extreme(torch.maximum, torch.ge, nan_wins=True)


def _gcd(x: Tensor, y: Tensor) -> Tensor:
    if not x.is_floating_point():
        return torch.gcd(x, y).abs()
    x, y, dtype = x.double(), y.double(), x.dtype
    are_whole = (x == x.trunc()) & (y == y.trunc()) & (torch.maximum(x.abs(), y.abs()) < 2.0**63)
    return torch.gcd(x.long(), y.long()).to(dtype).masked_fill(~are_whole, torch.nan)


def _lcm(x: Tensor, y: Tensor) -> Tensor:
    divisor = _gcd(x, y)
    quotient = torch.div(x, divisor.masked_fill(divisor == 0, 1), rounding_mode="trunc")
    return quotient.abs() * y.abs()


def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if kind_of(x.dtype) in (Kind.BOOL, Kind.COMPLEX):
        return _minimum(_maximum(x, low), high)
    return torch.clamp(x, low, high)


add = Binary("add", torch.add, ANY)
subtract = Binary("subtract", torch.sub, NUMBERS)
multiply = Binary("multiply", torch.mul, ANY)
divide = true_divide = Binary("divide", torch.div, INEXACT)
floor_divide = Binary("floor_divide", _division(_floor_divide), real_only(ARITHMETIC))
remainder = mod = Binary("remainder", _division(_remainder), real_only(ARITHMETIC))
fmod = Binary("fmod", _division(torch.fmod), real_only(ARITHMETIC))
power = pow = _Power("power", _power, ARITHMETIC)
float_power = _Power(
    "float_power", _power, dict.fromkeys(Kind, lambda dtype: promote(dtype, torch.float64))
)
negative = Unary("negative", torch.neg, NUMBERS)
positive = Unary("positive", torch.clone, NUMBERS)
absolute = abs = _Absolute("absolute", _absolute, ANY)
fabs = _Absolute("fabs", torch.abs, _FLOATS)
conjugate = conj = Unary("conjugate", lambda x: x.conj().clone(), ARITHMETIC)
reciprocal = Unary("reciprocal", lambda x: x.reciprocal().to(x.dtype), ARITHMETIC)
sign = Unary("sign", _sign, NUMBERS)
copysign = Binary("copysign", torch.copysign, _FLOATS)
heaviside = Binary("heaviside", _heaviside, _FLOATS)
hypot = Binary("hypot", torch.hypot, _FLOATS)
sqrt = Unary("sqrt", torch.sqrt, INEXACT)
cbrt = Unary("cbrt", _cbrt, _FLOATS)
square = Unary("square", lambda x: x * x, ARITHMETIC)

exp = Unary("exp", torch.exp, INEXACT)
exp2 = Unary("exp2", torch.exp2, INEXACT)
expm1 = Unary("expm1", torch.expm1, INEXACT)
log = Unary("log", torch.log, INEXACT)
log2 = Unary("log2", torch.log2, INEXACT)
log10 = Unary("log10", torch.log10, INEXACT)
log1p = Unary("log1p", torch.log1p, INEXACT)
logaddexp = Binary("logaddexp", torch.logaddexp, _FLOATS)
logaddexp2 = Binary("logaddexp2", torch.logaddexp2, _FLOATS)

sin = Unary("sin", torch.sin, INEXACT)
cos = Unary("cos", torch.cos, INEXACT)
tan = Unary("tan", torch.tan, INEXACT)
arcsin = asin = Unary("arcsin", torch.asin, INEXACT)
arccos = acos = Unary("arccos", torch.acos, INEXACT)
arctan = atan = Unary("arctan", torch.atan, INEXACT)
arctan2 = atan2 = Binary("arctan2", torch.atan2, _FLOATS)
sinh = Unary("sinh", torch.sinh, INEXACT)
cosh = Unary("cosh", torch.cosh, INEXACT)
tanh = Unary("tanh", torch.tanh, INEXACT)
arcsinh = asinh = Unary("arcsinh", torch.asinh, INEXACT)
arccosh = acosh = Unary("arccosh", torch.acosh, INEXACT)
arctanh = atanh = Unary("arctanh", torch.atanh, INEXACT)
deg2rad = radians = Unary("deg2rad", torch.deg2rad, _FLOATS)
rad2deg = degrees = Unary("rad2deg", torch.rad2deg, _FLOATS)

floor = Unary("floor", _rounding(torch.floor), real_only(ANY))
ceil = Unary("ceil", _rounding(torch.ceil), real_only(ANY))
trunc = Unary("trunc", _rounding(torch.trunc), real_only(ANY))
rint = Unary("rint", _by_parts(torch.round), INEXACT)

minimum = Binary("minimum", _minimum, ANY)
maximum = Binary("maximum", _maximum, ANY)
fmin = Binary("fmin", _extreme(torch.fmin, torch.le, nan_wins=False), ANY)
fmax = Binary("fmax", _extreme(torch.fmax, torch.ge, nan_wins=False), ANY)

gcd = Binary("gcd", _gcd, real_only(NUMBERS))
lcm = Binary("lcm", _lcm, real_only(NUMBERS))
bitwise_and = Binary("bitwise_and", torch.bitwise_and, _BITS)
bitwise_or = Binary("bitwise_or", torch.bitwise_or, _BITS)
bitwise_xor = Binary("bitwise_xor", torch.bitwise_xor, _BITS)
invert = bitwise_not = bitwise_invert = Unary("invert", torch.bitwise_not, _BITS)
left_shift = bitwise_left_shift = Binary("left_shift", torch.bitwise_left_shift, _SHIFTS)
right_shift = bitwise_right_shift = Binary("right_shift", torch.bitwise_right_shift, _SHIFTS)

# By whether there is a lower and an upper bound.
_CLIPS = {
    (True, True): Ufunc("clip", _clip, ANY),
    (True, False): maximum,
    (False, True): minimum,
    (False, False): positive,
}


def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    out: Out = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    where: ArrayLike = True,
    casting: Casting = "same_kind",
    order: str | None = "K",
    dtype: DTypeLike | None = None,
    subok: bool = True,
) -> Tensor:
    """Limits values to an interval. None leaves that side open."""
    if min is not None or max is not None:
        if a_min is not None or a_max is not None:
            raise ValueError("give either `a_min` and `a_max`, or `min` and `max`")
        a_min, a_max = min, max
    source = operand(a)
    if kind_of(source.dtype) == Kind.INTEGER:
        # A bound beyond the dtype's range limits nothing, and is no overflow.
        limits = torch.iinfo(source.dtype)
        a_min = None if type(a_min) is int and a_min <= limits.min else a_min
        a_max = None if type(a_max) is int and a_max >= limits.max else a_max
    bounds = [bound for bound in (a_min, a_max) if bound is not None]
    ufunc = _CLIPS[a_min is not None, a_max is not None]
    return ufunc.apply([source, *bounds], out, where, casting, order, dtype)


def fix(x: ArrayLike, out: Out = None) -> Tensor:
    """Rounds toward zero."""
    return trunc(x, out)


def around(a: ArrayLike, decimals: SupportsIndex = 0, out: Out = None) -> Tensor:
    """Rounds to a number of decimals, and halves to even."""
    x, places = to_tensor(a), operator.index(decimals)
    is_integer = kind_of(x.dtype) == Kind.INTEGER
    if is_integer and places >= 0:
        return positive(x, out)
    if places == 0:
        return rint(x, out)
    scale = float(f"1e{places if places > 0 else -places}")
    there, back = (multiply, divide) if places > 0 else (divide, multiply)
    rounded = _by_parts(lambda part: back(rint(there(part, scale)), scale))
    return deliver(rounded(x.double()).to(x.dtype) if is_integer else rounded(x), out, "same_kind")


round = around


def sinc(x: ArrayLike) -> Tensor:
    """sin(pi x) / (pi x), and 1 at zero."""
    source = operand(x)
    return torch.sinc(to_tensor(source, inexact(source.dtype)))


def i0(x: ArrayLike) -> Tensor:
    """The modified Bessel function of the first kind and order 0."""
    source = operand(x)
    if source.dtype.is_complex:
        raise TypeError("i0 not supported for complex values")
    return to_tensor(source, inexact(source.dtype)).i0()


def real_if_close(a: ArrayLike, tol: float = 100) -> Tensor:
    """The real part, if all imaginary parts are below `tol`, which above 1 counts in epsilons."""
    x = to_tensor(a)
    if not x.is_complex():
        return x
    limit = tol * torch.finfo(x.dtype).eps if tol > 1 else tol
    return x.real if (x.imag.abs() < limit).all() else x


def real(val: ArrayLike) -> Tensor:
    """The real part, as a view."""
    return to_tensor(val).real


def imag(val: ArrayLike) -> Tensor:
    """The imaginary part."""
    x = to_tensor(val)
    return x.imag if x.is_complex() else torch.zeros_like(x)


def angle(z: ArrayLike, deg: bool = False) -> Tensor:
    """The argument of a complex number."""
    x = to_tensor(z)
    result = arctan2(imag(x), x.real)
    return rad2deg(result) if deg else result


def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    """Replaces NaN and the infinities with finite numbers."""
    result = _by_parts(lambda part: part.nan_to_num(nan, posinf, neginf))(to_tensor(x))
    if not copy and isinstance(x, numpy.ndarray) and x.flags.writeable:
        deliver(result, x)
    return deliver(result, x) if not copy and isinstance(x, Tensor) else result
