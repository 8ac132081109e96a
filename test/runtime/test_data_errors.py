"""Who hears of an error that only a running kernel finds."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from harness import DEVICE, cases, fusion

pytestmark = pytest.mark.threads


@pytest.fixture
def x():
    return torch.arange(4.0).to(DEVICE)


@pytest.fixture
def in_other_thread():
    with ThreadPoolExecutor(1) as pool:
        yield lambda function: pool.submit(function).result()


def index(*values):
    return torch.tensor(values).to(DEVICE)


def bad_index(value):
    return pytest.raises(IndexError, match=rf"\(\): index {value} is out of bounds for size 4")


@cases("is_fused", [True, False])
def test_an_error_reaches_its_thread_and_each_reader_and_no_one_else(is_fused, x, in_other_thread):
    good, bad = index(0, 3), index(0, 9)
    with fusion(is_fused):
        spoilt = in_other_thread(lambda: x[bad])
        sound, derived = x[good] + 1, (spoilt + 1).sum()
        assert sound.tolist() == [1, 4]
        torch.ext.synchronize()
        with bad_index(9):
            in_other_thread(x.tolist)
        assert in_other_thread(x.tolist) == x.tolist() == [0, 1, 2, 3]
        for read in spoilt.cpu, derived.item, spoilt.clone().cpu, spoilt.__dlpack__:
            with bad_index(9):
                read()
            with bad_index(9):
                in_other_thread(read)
        assert sound.tolist() == [1, 4]


def test_each_result_names_its_own_index(x):
    many = torch.zeros(5000, dtype=torch.int64)
    many[3210] = -(2**40)
    many, seven = many.to(DEVICE), index(7)
    first, second = x[many], x.take(seven)
    with bad_index(-(2**40)):
        first.cpu()
    with bad_index(7):
        second.cpu()


def test_a_read_that_does_not_wait_raises_at_the_wait(x, in_other_thread):
    bad = index(4)
    in_other_thread(lambda: x[bad]).to("cpu", non_blocking=True)
    with bad_index(4):
        torch.ext.synchronize()


@cases("mend", {"kernel": lambda y: y.fill_(1), "upload": lambda y: y.copy_(torch.ones(2))})
def test_a_spoilt_result_is_sound_once_it_is_overwritten(mend, x):
    spoilt = x[index(0, 4)]
    with bad_index(4):
        torch.ext.synchronize()
    spoilt[:1] = 1
    with bad_index(4):
        spoilt.cpu()
    assert mend(spoilt).tolist() == [1, 1]


def test_an_updated_tensor_is_usable_once_the_error_has_been_raised(x, in_other_thread):
    bad, y = index(5), x.cpu().to(DEVICE)
    in_other_thread(lambda: x.index_fill_(0, bad, 7))
    spoilt = x * 0
    with bad_index(5):
        x.cpu()
    assert (x + 1).tolist() == [1, 2, 3, 4]
    y += spoilt
    with bad_index(5):
        y.cpu()
    assert y.tolist() == [0, 1, 2, 3]


@cases(
    "make",
    {
        "diag": torch.diag,
        "one_hot": lambda y: torch.nn.functional.one_hot(y.long(), 4),
        "slice_scatter": lambda y: y.new_ones(5).slice_scatter(y, end=2),
        "sum": lambda y: y.new_zeros(2).add_(y),
    },
)
def test_a_result_that_is_made_in_steps_stays_spoilt(make, x):
    result = make(x[index(7, 0)])
    for read in x.cpu, result.cpu, result.cpu:
        with bad_index(7):
            read()


def test_what_is_computed_from_a_spoilt_result_later_is_spoilt(x):
    spoilt = x[index(7, 0)]
    with bad_index(7):
        x.cpu()
    with bad_index(7):
        (spoilt + 1).relu_().cpu()


@cases(
    "make_optimizer",
    {"momentum": lambda weights: torch.optim.SGD(weights, 0.1, 0.9), "adam": torch.optim.Adam},
)
def test_training_goes_on_after_a_bad_first_batch(make_optimizer, x):
    weight = x.requires_grad_()
    optimizer = make_optimizer([weight])

    def step(batch):
        optimizer.zero_grad()
        loss = weight.take(batch).square().sum()
        loss.backward()
        optimizer.step()
        return loss.item()

    with bad_index(99):
        step(index(1, 99))
    losses = [step(index(2, 3)) for _ in range(4)]
    assert losses == sorted(losses, reverse=True)
    assert weight.isfinite().all()


def test_an_error_in_a_backward_pass_reaches_the_caller(x):
    bad = index(6)
    result = x.clone().requires_grad_() * 2
    result.register_hook(lambda gradient: gradient[bad].numel() and None)
    result.sum().backward()
    with bad_index(6):
        x.cpu()


def test_an_error_outlasts_more_checks_than_there_is_room_for(x, in_other_thread):
    good, bad = index(0), index(8)
    spoilt = in_other_thread(lambda: x[bad])
    deep = x.view([4] + [1] * 19)
    for _ in range(900):
        sound = deep[(good,) * 20]
    assert sound.tolist() == [0]
    with bad_index(8):
        spoilt.cpu()
