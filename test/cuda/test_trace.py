"""`bench trace` and the dry mode count what a full run would."""

import pytest
from harness import cases
from processes import ON_SIMULATOR
from tracing import trace

from torch_ext import bench
from torch_ext.bench.harness.process import PeerError


def test_a_program_larger_than_the_machine_is_counted():
    counts = trace("x, y = randn(2, 1 << 32)", "x + y")
    [launch] = counts.launches
    assert launch.threads == 1 << 30
    assert counts.moved_bytes == pytest.approx(3 << 34, rel=1e-3)
    assert (counts.input_bytes, counts.result_bytes) == (2 << 34, 1 << 34)
    assert (counts.scratch_bytes, counts.driver_allocations) == (0, 0)


@cases("program", ["x[1:] * 2", "x.sum(0)", "x.t().contiguous()", "x.index_select(0, i)"])
def test_a_sample_of_blocks_stands_for_all(program):
    setup = "x, i = torch.ones(1000, 301).to(device), indices(1000, 500)"
    dry, exact = trace(setup, program), trace(setup, program, exact=True)
    assert [launch.threads for launch in dry.launches] == [each.threads for each in exact.launches]
    assert dry.moved_bytes == pytest.approx(exact.moved_bytes, rel=0.25)


def test_small_launches_still_compute():
    counts = trace("x = torch.arange(100, device=device)", "assert (x * 2).sum().item() == 9900")
    assert counts.reads_back


def test_library_calls_have_their_dtypes_and_sizes():
    counts = trace("a, b = randn(4096, 512).half(), randn(512, 2048).half()", "a @ b")
    [call] = counts.library_calls
    assert (call.dtypes[0], call.sizes) == ("float16", [1, 2048, 4096, 512])


def test_temporaries_and_first_allocations_are_counted():
    counts = trace("x = randn(4096, 4096)", "(x @ x @ x).sum()", warm_ups=0)
    assert counts.scratch_bytes >= 127 << 20
    assert counts.driver_allocations >= 2


def test_an_error_leaves_the_worker_usable():
    with pytest.raises(PeerError, match="NameError"):
        trace("", "x")
    assert trace("", "randn(9)").result_bytes == 36


@pytest.mark.skipif(not ON_SIMULATOR, reason="needs the simulator")
@pytest.mark.slow
@cases("flag, column", [("--details", "of asked"), ("--cold", "NVRTC in all")])
def test_the_command(flag, column, capsys):
    assert bench.main(["trace", "--cases", "misaligned", flag]) == 0
    output = capsys.readouterr().out
    assert column in output
    assert "| misaligned |" in output
