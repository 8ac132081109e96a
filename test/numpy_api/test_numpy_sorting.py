"""Sorts, sets, and reading and writing at indices, against NumPy."""

import numpy
import pytest
import torch
from harness import cases
from numpy_drawing import Drawn, arguments, check_drawn, drawn_cases, hypothesis, in_place, named
from numpy_harness import DTYPES, INTEGERS, Call, assert_like_numpy, calls, nan, on_device, values

import torch_ext.numpy as np

A = values((3, 4))
MODES = ["raise", "wrap", "clip"]


def unique_slices(d):
    x = numpy.asarray(d.x.real > 0, d.dtype) * (
        d.dtype.type(1 + 2j) if d.dtype.kind == "c" else True
    )
    return Call("unique", numpy.asarray(x), True, True, True, d.axis())


def without_complex_nan(d):
    """NumPy does not say which of them stands for all."""
    x = d.tied()
    return numpy.asarray(numpy.where(numpy.isnan(x), 1, x), x.dtype) if x.dtype.kind == "c" else x


def taking(d):
    axis = d.axis_or_none()
    indices = d.indices(d.length(axis))
    # NumPy checks nothing, or not always, if the result is empty.
    hypothesis.assume(d.x.size > 0 or indices.size == 0)
    given = d.one(indices, indices.tolist()) if indices.size else indices
    return arguments(d.x, given, axis, mode=d.one(*MODES))


def along_axis(d):
    axis = d.axis_or_none()
    shape = [
        d.size() if axis in (i, i - d.x.ndim) else d.one(n, 1) for i, n in enumerate(d.x.shape)
    ]
    return d.x, d.indices(d.length(axis), d.shape(1) if axis is None else shape), axis


def putting_along_axis(d):
    x, indices, axis = along_axis(d)
    return Call(in_place("put_along_axis"), x, indices, d.one(1, d.array(indices.shape[-1:])), axis)


def selection(d):
    conditions = [d.broadcastable("bool") for _ in range(d.int(1, 3))]
    return arguments(conditions, [d.broadcastable() for _ in conditions], d.one(True, d.like()))


def unravelling(d):
    indices = abs(d.indices(d.x.size))
    return arguments(numpy.asarray(indices), d.x.shape, d.one("C", "F"))


SORTING = {
    **named("sort argsort", lambda d: arguments(d.tied(), d.axis_or_none(), stable=True)),
    **named("sort_complex", lambda d: arguments(d.tied())),
    **named("lexsort", lambda d: arguments([d.tied(), d.like("bool"), d.tied()], d.axis())),
    **named(
        "unique",
        lambda d: arguments(
            without_complex_nan(d),
            (index := d.flag()),
            d.flag(),
            True,
            equal_nan=d.flag() or not index,
        ),
    ),
    "unique_slices": unique_slices,
    **named("unique_all unique_counts", lambda d: arguments(without_complex_nan(d))),
    # Without the first indices, NumPy numbers its NaNs in any order.
    **named("unique_inverse", lambda d: arguments(numpy.asarray(numpy.nan_to_num(d.tied())))),
    "unique_values": lambda d: Call(lambda np, x: np.sort(np.unique_values(x)), d.tied()),
    **named("isin", lambda d: arguments(d.tied(), d.tied(d.shape()), invert=d.flag())),
    **named(
        "union1d setxor1d setdiff1d intersect1d",
        lambda d: arguments(without_complex_nan(d), without_complex_nan(Drawn(d.draw, d.dtype))),
    ),
    "intersect1d_indices": lambda d: Call(
        "intersect1d", without_complex_nan(d), without_complex_nan(d), return_indices=True
    ),
    **named("nonzero flatnonzero argwhere", lambda d: arguments(d.tied())),
    **named("take", taking),
    **named("take_along_axis", lambda d: arguments(*along_axis(d))),
    "put_along_axis": putting_along_axis,
    "put": lambda d: Call(
        in_place("put"), d.x, d.indices(d.x.size), d.array(d.int(1, 4)), d.one(*MODES)
    ),
    "putmask": lambda d: Call(in_place("putmask"), d.x, d.like("bool"), d.one(d.vector(), True)),
    "place": lambda d: Call(in_place("place"), d.x, d.like("bool"), d.one(d.vector(), True)),
    "copyto": lambda d: Call(
        in_place("copyto"),
        d.x,
        d.one(d.broadcastable(), 1, 0.5),
        where=d.one(True, d.broadcastable("bool")),
    ),
    **named(
        "compress",
        lambda d: arguments(
            d.array(d.size(), "bool"),
            d.array(d.x.shape) if d.x.size else d.array(3),
            d.axis_or_none(),
        ),
    ),
    **named("extract", lambda d: arguments(d.like("int8"), d.x)),
    **named("select", selection),
    **named(
        "choose",
        lambda d: arguments(
            numpy.asarray(abs(d.indices(2, d.x.shape))),
            [d.broadcastable() for _ in "abc"],
            mode=d.one(*MODES),
        ),
    ),
    **named("unravel_index", unravelling),
}


@drawn_cases(SORTING)
def test_property(check, make_call, dtypes):
    check_drawn(check, make_call, dtypes)


