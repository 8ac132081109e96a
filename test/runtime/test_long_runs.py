"""Huge tensors and long runs. `make test FULL=1` runs them at full size."""

import os

import pytest
import torch
from forked import result_of
from harness import DEVICE
from processes import ON_SIMULATOR

FULL = os.environ.get("FULL") == "1"
MIB = 2**20
BEYOND = 2**31 + 1024

RESIDENT = """
    import resource

    def resident():
        with open("/proc/self/statm") as figures:
            return int(figures.read().split()[1]) * resource.getpagesize()
"""


@pytest.fixture
def huge():
    yield torch.empty(BEYOND, dtype=torch.uint8, device=DEVICE)
    torch.ext.empty_cache()


def test_views_reach_past_two_to_the_31(huge):
    ends = huge.as_strided((2, 3), (2**31 + 7, 1))
    ends.copy_(torch.tensor([[1, 2, 3], [4, 9, 6]]))
    assert huge[2**31 + 7 : 2**31 + 10].tolist() == [4, 9, 6]
    assert (ends + 1).sum(1).tolist() == [9, 22]
    places = torch.tensor([1, 2**31 + 8]).to(DEVICE)
    assert huge[places].tolist() == [2, 9]
    huge.index_fill_(0, places, 7)
    assert ends.tolist() == [[1, 7, 3], [4, 7, 6]]


@pytest.mark.skipif(not FULL, reason="needs FULL=1")
@pytest.mark.skipif(ON_SIMULATOR, reason="the simulator would take minutes for each kernel")
def test_kernels_cover_more_than_two_to_the_31_elements(huge):
    huge.fill_(1)
    huge[-5] = 200
    torch.ext.synchronize()
    assert (huge + 1).sum().item() == 2 * BEYOND + 199
    assert huge.argmax().item() == BEYOND - 5
    assert huge.view(-1, 1024).amax(0).tolist() == [1] * 1019 + [200] + [1] * 4
    assert huge.view(2, -1).t().contiguous()[-5].tolist() == [1, 200]
    assert huge.cumsum(0, dtype=torch.uint8)[-6:-4].tolist() == [251, (251 + 200) % 256]
    assert huge.flip(0)[4].item() == 200
    assert huge.cpu()[-6:].tolist() == [1, 200, 1, 1, 1, 1]


@pytest.mark.resident_memory
def test_a_long_chain_that_is_never_read_needs_no_more_memory():
    count = 1_000_000 if FULL else 20_000 if ON_SIMULATOR else 100_000
    code = f"""
    x = torch.zeros(64, dtype=torch.int32).ext()
    for step in range({count}):
        x = x + 1
        if step == {count // 2}:
            halfway = resident(), torch.ext.stats()["compilations"]
    growth = resident() - halfway[0]
    result = set(x.tolist()), growth, torch.ext.stats()["compilations"] - halfway[1]
    result += (torch.ext.max_memory_allocated(),)
    """
    values, growth, compilations, peak = result_of(RESIDENT + code)
    assert values == {count}
    assert growth < 16 * MIB
    assert compilations <= 2  # the chain's end is a kernel of another length
    assert peak <= 16 * 512


@pytest.mark.resident_memory
def test_changing_shapes_and_scalars_need_no_more_memory_or_kernels():
    steps = 100_000 if FULL else 400 if ON_SIMULATOR else 4000
    code = f"""
    import random
    choose = random.Random(0).randrange
    total, expected = torch.zeros((), dtype=torch.int64).ext(), 0
    for step in range({steps}):
        rows, columns, factor = choose(1, 40), choose(1, 40), choose(2, 1000)
        x = torch.ones(rows, columns).ext().requires_grad_()
        (x * factor + step).relu().sum(1).sum().backward()
        total += x.grad.sum().long()
        expected += rows * columns * factor
        if step == {steps // 2}:
            assert total.item() == expected
            halfway = resident()
    del x
    result = total.item() - expected, resident() - halfway, torch.ext.stats()["compilations"]
    result += torch.ext.memory_allocated(), torch.ext.memory_reserved()
    """
    error, growth, compilations, allocated, reserved = result_of(RESIDENT + code)
    assert error == 0
    assert growth < 4 * MIB
    assert compilations <= 20
    assert allocated == 512
    assert reserved < MIB
