"""The kinds of wrong result that users of other backends report, each across all operators.

Each test changes a few of an entry's samples in one way. test_opinfo.py has the in-place and out=
forms on transposed and sliced tensors.
"""

import dataclasses
import math

import pytest
import torch
from harness import DEVICE, Match, assert_same_values, cases, to_device
from inputs import (
    COMPLEX,
    CPU_DTYPES,
    FLOATS,
    INTEGERS,
    WIDE_UNSIGNED,
    all_pairs,
    positive,
    sample,
    small_integers,
    special_values,
)
from opinfo_harness import (
    ELEMENTWISE,
    NATIVE,
    assert_calls_match,
    in_place,
    main_dtype,
    matching,
    relaid,
    with_dtypes,
)
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

from torch_ext.opinfo import ENTRIES, Call, sample_calls, tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")


def without(patterns, names=NATIVE):
    excluded = matching(patterns, names)
    return [name for name in names if name not in excluded]


WITH_TENSORS = without(
    """arange broadcast_shapes empty empty_permuted empty_strided eye full l??space ones randint
    randn scalar_tensor tri?_indices zeros"""
)
# The values of the others' first tensor are counts, positions or probabilities.
WITH_ANY_VALUES = without(
    "bernoulli bincount multinomial normal* unravel_index *.one_hot *.embedding", WITH_TENSORS
)
UNARY = [name for name in NATIVE if isinstance(ENTRIES[name], UnaryUfuncInfo)]
BINARY = [name for name in NATIVE if isinstance(ENTRIES[name], BinaryUfuncInfo)]
# These only compare and move values, so their results are exact.
ORDERING = matching(
    """amax amin aminmax argmax argmin argsort bucketize clamp* cummax cummin fmax fmin isin
    kthvalue max* median min* mode msort nanmedian scatter_reduce.am* searchsorted sort topk
    unique*"""
)
# CPU's process dies of the most negative integer over -1.
DIVIDING = matching("__rmod__ div.floor* div.trunc* floor_divide fmod gcd lcm remainder")


def few_samples(name, dtype, count=4):
    """Spread over those that have more than one element, if there are any."""
    calls = [call for call in sample_calls(name, dtype) if call.tensors()]
    calls = [call for call in calls if call.tensors()[0].numel() > 1] or calls
    return calls[:: math.ceil(len(calls) / count) or 1]


def changed(name, dtype, change):
    """Changes the tensors of this dtype. Those that may be indices or quantiles stay."""
    are_all_data = isinstance(ENTRIES[name], ELEMENTWISE) or (
        dtype != torch.int64 and "quantile" not in name
    )
    for index, call in enumerate(few_samples(name, dtype)):
        data = {id(x) for x in call.tensors()[: None if are_all_data else 1] if x.dtype == dtype}
        yield f"input {index}", call.map(lambda x, data=data: change(x) if id(x) in data else x)


def expanded(x):
    return x[:1].expand(x.shape) if x.dim() else x


def overlapping(x):
    return x.flatten().clone().as_strided(x.shape, [1] * x.dim())


VIEWS = {
    "offset": relaid("offset"),
    "expanded": expanded,
    "overlapping": overlapping,
    "negative": lambda x: torch._neg_view(-x),
}


@cases("view", VIEWS.keys())
@cases("name, dtype", [(name, main_dtype(name)) for name in WITH_TENSORS])
def test_views(name, dtype, view):
    assert_calls_match(name, dtype, changed(name, dtype, VIEWS[view]))


@cases("name, dtype", with_dtypes(WITH_TENSORS, [torch.complex64]))
def test_conjugate_views(name, dtype):
    def conjugate_view(x):
        return x.conj_physical().conj()

    calls = list(changed(name, dtype, conjugate_view))
    written = [(f"{label}, in place", in_place(name, c, conjugate_view)) for label, c in calls]
    assert_calls_match(name, dtype, [*calls, *(pair for pair in written if pair[1])])


@cases(
    "name, dtype",
    [(name, main_dtype(name)) for name in UNARY + BINARY if ENTRIES[name].supports_out],
)
def test_out_overlaps_an_input(name, dtype):
    """Wholly, which is allowed, and in part, which CPU refuses."""
    call = few_samples(name, dtype)[0]
    base = positive((71,), dtype)
    args = (base[:70], *([positive((70,), dtype, 1)] if name in BINARY else call.args[1:]))
    outs = {"the same": base[:70], "shifted": base[1:], "expanded": base[70:].expand(70)}
    calls = {key: Call(call.function, args, call.kwargs | {"out": x}) for key, x in outs.items()}
    assert_calls_match(name, dtype, calls.items())


