"""Work runs as late as the API allows, so that missing synchronization shows."""

from concurrent.futures import ThreadPoolExecutor
from ctypes import c_float

import numpy as np
import pytest
from sim_cuda import (
    DISABLE_TIMING,
    NON_BLOCKING,
    Buffer,
    Status,
    call,
    compile_kernel,
    fails_with,
    get,
    new_stream,
    pinned,
    record_event,
    status_of,
    synchronize,
    use_device,
)


def setup_function():
    use_device()
    synchronize()


def queue_flag(stream):
    """Queues work that changes the returned flag from 0 to 1."""
    flag = pinned([0], np.uint8)
    call("cuMemsetD8Async", flag.ctypes.data, 1, 1, stream)
    return flag


def test_a_copy_to_pinned_memory_needs_a_synchronize():
    stream, host = new_stream(), pinned([0])
    Buffer.of([5], np.int32).read_into(host, stream)
    assert host[0] == 0
    call("cuStreamSynchronize", stream)
    assert host[0] == 5


def test_pinned_memory_reused_too_early_corrupts_the_copy():
    buffer, host = Buffer(1), pinned([5])
    buffer.write(host)
    host[0] = 6
    assert buffer.read()[0] == 6


def test_pageable_memory_is_done_with_when_the_call_returns():
    buffer, host = Buffer(1), np.int32([5])
    buffer.write(host)
    host[0] = 6
    buffer.read_into(host)
    assert host[0] == 5


def test_arguments_are_copied_at_the_launch():
    kernel, buffer = compile_kernel("int* out, int at", "out[at] = at;"), Buffer(3)
    for at in range(3):
        kernel(buffer, at)
    assert buffer.read().tolist() == [0, 1, 2]


def test_synchronizing_one_stream_leaves_the_others():
    streams = [new_stream(), new_stream(), None]
    flags = [queue_flag(stream) for stream in streams]
    call("cuStreamSynchronize", streams[1])
    assert [flag[0] for flag in flags] == [0, 1, 0]


@pytest.mark.parametrize(("waits", "expected"), [(True, 1), (False, 255)])
def test_a_consumer_overtakes_its_producer_unless_it_waits(waits, expected):
    producer, consumer = new_stream(), new_stream()
    buffer, host = Buffer(1, np.uint8), pinned([0], np.uint8)
    buffer.fill_bytes(1, producer)
    if waits:
        call("cuStreamWaitEvent", consumer, record_event(producer), 0)
    buffer.read_into(host, consumer)
    synchronize()
    assert host[0] == expected


def test_a_block_reused_on_another_stream_corrupts_its_reader():
    block, host = Buffer.of([1], np.uint8), pinned([0], np.uint8)
    block.read_into(host, new_stream())
    block.fill_bytes(2, new_stream())
    synchronize()
    assert host[0] == 2


@pytest.mark.parametrize(("flags", "expected"), [(0, 1), (NON_BLOCKING, 255)])
@pytest.mark.parametrize("null_stream_first", [True, False])
def test_only_blocking_streams_are_ordered_with_the_null_stream(null_stream_first, flags, expected):
    stream, buffer = new_stream(flags), Buffer(1, np.uint8)
    writer, reader = (None, stream) if null_stream_first else (stream, None)
    buffer.fill_bytes(1, writer)
    assert buffer.read(reader)[0] == expected


def test_an_event_covers_only_earlier_work():
    before = queue_flag(None)
    event = record_event(None)
    after = queue_flag(None)
    call("cuEventSynchronize", event)
    assert (before[0], after[0]) == (1, 0)


def test_a_wait_outlasts_recording_again_and_destruction():
    producer, consumer = new_stream(), new_stream()
    before = queue_flag(producer)
    event = record_event(producer)
    call("cuStreamWaitEvent", consumer, event, 0)
    after = queue_flag(producer)
    call("cuEventRecord", event, producer)
    call("cuEventDestroy_v2", event)
    call("cuStreamSynchronize", consumer)
    assert (before[0], after[0]) == (1, 0)
    assert status_of("cuEventQuery", event) == Status.INVALID_HANDLE


@pytest.mark.parametrize("query", ["cuStreamQuery", "cuEventQuery"])
def test_polling_is_refused_at_first_but_ends(query):
    stream = new_stream()
    for _ in range(2):
        flag = queue_flag(stream)
        handle = stream if query == "cuStreamQuery" else record_event(stream)
        answers = [(status_of(query, handle), flag[0]) for _ in range(5)]
        assert answers == [(Status.NOT_READY, 0)] * 3 + [(Status.SUCCESS, 1)] * 2


def test_idle_streams_and_unrecorded_events_are_ready():
    assert status_of("cuStreamQuery", new_stream()) == Status.SUCCESS
    assert status_of("cuEventQuery", get("cuEventCreate", 0)) == Status.SUCCESS


def test_elapsed_time_needs_two_finished_timed_events():
    start, end, untimed = record_event(None), record_event(None), record_event(None, DISABLE_TIMING)
    with fails_with(Status.NOT_READY):
        get("cuEventElapsedTime_v2", start, end)
    synchronize()
    assert get("cuEventElapsedTime_v2", start, end, result=c_float) >= 0
    for other in [untimed, get("cuEventCreate", 0)]:
        with fails_with(Status.INVALID_HANDLE):
            get("cuEventElapsedTime_v2", start, other)


def test_freeing_waits_for_queued_work():
    flag = queue_flag(new_stream())
    call("cuMemFree_v2", Buffer(1).address)
    assert flag[0] == 1


def test_a_full_queue_runs_its_oldest_work():
    flag, buffer = queue_flag(None), Buffer(1)
    for _ in range(1023):
        buffer.fill_bytes(0)
    assert flag[0] == 0
    buffer.fill_bytes(0)
    assert flag[0] == 1


def test_threads_share_the_driver():
    kernel = compile_kernel("int* total, int step", "atomicAdd(total, step);")

    def work(step):
        use_device()
        stream, total = new_stream(), Buffer.of([0], np.int32)
        for _ in range(50):
            kernel(total, step, block=64, stream=stream)
        return total.read(stream)[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [3200 * step for step in range(8)]
