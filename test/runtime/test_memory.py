"""The caching allocator."""

import contextlib
import gc
import random

import pytest
import torch
from harness import DEVICE, assert_same_values, cases
from processes import ON_SIMULATOR

MIB = 2**20


def mebibytes(count):
    return torch.empty(count * MIB, dtype=torch.uint8, device=DEVICE)


@contextlib.contextmanager
def room_for(count):
    torch.ext.empty_cache()
    limit = torch.ext.memory_reserved() + count * MIB
    torch.ext.set_per_process_memory_fraction(limit / torch.ext.mem_get_info()[1])
    try:
        yield
    finally:
        torch.ext.set_per_process_memory_fraction(1.0)


def test_memory_is_counted_cached_and_given_back():
    gc.collect()  # An earlier test's tensors must not die in this one.
    torch.ext.empty_cache()
    allocated, reserved = torch.ext.memory_allocated(), torch.ext.memory_reserved()
    block = mebibytes(3)
    assert torch.ext.memory_allocated() == allocated + 3 * MIB
    address = block.data_ptr()
    del block
    assert torch.ext.memory_allocated() == allocated
    assert torch.ext.max_memory_allocated() >= allocated + 3 * MIB
    block = mebibytes(3)
    assert torch.ext.memory_reserved() == reserved + 3 * MIB
    assert block.data_ptr() == address
    del block
    torch.ext.empty_cache()
    assert torch.ext.memory_reserved() == reserved


def test_an_absurd_size_is_refused_at_the_call():
    with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate 1048576\.00 GiB"):
        mebibytes(2**30)


def test_cached_blocks_make_way():
    retries = torch.ext.memory_stats()["num_alloc_retries"]
    with room_for(6):
        for count in (2, 3, 4, 5):
            block = mebibytes(count)
            torch.ext.synchronize()
            del block
        assert torch.ext.memory_stats()["num_alloc_retries"] > retries


def test_pending_work_runs_to_make_room():
    with room_for(5):
        total = torch.ones(3 * MIB, dtype=torch.uint8).to(DEVICE)[:9].sum()
        block = mebibytes(3)  # Only the pending sum still holds the ones.
        assert (block[:1].fill_(7).item(), total.item()) == (7, 9)


def test_running_out_during_a_flush_loses_nothing():
    with room_for(5):
        counter = torch.zeros(2 * MIB, dtype=torch.uint8).to(DEVICE)
        counter.add_(1)
        fits, too_much = counter + 1, counter.view(1024, -1).t().contiguous()
        with pytest.raises(torch.OutOfMemoryError, match="ext:0 is out of memory"):
            torch.ext.synchronize()
        del too_much
        assert (counter.max().item(), fits.min().item()) == (1, 2)


def test_other_work_goes_on_while_a_result_does_not_fit():
    with room_for(7):
        x = torch.ones(2 * MIB, dtype=torch.uint8).to(DEVICE)
        weight = torch.eye(4).to(DEVICE)
        fits, too_much = torch.full((3 * MIB,), 6, dtype=torch.uint8, device=DEVICE), x.repeat(2)
        for _ in range(2):
            with pytest.raises(torch.OutOfMemoryError):
                too_much.cpu()
            assert x.cpu().unique().tolist() == [1]
            assert x.sum().item() == 2 * MIB
            assert (weight @ weight + 1).sum().item() == 20
            assert fits[-9:].tolist() == [6] * 9
        # Its old values are still to be read.
        with pytest.raises(torch.OutOfMemoryError):
            x.copy_(torch.zeros(2 * MIB, dtype=torch.uint8))
        del fits
        assert too_much.cpu().unique().tolist() == [1]


def test_a_fused_sum_can_die_after_a_failed_flush():
    x = torch.ones(2 * MIB, dtype=torch.uint8).to(DEVICE)
    with room_for(3):
        first = torch.zeros(2 * MIB + 1, dtype=torch.uint8, device=DEVICE)
        doubled = x * 2
        total = doubled.sum()
        with pytest.raises(torch.OutOfMemoryError):
            torch.ext.synchronize()
        del first, total
        assert doubled.cpu().unique().tolist() == [2]


@cases("seed", range(3 if ON_SIMULATOR else 20))
def test_reads_are_right_or_refused_when_memory_is_short(seed):
    generator = random.Random(seed)
    steps = [
        lambda a, b: a + b,
        lambda a, b: a.add_(b),
        lambda a, b: a.flip(0),
        lambda a, b: a.clone().add_(b.sum()),
    ]
    torch.ext.empty_cache()
    pairs = [(x, x.to(DEVICE)) for x in torch.arange(4 * 4096).view(4, -1).clone()]
    with room_for(3.5 * pairs[0][0].nbytes / MIB):
        for _ in range(8 if ON_SIMULATOR else 60):
            (a, device_a), (b, device_b) = generator.choices(pairs, k=2)
            step = generator.choice(steps)
            with contextlib.suppress(torch.OutOfMemoryError):
                result = step(device_a, device_b)
                pairs.append((step(a, b), result))
                if generator.random() < 0.3:
                    expected, actual = generator.choice(pairs)
                    assert_same_values(actual.cpu(), expected)
            if generator.random() < 0.5 and len(pairs) > 2:
                del pairs[generator.randrange(len(pairs))]
    for expected, actual in pairs:
        assert_same_values(actual, expected)


def test_changing_sizes_do_not_fill_the_cache():
    torch.ext.empty_cache()
    in_use = torch.ext.memory_reserved()
    for count in range(8, 80, 2):
        block = mebibytes(count)
        assert torch.ext.memory_reserved() <= 2 * in_use + (256 + 3 * count) * MIB
        del block
    torch.ext.empty_cache()


def test_a_bad_fraction_is_refused():
    with pytest.raises(ValueError, match="between 0 and 1"):
        torch.ext.set_per_process_memory_fraction(1.5)


def test_figures_and_emptying_the_cache_work_while_results_do_not_fit():
    with room_for(5):
        before = torch.ext.memory_allocated()
        results = [
            torch.ones(2 * MIB + size, dtype=torch.uint8, device=DEVICE) for size in range(3)
        ]
        with pytest.raises(
            torch.OutOfMemoryError, match=r"2\.00 MiB, with .* in use .* has .* free"
        ):
            torch.ext.synchronize()
        torch.ext.empty_cache()
        assert torch.ext.memory_allocated() > before + 2 * MIB
        results.pop(0)
        assert [result.cpu().min() for result in results] == [1, 1]


@pytest.mark.skipif(not hasattr(torch.accelerator, "empty_host_cache"), reason="an older PyTorch")
def test_emptying_the_pinned_cache_waits_for_copies():
    copy = torch.full((MIB,), 3).pin_memory().to(DEVICE, non_blocking=True)
    torch.accelerator.empty_host_cache()
    assert copy.cpu().unique().tolist() == [3]