def drawn_from(values, share=1.0):
    """Replaces this share of a tensor's elements with some of these."""
    generator = torch.Generator().manual_seed(0)

    def change(x):
        picks = torch.randint(len(values), x.shape, generator=generator)
        replaced = torch.rand(x.shape, generator=generator) < share
        return torch.where(replaced, torch.tensor(values, dtype=x.dtype)[picks], x)

    return change


def tiny_values(dtype):
    info = torch.finfo(dtype)
    return [sign * x for sign in (1, -1) for x in (0.0, info.tiny * info.eps, info.tiny / 2)]


# Of a NaN, CPU's process can die in eigvals, and its lstsq fails an internal assertion.
@cases(
    "name, dtype",
    with_dtypes(
        without("hist* l??space.* linalg.eigvals linalg.lstsq*", WITH_ANY_VALUES), [torch.float32]
    ),
)
def test_nan_and_infinity(name, dtype):
    for values in ([math.nan], [math.inf, -math.inf]):
        assert_calls_match(name, dtype, changed(name, dtype, drawn_from(values, 0.15)))


@cases("name, dtype", with_dtypes(ORDERING, FLOATS))
def test_order_of_special_values(name, dtype):
    """Compared exactly, so a flushed subnormal shows."""
    tiny = tiny_values(dtype)
    # A binary search needs its sequence in order, and unique does not say where NaN goes in a row.
    is_search = name in ("bucketize", "searchsorted")
    for values in (tiny, [*tiny, math.inf, -math.inf, *[math.nan] * (name != "unique")]):
        draw = drawn_from(values)
        change = (lambda x, draw=draw: draw(x).sort().values) if is_search else draw
        calls = [
            pair for pair in changed(name, dtype, change) if pair[1].kwargs.get("sorter") is None
        ]
        assert_calls_match(name, dtype, calls, Match.VALUE)


@cases("descending", [False, True])
@cases("length", [50, 5000])
@cases("dtype", FLOATS)
def test_stable_sort_keeps_the_order_of_zeros_and_nans(dtype, length, descending):
    values = [*tiny_values(dtype), math.nan, -math.nan, math.inf, -math.inf]
    x = drawn_from(values)(torch.empty(3, length, dtype=dtype))
    call = Call(torch.sort, (x,), {"stable": True, "descending": descending})
    assert_calls_match("sort", dtype, [("zeros", call)], Match.BITS)


@cases(
    "name, dtype", with_dtypes(without("bucketize searchsorted", WITH_ANY_VALUES), [torch.float64])
)
def test_ties(name, dtype):
    assert_calls_match(name, dtype, changed(name, dtype, drawn_from([-1, 0, 2])))


def reshaped(name, dtype, new_shape):
    """Gives a new shape to the first tensor, and to the others like it."""
    generator = torch.Generator().manual_seed(0)
    for index, call in enumerate(few_samples(name, dtype)):
        first = call.tensors()[0]

        def change(x, first=first):
            if x.shape != first.shape or x.dtype not in (first.dtype, torch.bool) or not x.numel():
                return x
            picks = torch.randint(x.numel(), new_shape(x.shape), generator=generator)
            return x.flatten()[picks].clone()

        yield f"input {index}", call.map(change)


SHAPES = {
    "tail": lambda shape: (*shape[:-1], 67),
    "many_rows": lambda shape: (67, *shape[1:]),
    "empty": lambda shape: (*shape[:-1], 0),
    "no_rows": lambda shape: (0, *shape[1:]),
    "zero_dim": lambda shape: (),
    "many_dims": lambda shape: (2, 1, 2, 1, 1, 2, 1, 1, 2, 1, *shape),
}


