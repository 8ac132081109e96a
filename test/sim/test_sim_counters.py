"""The counts of launches and of global memory traffic."""

import pytest
from sim_cuda import Buffer, compile_kernel, counter, library, synchronize, use_device


def setup_function():
    use_device()
    synchronize()
    library.extSimResetCounters()


def traffic(direction):
    return [counter(f"global_{direction}_{unit}") for unit in ("requests", "sectors", "bytes")]


def test_launches_count_when_they_run():
    kernel = compile_kernel("", "")
    kernel(grid=(3, 2, 1))
    kernel()
    assert counter("launches") == 0
    synchronize()
    assert (counter("launches"), counter("blocks")) == (2, 7)


@pytest.mark.parametrize(
    ("ctype", "size", "index", "sectors_a_warp"),
    [
        ("int", 4, "t", 4),
        ("int", 4, "t + 1", 5),
        ("int", 4, "t * 8", 32),
        ("int", 4, "t % 2 * 8", 2),
        ("int4", 16, "t", 16),
    ],
)
def test_sectors_follow_the_access_pattern(ctype, size, index, sectors_a_warp):
    kernel = compile_kernel(f"{ctype}* out, {ctype}* in", f"out[i] = in[{index}];")
    kernel(Buffer(1024), Buffer(1024), grid=3, block=64)
    synchronize()
    assert traffic("load") == [6, 6 * sectors_a_warp, 192 * size]
    assert traffic("store") == [6, 6 * size, 192 * size]


def test_only_active_lanes_and_global_memory_count():
    body = "__shared__ volatile int cells[64]; cells[t] = t; if (t < 9) out[t] = cells[t];"
    compile_kernel("int* out", body)(Buffer(9), block=64)
    synchronize()
    assert traffic("load") == [0, 0, 0]
    assert traffic("store") == [1, 2, 36]


def test_unknown_counter(capfd):
    assert counter("lunches") == 2**64 - 1
    assert "unknown counter 'lunches'" in capfd.readouterr().err
