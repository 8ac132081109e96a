"""The dry mode, and traces."""

import contextlib
import ctypes
import json

import numpy as np
from sim_cuda import Buffer, compile_kernel, free_bytes, library, pinned, synchronize, use_device
from sim_process import in_new_process

LOOP = """
    int total = 0;
    #pragma unroll 1
    for (int k = 0; k < counts[i]; ++k) total += in[k] ^ k;
    out[i] = total;"""


@contextlib.contextmanager
def traced():
    library.extSimStopTrace.restype = ctypes.c_char_p
    trace = {}
    synchronize()
    library.extSimStartTrace()
    yield trace
    synchronize()
    trace.update(json.loads(library.extSimStopTrace()))


def test_a_trace_has_the_longest_loop_of_any_thread():
    use_device()
    kernel = compile_kernel("int* out, const int* counts, const int* in", LOOP)
    counts = Buffer.of(np.where(np.arange(640) == 333, 50, 2), np.int32)
    with traced() as trace:
        kernel(Buffer(640), counts, Buffer(50), grid=10, block=64)
    [launch] = trace["launches"]
    assert (launch["name"], launch["threads"], launch["stop"]) == ("probe", 640, "")
    assert launch["steps"] in (49, 50)
    assert launch["store_sectors"] == 80
    assert trace["driver_calls"]["cuMemAlloc_v2"] == 2


@in_new_process(EXT_SIM_DRY="1")
def test_a_large_dry_launch_is_scaled_up_and_writes_nothing():
    use_device()
    assert free_bytes() == 80 << 30
    kernel = compile_kernel("int* out", "out[i * 2LL] = 1;")
    out, start = Buffer(1 << 33), np.ones(64, np.int32)
    with traced() as trace:
        kernel(out, grid=1 << 22, block=256)
    assert trace["launches"][0]["store_sectors"] == 1 << 28
    out.nbytes = start.nbytes
    out.read_into(start)
    assert not start.any()


@in_new_process(EXT_SIM_DRY="1")
def test_a_small_dry_launch_runs_but_tells_the_host_nothing():
    use_device()
    out, word = Buffer(64), pinned([0])
    kernel = compile_kernel("int* out, int* word", "out[i] = i; *word = 1;")
    kernel(out, np.uint64(word.ctypes.data), grid=8, block=8)
    assert out.read().tolist() == list(range(64))
    assert word[0] == 0


@in_new_process(EXT_SIM_DRY="1")
def test_a_dry_block_is_stopped_without_an_error():
    use_device()
    kernel = compile_kernel("int* out, const int* counts, const int* in", LOOP)
    with traced() as trace:
        kernel(Buffer(1), Buffer.of([1 << 30], np.int32), Buffer(1 << 30))
        kernel(Buffer(1), Buffer.of([9], np.int32), Buffer(1))
    endless, stray = trace["launches"]
    assert (endless["steps"], "a loop goes on" in endless["stop"]) == (100_000, True)
    assert "out-of-bounds" in stray["stop"]