# In float64, where the order of a longer sum does not show. Those left out need sorted values,
# grow as a power of the length, or would uncover memory that was never written. CPU's innermost
# batch and group norms read past sizes that do not fit, so nn.functional's stand for them.
# PyTorch's _chunk_cat dies of a 0-dim tensor, CPU's lu_unpack reads past too few pivots, and its
# segment_reduce past data that the segments do not fit.
@cases("shape", SHAPES.keys())
@cases(
    "name, dtype",
    [
        (name, main_dtype(name, torch.float64))
        for name in without(
            """bucketize searchsorted combinations resize* *native_batch_norm* native_group_norm
            _batch_norm_with_update _chunk_cat lu_unpack _segment_reduce.*""",
            WITH_TENSORS,
        )
    ],
)
def test_shapes(name, dtype, shape):
    assert_calls_match(name, dtype, reshaped(name, dtype, SHAPES[shape]))


@cases(
    "name, dtype",
    with_dtypes(without("l??space.* repeat_interleave", WITH_ANY_VALUES), [torch.int64]),
)
def test_integers_that_float64_cannot_hold(name, dtype):
    assert_calls_match(name, dtype, changed(name, dtype, lambda x: x + 2**53))


@cases("name, dtype", with_dtypes(without("clamp", ORDERING), WIDE_UNSIGNED))
def test_order_of_the_highest_unsigned_values(name, dtype):
    """Repeating a byte keeps the order, so uint8 on CPU is the reference."""

    def spread(x):
        if x.dtype != torch.uint8:
            return x
        return x.flatten().repeat_interleave(dtype.itemsize).view(dtype).view(x.shape)

    has_open_indices = bool(matching("*median mode topk kthvalue", [name]))
    for _, call in changed(name, torch.uint8, lambda x: x.clamp(max=9) * 28):
        if name in ("sort", "argsort") and len(call.args) == 1:
            call.kwargs["stable"] = True
        if torch.is_tensor(call.args[0]):
            results = tensors_in(call.map(spread).run(DEVICE)), tensors_in(call.run("cpu"))
            for result, expected in zip(*results, strict=True):
                if result.dtype == dtype or not has_open_indices:
                    assert_same_values(result, spread(expected))


def binary_call(name, left, right):
    call = few_samples(name, main_dtype(name))[0]
    options = {key: value for key, value in call.kwargs.items() if key == "rounding_mode"}
    return Call(call.function, (left, right), options)


@cases("name, dtype", with_dtypes(BINARY, CPU_DTYPES))
def test_all_pairs_of_edge_values(name, dtype):
    """Has the signs in floor division and remainder, pow's edges, and shifts past the width."""
    values = special_values(dtype)
    if dtype in INTEGERS:
        width = 8 * dtype.itemsize
        values = torch.cat([values, torch.tensor([width - 1, width, width + 1], dtype=dtype)])
    left, right = all_pairs(values, values)
    if name in DIVIDING and dtype in INTEGERS:
        lowest = torch.iinfo(dtype).min
        kept = (left != 0) & (right != 0) & ((left != lowest) & (right != lowest))
        left, right = left[kept], right[kept]
    if name in ("fmod", "remainder", "__rmod__") and dtype == torch.float64:
        # Where the quotient overflows CPU gives NaN, and no wider dtype can stand in for it.
        kept = (left.abs().log2() - right.abs().log2()).abs().nan_to_num(0, 0).lt(1000)
        left, right = left[kept], right[kept]
    if (
        name in ("special.laguerre_polynomial_l", "special.legendre_polynomial_p")
        and dtype in INTEGERS
    ):
        # CPU takes a step for each degree, and would never end.
        kept = right.double() < 2**24
        left, right = left[kept], right[kept]
    assert_calls_match(name, dtype, [("pairs", binary_call(name, left, right))])


@cases("name, dtype", with_dtypes(UNARY, FLOATS))
def test_edge_values(name, dtype):
    calls = changed(name, dtype, lambda _: special_values(dtype))
    assert_calls_match(name, dtype, calls)


@cases("name, dtype", with_dtypes(DIVIDING, INTEGERS))
def test_integer_division_never_crashes(name, dtype):
    zeros = torch.zeros(67, dtype=dtype)
    assert_calls_match(name, dtype, [("by zero", binary_call(name, zeros, zeros))])
    if dtype.is_signed and name not in ("gcd", "lcm"):
        operands = [zeros + torch.iinfo(dtype).min, zeros - 1][:: -1 if name == "__rmod__" else 1]
        # The quotient wraps around, and leaves no remainder.
        expected = operands[0] if "div" in name else zeros
        assert_same_values(binary_call(name, *operands).run(DEVICE), expected)


