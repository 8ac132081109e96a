"""Work that waits is bounded, and runs under the settings of its call."""

import pytest
import torch
from counting import peak_of
from harness import DEVICE, assert_same_values, cases

from torch_ext import _C

pytestmark = pytest.mark.skipif(
    torch.ext.target() != "host", reason="a GPU gets more work at once, and keeps denormals"
)


@cases("step, bound", {"map": (torch.lgamma, 64), "scan": (lambda x: x.cumsum(0), 100)})
def test_a_long_loop_leaves_little_work_for_ctrl_c_to_wait_for(step, bound):
    x = torch.zeros(1 << 20).to(DEVICE)
    waiting = most = 0
    for _ in range(140):
        launches = _C.launch_count()
        x = step(x)
        waiting = waiting + 1 if _C.launch_count() == launches else 0
        most = max(most, waiting)
    assert most <= bound


def test_a_long_loop_is_cut_where_no_large_temporary_is_needed():
    a = torch.arange(4096.0).to(DEVICE)

    def nearest():
        total = 0
        for _ in range(40):
            total = total + (a[:, None] - a[None]).square().abs().sqrt().amin(1)
        torch.ext.synchronize()
        assert not total.any()

    with torch.ext.explain() as explanation:
        assert peak_of(nearest) < 4096 * 4096
    assert explanation.windows[0].reason == "enough work was waiting"


@pytest.fixture
def flush_denormals():
    if not torch.set_flush_denormal(False):
        pytest.skip("this processor has no such mode")
    yield torch.set_flush_denormal
    torch.set_flush_denormal(False)


@cases("size", [3, 1 << 18])
@cases("at_first", [False, True])
def test_denormals_are_treated_as_at_the_call(at_first, size, flush_denormals):
    tiny = torch.full((size,), 2.0**-126).to(DEVICE)
    halved = {}
    for flushes in at_first, not at_first:
        flush_denormals(flushes)
        halved[flushes] = tiny / 2
    flush_denormals(at_first)
    torch.ext.synchronize()
    assert (torch.full((1,), 2.0**-126) / 2).view(torch.int32).item() == (not at_first) << 22
    flush_denormals(False)
    assert_same_values(halved[False], torch.full((size,), 2.0**-127))
    assert_same_values(halved[True], torch.zeros(size))
