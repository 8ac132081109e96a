"""Views, resize_ and set_, and the order of reads and writes through shared memory."""

import torch
from harness import assert_matches_cpu, assert_refused_like_cpu, cases
from inputs import LAYOUTS, laid_out, sample

VIEWS = {
    "view": lambda x: x.view(6, -1),
    "reshape": lambda x: x.reshape(4, 30),
    "view_as_dtype": lambda x: x.view(torch.int32),
    "view_as_narrower_dtype": lambda x: x.view(torch.int16),
    "transpose": lambda x: x.transpose(0, 2),
    "permute": lambda x: x.permute(1, 2, 0),
    "select": lambda x: x[2, :, 3],
    "element": lambda x: x[1, 2, 3],
    "slice": lambda x: x[1:, ::2, 1:5],
    "empty_slice": lambda x: x[2:2],
    "unsqueeze": lambda x: x[:, None],
    "squeeze": lambda x: x[:1].squeeze(),
    "diagonal": lambda x: x.diagonal(1, 1, 2),
    "unfold": lambda x: x.unfold(2, 2, 3),
    "as_strided": lambda x: x.as_strided((3, 4), (1, 9), 7),
    "split": lambda x: x.split(2, 1)[1],
    "unbind": lambda x: x.unbind(2)[4],
    "detach": lambda x: x.detach(),
    "real_of_complex": lambda x: torch.view_as_real(torch.view_as_complex(x.view(60, 2))),
}


@cases("view", VIEWS)
def test_view(view):
    assert_matches_cpu(view, sample((4, 5, 6)))


@cases("view", VIEWS)
def test_view_of_a_temporary(view):
    assert_matches_cpu(lambda x: view(x * 2) + 1, sample((4, 5, 6)))


@cases("view", VIEWS)
def test_write_through_a_view_of_a_pending_result(view):
    def function(x):
        base = x * 2
        before = base + 1
        view(base).fill_(3)
        return before, base

    assert_matches_cpu(function, sample((4, 5, 6)))


@cases("view", VIEWS)
def test_view_sees_a_later_write_to_its_base(view):
    def function(x):
        alias = view(x)
        before = alias.clone()
        x.neg_()
        return before, alias.clone()

    assert_matches_cpu(function, sample((4, 5, 6)))


@cases("layout", list(LAYOUTS))
def test_reshape_copies_only_when_cpu_does(layout):
    assert_matches_cpu(torch.flatten, laid_out(layout))


def shift_through_a_temporary(x):
    x[1:] = x[:-1] * 2


def add_own_transpose(x):
    x += x.T * 1


def subtract_own_first_row(x):
    x -= x[0].clone()


def subtract_own_maximum(x):
    x -= x.amax(0)


def swap_halves(x):
    upper = x[:35].clone()
    x[:35] = x[35:]
    x[35:] = upper


def write_overlapping_slices(x):
    x[:50].add_(1)
    x[20:].mul_(2)
    x[:, ::2].neg_()


def update_interleaved_columns(x):
    x[:, ::2] += x[:, 1::2]
    x[:, 1::2] -= x[:, ::2]


def reduce_into_own_row(x):
    x[3] = x.amin(1)


def update_many_times(x):
    for step in range(300):
        x[step % 3].add_(1)


@cases(
    "update",
    {
        update.__name__: update
        for update in (
            shift_through_a_temporary,
            add_own_transpose,
            subtract_own_first_row,
            subtract_own_maximum,
            swap_halves,
            write_overlapping_slices,
            update_interleaved_columns,
            reduce_into_own_row,
            update_many_times,
        )
    },
)
def test_updates_keep_eager_order(update):
    assert_matches_cpu(update, sample((70, 70)))


@cases("shape", [(), (0,), (2, 3), (6, 4), (50, 50)])
@cases("pending", [False, True])
def test_resize_keeps_the_leading_elements(pending, shape):
    def function(x):
        resized = (x * 2 if pending else x).resize_(shape)
        resized.view(-1)[24:] = 0
        return resized

    assert_matches_cpu(function, sample((4, 6)))


def test_resize_to_channels_last():
    def function(x):
        return x.resize_(2, 3, 2, 2, memory_format=torch.channels_last)

    assert_matches_cpu(function, sample((24,)))


def test_growing_a_view_moves_its_base_and_spares_earlier_readers():
    def function(x):
        before = x + 1
        x[2:].resize_(500).fill_(7)
        return before, x + 1

    assert_matches_cpu(function, sample((10,)))


@cases(
    "set_",
    {
        "nothing": lambda x, source: x.set_(),
        "tensor": lambda x, source: x.set_(source.T),
        "storage": lambda x, source: x.set_(source.untyped_storage()),
        "part_of_storage": lambda x, source: x.set_(source.untyped_storage(), 3, (2, 4), (1, 5)),
        "default_strides": lambda x, source: x.set_(source.untyped_storage(), 1, (2, 4)),
    },
)
def test_set(set_):
    def function(x, source):
        before = x + 1
        set_(x, source.mul_(2)).neg_()
        return before, x

    assert_matches_cpu(function, sample((3,)), sample((4, 6), seed=1))


@cases(
    "function",
    {
        "view_of_wrong_size": lambda x: x.view(5),
        "view_across_strides": lambda x: x.T.view(-1),
        "as_strided_out_of_bounds": lambda x: x.as_strided((5, 5), (5, 1)),
        "negative_stride": lambda x: x.as_strided((2,), (-1,), 3),
        "unfold_too_long": lambda x: x.unfold(0, 9, 1),
        "resize_to_negative": lambda x: x.resize_(-1),
    },
)
def test_bad_views_are_refused(function):
    assert_refused_like_cpu(function, sample((3, 4)))
