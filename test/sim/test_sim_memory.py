"""Allocation and copies."""

import signal

import numpy as np
import pytest
from sim_cuda import (
    Buffer,
    Status,
    call,
    compile_kernel,
    fails_with,
    free_bytes,
    get,
    pinned,
    status_of,
    synchronize,
    use_device,
)
from sim_process import in_new_process, run_python


def setup_module():
    use_device()


def test_memory_starts_poisoned():
    assert np.isnan(Buffer(100_000, np.float32).read()).all()


def test_a_partial_write_leaves_the_rest_poisoned():
    buffer = Buffer(200_000, np.uint8)
    call("cuMemsetD8Async", buffer.address + 65_000, 7, 1000, None)
    expected = np.full(buffer.count, 255)
    expected[65_000:66_000] = 7
    np.testing.assert_array_equal(buffer.read(), expected)


def test_the_host_cannot_read_device_memory():
    code = "import ctypes, sim_cuda as s; s.use_device(); ctypes.string_at(s.Buffer(1).address, 4)"
    assert run_python(code).returncode == -signal.SIGSEGV


@in_new_process(EXT_SIM_MEMORY="4096")
def test_memory_runs_out_and_comes_back():
    use_device()
    first = Buffer(3072, np.uint8)
    assert free_bytes() == 1024
    with fails_with(Status.OUT_OF_MEMORY):
        Buffer(1025, np.uint8)
    call("cuMemFree_v2", first.address)
    assert free_bytes() == 4096
    assert Buffer(4096, np.uint8).address % 256 == 0


def test_bad_allocations_and_frees():
    buffer, host = Buffer(4), pinned([0])
    with fails_with(Status.INVALID_VALUE):
        Buffer(0)
    assert status_of("cuMemFree_v2", buffer.address + 4) == Status.INVALID_VALUE
    assert status_of("cuMemFree_v2", host.ctypes.data) == Status.INVALID_VALUE
    assert status_of("cuMemFreeHost", buffer.address) == Status.INVALID_VALUE
    for free, address in [("cuMemFree_v2", buffer.address), ("cuMemFreeHost", host.ctypes.data)]:
        assert status_of(free, address) == Status.SUCCESS
        assert status_of(free, address) == Status.INVALID_VALUE


def test_copy_within_a_device():
    buffer = Buffer.of(range(6), np.int32)
    call("cuMemcpyDtoDAsync_v2", buffer.address + 16, buffer.address + 4, 8, None)
    assert buffer.read().tolist() == [0, 1, 2, 3, 1, 2]


@pytest.mark.parametrize("host", [lambda: np.zeros(8, np.int32), lambda: pinned([0] * 8)])
def test_bad_ranges(host):
    array = host()
    on_host, small, large = array.ctypes.data, Buffer(4).address, Buffer(8).address
    for arguments in [
        ("cuMemcpyHtoDAsync_v2", small, on_host, 17),
        ("cuMemcpyHtoDAsync_v2", small, large, 4),
        ("cuMemcpyDtoHAsync_v2", on_host, small + 4, 16),
        ("cuMemcpyDtoDAsync_v2", large, small, 17),
        ("cuMemcpyDtoDAsync_v2", large + 4, large, 8),
        ("cuMemsetD8Async", small, 0, 17),
    ]:
        assert status_of(*arguments, None) == Status.INVALID_VALUE, arguments


def test_kernels_reach_pinned_memory():
    flag = pinned([0])
    address = get("cuMemHostGetDevicePointer_v2", flag.ctypes.data, 0)
    compile_kernel("int* flag", "*flag = 7;")(np.uint64(address))
    assert flag[0] == 0
    synchronize()
    assert flag[0] == 7


def test_pageable_memory_has_no_device_pointer():
    pageable = np.zeros(1)
    with fails_with(Status.INVALID_VALUE):
        get("cuMemHostGetDevicePointer_v2", pageable.ctypes.data, 0)