@cases("dtypes", {"float32": ["float32"], "any": DTYPES})
@cases("length", [0, 1, 5, 100])
def test_partition(check, length, dtypes):
    def body(draw, dtype):
        d = Drawn(draw, dtype)
        axis = d.int(0, 1)
        x = d.tied((length, 3)) if d.flag() else d.array((length, 3))
        x = numpy.ascontiguousarray(x.T) if axis else x
        kth = d.one(d.int(-3, 3), d.ints(0, 4, 2), d.ints(-5, -1, 2), d.int(0, length))
        try:
            numpy.partition(x, kth, axis)
        except ValueError:
            with pytest.raises(ValueError, match="out of bounds"):
                np.partition(x, kth, axis)
            return
        order = np.asnumpy(np.argpartition(on_device(x), kth, axis))
        assert (numpy.sort(order, axis).swapaxes(axis, 1) == numpy.arange(length)).all()
        expected = numpy.sort(x, axis)
        for result in np.asnumpy(np.partition(x, kth, axis)), numpy.take_along_axis(x, order, axis):
            assert (result.shape, result.dtype) == (x.shape, x.dtype)
            ranks = numpy.unique(numpy.asarray(kth) % length) if length else []
            for span in numpy.split(
                numpy.arange(length), numpy.union1d(ranks, numpy.add(ranks, 1)).astype(int)
            ):
                numpy.testing.assert_array_equal(
                    numpy.sort(result.take(span, axis), axis), expected.take(span, axis)
                )

    check(dtypes, body)


@cases("first", INTEGERS)
@cases("second", ["int8", "int64", "uint64"])
def test_membership_of_integers_is_exact(first, second):
    x, members = (
        numpy.array([1, numpy.iinfo(t).min, numpy.iinfo(t).max, numpy.iinfo(t).max // 2], t)
        for t in (first, second)
    )
    assert np.isin(x, members).tolist() == [each in members.tolist() for each in x.tolist()]


@cases("dtype", INTEGERS)
@cases("end", ["min", "max"])
def test_integers_of_a_narrow_range(dtype, end):
    limit, steps = getattr(numpy.iinfo(dtype), end), values((70, 60), "uint8").astype(dtype) ** 2
    x = steps + limit if end == "min" else limit - steps
    assert_like_numpy("unique", x, True, True, True)
    assert_like_numpy("unique", x.ravel(), return_counts=True, axis=0)
    x[0, :2] = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
    assert_like_numpy("isin", x, x[1, :3])


@calls(
    Call("unique", [3, 1, 3, 2]),
    Call("unique", numpy.array([[1, nan], [0, 2], [1, nan], [0, 2]]), return_counts=True, axis=0),
    Call("unique", numpy.array([complex(nan, 1), 2, complex(nan, 1)])),
    Call("isin", numpy.int64([2**24 + 1, 3]), numpy.float32([2**24, 3])),
    Call("setdiff1d", [5, 1, 3], [1], assume_unique=True),
    Call("lexsort", values((2, 9), "int8")),
    Call("take", A, [2, 0], 1, values((3, 2))),
    Call("take", A, values(5, "uint8")),
    Call("take", A, [True, False]),
    Call("take", A, []),
    Call("choose", [1, 0], [[1, 2], 0.5]),
    Call("select", [A > 1, A < -1], [1, 2.5], -1),
    Call(lambda np, x: np.put(x.T, [1, 2], [7, 8]) or x, A),
    Call(lambda np, x: np.put_along_axis(x.T, np.arange(2), 7, None) or x, A[:1].copy()),
    Call(lambda np, x: np.copyto(x[1:], x[:-1]) or x, A),
    Call(lambda np, x: np.put(x, [3, 2, 1, 0], x[0]) or x, A),
)
def test_call(call):
    call.check()


@calls(
    Call("sort", A, kind="bubble"),
    Call("sort", A, order="field"),
    Call("sort", A, kind="stable", stable=True),
    Call("partition", A, 1.5),
    Call("lexsort", []),
    Call("lexsort", [A, A[0]]),
    Call("take", A, values(2)),
    Call("take", A, [0], mode="other"),
    Call("take_along_axis", A, A, 0),
    Call("select", [A], [A]),
    Call("select", [], []),
    Call("choose", [2], [1, 2]),
    Call("put", [1, 2], 0, 1),
    Call("copyto", values(4, "int8"), A[0]),
    Call("unravel_index", 12, (3, 4)),
)
def test_refusal(call):
    call.check_refused()


def test_descending_sorts_are_stable():
    x = np.array([1, 3, 1, 3])
    assert np.argsort(x, descending=True).tolist() == [1, 3, 0, 2]
    assert np.sort(x * 1j, descending=True).tolist() == [3j, 3j, 1j, 1j]


@cases("make", {"numpy": lambda x: x, "cpu": torch.from_numpy})
def test_arrays_on_the_host_are_updated_too(make):
    x = numpy.zeros((2, 2))
    np.put(make(x), [1], 5)
    np.fill_diagonal(make(x), 2)
    np.add.at(make(x.T), ([0, 0], [1, 1]), 1)
    assert x.tolist() == [[2, 5], [2, 2]]