@cases(
    "name, dtype",
    with_dtypes(BINARY, [torch.bool, torch.uint8, torch.int32, torch.float16, *COMPLEX[:1]]),
)
def test_promotion(name, dtype):
    """With Python numbers, and with 0-dim tensors that stay on CPU."""
    x = positive((5,), dtype)
    call = binary_call(name, x, x)
    calls = {}
    for number in (True, 3, 2.5, 1 + 2j):
        scalar = torch.tensor(number, dtype={float: torch.float64}.get(type(number)))
        for other in (number, scalar):
            # Half and complex would give complex32.
            if dtype != torch.float16 or not scalar.is_complex():
                calls[f"with {other!r}"] = dataclasses.replace(
                    call, function=lambda x, o=other, **kw: call.function(x, o, **kw), args=(x,)
                )
    assert_calls_match(name, dtype, calls.items())


# Summed in their own dtype, these would stall or drift long before the end.
ACCUMULATING = {
    "sum": torch.sum,
    "sum_columns": lambda x: x.view(-1, 4).sum(0),
    "nansum": torch.nansum,
    "mean": torch.mean,
    "nanmean": torch.nanmean,
    "var": torch.var,
    "std": torch.std,
    "linalg.vector_norm": lambda x: torch.linalg.vector_norm(x, 1),
    "dist": lambda x: torch.dist(x, x * 0),
    "logsumexp": lambda x: torch.logsumexp(x - 4, 0),
    "logcumsumexp": lambda x: torch.logcumsumexp(x, 0),
    "softmax": lambda x: torch.softmax(x, 0),
    "log_softmax": lambda x: torch.log_softmax(x, 0),
    "cumsum": lambda x: x.cumsum(0),
    "cumsum_columns": lambda x: x.view(-1, 4).cumsum(0),
    "trace": lambda x: x[:1024].expand(1024, 1024).trace(),
    "dot": lambda x: x.dot(x),
    "mv": lambda x: x.view(2, -1) @ x[: len(x) // 2],
    "mm": lambda x: x.view(2, -1) @ x.view(-1, 2),
    "bmm": lambda x: x.view(2, 1, -1) @ x.view(2, -1, 1),
}


@cases("dtype", [torch.float16, torch.bfloat16])
@cases("function", ACCUMULATING)
def test_half_types_accumulate_in_float32(function, dtype):
    x = positive((4100,), dtype)
    assert_same_values(function(to_device(x)), function(x.double()).to(dtype), Match.CLOSE)


ASSIGNMENTS = {
    "index_put": lambda x, index, source: x.index_put((index,), source),
    "put": torch.put,
    "index_copy": lambda x, index, source: x.index_copy(0, index, source),
    "scatter": lambda x, index, source: x.scatter(0, index, source),
}


@cases("dtype", [torch.int8, torch.float16, torch.float32, torch.int64, torch.complex128])
@cases("assign", ASSIGNMENTS)
def test_one_of_duplicate_indices_wins_whole(assign, dtype):
    index, source = small_integers((5000,), torch.uint8).long(), sample((5000,), dtype)
    x = sample((7,), dtype, seed=1)
    result = assign(*map(to_device, (x, index, source))).cpu()
    assert all((source[index == i] == result[i]).any() for i in range(5))
    assert_same_values(result[5:], x[5:])


INDEXING = {
    **ASSIGNMENTS,
    "__getitem__": lambda x, index, _: x[index],
    "take": lambda x, index, _: x.take(index),
    "gather": lambda x, index, _: x.gather(0, index),
    "index_select": lambda x, index, _: x.index_select(0, index),
    "index_fill": lambda x, index, _: x.index_fill(0, index, 1),
    "index_add": lambda x, index, source: x.index_add(0, index, source),
    "scatter_add": lambda x, index, source: x.scatter_add(0, index, source),
    "scatter_reduce": lambda x, index, source: x.scatter_reduce(0, index, source, "amax"),
}


@cases("position", [-(2**32), -8, -7, -1, 6, 7, 2**32 + 1])
@cases("name", INDEXING.keys())
def test_bounds_are_checked(name, position):
    args = (sample((7,)), torch.tensor([1, position, 2]), sample((3,), seed=1))
    call = Call(INDEXING[name], args, {})
    assert_calls_match(name, torch.float32, [("index", call)], checks=[])
