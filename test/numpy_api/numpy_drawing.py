"""Arguments for the property tests. Most are valid, and some are just out of range."""

import operator

import numpy
import pytest
from harness import cases
from numpy_harness import DTYPES, Call, inf, nan, values

hypothesis = pytest.importorskip("hypothesis", reason="Hypothesis is not installed")
from hypothesis import strategies  # noqa: E402
from hypothesis.extra import numpy as arrays  # noqa: E402

__all__ = ["arrays", "hypothesis", "strategies"]


class Drawn:
    """`x` is an array of up to three axes, which may be empty or 0-d."""

    def __init__(self, draw, dtype):
        self.draw, self.dtype = draw, dtype
        # In a few examples, Hypothesis' own choices would stay near the simplest call.
        self._random = draw(strategies.randoms(use_true_random=True))
        self.x = self.array()

    def one(self, *options):
        return options[self.int(0, len(options) - 1)]

    def flag(self):
        return bool(self.int(0, 1))

    def int(self, low, high):
        return self._random.randint(low, max(low, high))

    def ints(self, low, high, count=None):
        return [self.int(low, high) for _ in range(self.int(0, 3) if count is None else count)]

    def size(self):
        return self.one(0, 1, 2, 2, 3, 3, 4, 4, 5)

    def shape(self, ndim=None):
        return tuple(
            self.size() for _ in range(self.one(0, 1, 1, 2, 2, 2, 3, 3) if ndim is None else ndim)
        )

    def array(self, shape=None, dtype=None, ndim=None):
        shape = self.shape(ndim) if shape is None else shape
        return values(shape, dtype or self.dtype, self.int(0, 99))

    def vector(self):
        return self.array(ndim=1)

    def like(self, dtype=None):
        return self.array(self.x.shape, dtype)

    def broadcastable(self, dtype=None):
        """To the shape of `x`."""
        sizes = self.x.shape[self.int(0, self.x.ndim) :]
        return self.array([self.one(size, size, 1) for size in sizes], dtype)

    def tied(self, shape=None):
        """With equal elements, and in floating point NaN and infinities."""
        x = self.array(self.x.shape if shape is None else shape)
        if x.dtype.kind in "fc":
            x = numpy.asarray(x.round())
            for part in (x.real, x.imag)[: 1 + (x.dtype.kind == "c")]:
                for value, special in {3: nan, -3: -inf, -2: inf}.items():
                    part[part == value] = special
        return x

    def axis(self, extra=0):
        ndim = self.x.ndim + extra
        return ndim if self.int(0, 9) == 9 else self.int(-ndim, ndim - 1)

    def axis_or_none(self):
        return None if self.flag() and self.flag() else self.axis()

    def axes(self):
        return tuple(self.permutation()[: self.int(0, self.x.ndim)])

    def permutation(self):
        order = self._random.sample(range(self.x.ndim), self.x.ndim)
        return [axis - self.x.ndim * self.flag() for axis in order]

    def length(self, axis):
        is_valid = axis is not None and -self.x.ndim <= axis < self.x.ndim
        return self.x.shape[axis] if is_valid else self.x.size

    def indices(self, length, shape=None):
        """One time in ten, some may be out of bounds."""
        reach = length + (self.int(0, 9) == 9 or length == 0)
        generator = numpy.random.default_rng(self.int(0, 99))
        return numpy.asarray(
            generator.integers(-reach, reach, self.shape() if shape is None else shape)
        )


def drawn_cases(table, dtypes=DTYPES):
    """The table's functions take a `Drawn` and give a `Call`."""
    usual = "float32" if "float32" in dtypes else dtypes[0]
    by_dtypes = cases("dtypes", {usual: [usual], "any": dtypes})
    return lambda test: by_dtypes(cases("make_call", table)(test))


def check_drawn(check, make_call, dtypes, **options):
    def body(draw, dtype):
        call = make_call(Drawn(draw, dtype))
        hypothesis.note(f"{call.function} {call.args} {call.kwargs}")
        call.check(may_refuse=True, **options)

    check(dtypes, body, examples=16)


def named(names, make_arguments):
    """Rows of a table, for functions that share their arguments."""

    def row(name):
        def make_call(drawn):
            call = make_arguments(drawn)
            call.function = name
            return call

        return make_call

    return {name: row(name) for name in names.split()}


def arguments(*args, **kwargs):
    return Call(None, *args, **kwargs)


def in_place(name):
    """Compares the first argument after the call."""

    def function(np, target, *args, **kwargs):
        assert operator.attrgetter(name)(np)(target, *args, **kwargs) is None
        return target

    return function
