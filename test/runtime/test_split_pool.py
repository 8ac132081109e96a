"""The pool as a GPU has it, which cuts blocks out of segments. Other tests give each its own."""

import textwrap

import pytest
from forked import result_of
from harness import cases
from tracing import trace

PRELUDE = """
MIB = 2**20

def block(size):
    tensor = torch.empty(int(size * MIB), dtype=torch.uint8, device="ext")
    torch.ext.synchronize()
    return tensor

def segments():
    return torch.ext.memory_stats()["num_device_alloc"]

def allow(size):
    torch.ext.set_per_process_memory_fraction(size * MIB / torch.ext.mem_get_info()[1])
"""


def when_split(code):
    return result_of(PRELUDE + textwrap.dedent(code), TORCH_EXT_POOL="split")


@cases("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_blocks_are_cut_from_a_segment_and_join_again(order):
    code = f"""
        start = block(60).data_ptr()
        parts = dict(enumerate(block(size) for size in (10, 20, 25)))
        offsets = [(part.data_ptr() - start) / MIB for part in parts.values()]
        for index in {order}:
            del parts[index]
        result = offsets, block(60).data_ptr() - start, segments()
    """
    assert when_split(code) == ([0, 10, 30], 0, 1)


def test_only_unused_segments_are_given_back_and_small_blocks_hold_no_large_one():
    code = """
        block(60)
        small, large = block(0.25), block(5)
        result = []
        for name in ("large", "small"):
            torch.ext.empty_cache()
            result.append((torch.ext.memory_allocated() / MIB, torch.ext.memory_reserved() / MIB))
            del globals()[name]
        torch.ext.empty_cache()
        result.append(torch.ext.memory_reserved())
    """
    assert when_split(code) == [(5.25, 62), (0.25, 2), 0]


def test_a_gap_serves_another_stream_only_when_memory_is_short():
    code = """
        first = block(4)
        side = torch.ext.Stream()
        with torch.ext.stream(side):
            block(4)
        own_segment = segments()
        torch.ext.empty_cache()
        allow(20)
        with torch.ext.stream(side):
            small, large = block(0.5).fill_(1), block(12).fill_(2)
            inside = [0 < each.data_ptr() - first.data_ptr() < 20 * MIB for each in (small, large)]
            values = small[-1].item(), large[-1].item()
        try:
            block(5)
        except torch.OutOfMemoryError:
            del small, large
            result = own_segment, inside, values, block(16).numel() / MIB
    """
    assert when_split(code) == (2, [True, True], (1, 2), 16)


def test_segments_have_nothing_to_spare_when_memory_is_short():
    assert when_split("allow(40); x = block(3); result = torch.ext.memory_reserved() / MIB") == 3


def test_live_blocks_never_overlap():
    code = """
        import random
        random.seed(0)
        streams, live = [None, torch.ext.Stream()], []
        for _ in range(1500):
            with torch.ext.stream(random.choice(streams)):
                live.append(block(2 ** random.uniform(-12, 3)))
            if random.random() < 0.2:
                live[-1].record_stream(streams[1])
            while len(live) > random.randrange(30, 60):
                del live[random.randrange(len(live))]
            spans = sorted((each.data_ptr(), each.numel()) for each in live)
            assert all(start % 64 == 0 for start, _ in spans)
            assert all(a + size <= b for (a, size), (b, _) in zip(spans, spans[1:]))
        live.clear()
        torch.ext.empty_cache()
        result = torch.ext.memory_reserved()
    """
    assert when_split(code) == 0


def test_a_growing_cache_needs_no_allocation_for_each_token():
    setup = """
        weights = randn(128 * M)
        cache = [randn(12, 200, 64) for _ in range(24)]

        def token():
            for layer, known in enumerate(cache):
                cache[layer] = torch.cat([known, known[:, -1:]], 1)
            del known
            torch.ext.synchronize()
    """
    assert trace(setup, "for _ in range(8): token()").driver_allocations <= 1


@pytest.mark.training
def test_a_warm_training_step_needs_no_allocation():
    setup = 'step = case_of("models", "transformer_step")'
    assert trace(setup, "step()").driver_allocations == 0
