"""Each of the detectors in kernels, shown a kernel that has its fault."""

import re

import pytest
from sim_cuda import (
    Buffer,
    Status,
    call,
    compile_kernel,
    fails_with,
    status_of,
    synchronize,
    use_device,
)
from sim_process import captured_report, in_new_process

SHARED = "__shared__ volatile int cells[64], neighbour[64]; neighbour[t] = 0;"

# The kernels run 64 threads. `data` holds 64 ints, and `one` is 1.
FAULTS = {
    "store past the end": (
        "data[t + one] = 0;",
        Status.ILLEGAL_ADDRESS,
        r"out-of-bounds global store of 4 bytes at 0x\w+, at offset 256 of an allocation of 256"
        r" bytes on device 0; block \(0,0,0\), thread \(63,0,0\), PTX line \d+",
    ),
    "load before the start": (
        "data[t] = data[t - one];",
        Status.ILLEGAL_ADDRESS,
        r"out-of-bounds global load .* thread \(0,0,0\)",
    ),
    "null pointer": (
        "atomicAdd((int*)(one - 1ll), 1);",
        Status.ILLEGAL_ADDRESS,
        "out-of-bounds global atomic of 4 bytes at 0x0, in no allocation",
    ),
    "misaligned vector": (
        "*(int4*)(data + one) = make_int4(t, t, t, t);",
        Status.MISALIGNED_ADDRESS,
        "misaligned global store of 16 bytes",
    ),
    "shared overrun": (
        SHARED + "cells[t + one] = 0;",
        Status.ILLEGAL_ADDRESS,
        r"out-of-bounds shared store .* thread \(63,0,0\)",
    ),
    "dynamic shared memory not asked for": (
        "extern __shared__ int cells[]; cells[t] = 0;",
        Status.ILLEGAL_ADDRESS,
        "out-of-bounds shared store",
    ),
    "local overrun": (
        "volatile int cells[4] = {}; data[t] = cells[4 * one];",
        Status.ILLEGAL_ADDRESS,
        "out-of-bounds local load",
    ),
    "parameter overrun": (
        "data[t] = (&one)[one];",
        Status.ILLEGAL_ADDRESS,
        "out-of-bounds parameter load",
    ),
    "load after store": (
        SHARED + "cells[t] = t; data[t] = cells[t % 32];",
        Status.LAUNCH_FAILED,
        r"race in a shared load .* since the store by thread 0; .* thread \(32,0,0\)",
    ),
    "store after load": (
        SHARED + "data[t] = cells[0]; if (t == 63) cells[0] = 1;",
        Status.LAUNCH_FAILED,
        "race in a shared store .* since the load",
    ),
    "store after store": (
        SHARED + "cells[t / 2] = t;",
        Status.LAUNCH_FAILED,
        "race in a shared store .* since the store",
    ),
    "load after atomic": (
        SHARED + "atomicAdd((int*)cells, 1); data[t] = cells[0];",
        Status.LAUNCH_FAILED,
        "race in a shared load .* since the atomic",
    ),
    "warp assumed to run in lockstep": (
        SHARED + "cells[t] = t; data[t] = cells[t ^ 1];",
        Status.LAUNCH_FAILED,
        "race in a shared load",
    ),
    "__syncwarp for __syncthreads": (
        SHARED + "data[t] = cells[0]; __syncwarp(); if (t == 63) cells[0] = 1;",
        Status.LAUNCH_FAILED,
        "race in a shared store",
    ),
    "barrier that some threads skip": (
        "if (t < 40) __syncthreads(); data[t] = 0;",
        Status.LAUNCH_FAILED,
        "divergent barrier: 40 of 64 threads reach it",
    ),
    "two different barriers": (
        "if (t < 32) __syncthreads(); else data[t] = __syncthreads_or(t);",
        Status.LAUNCH_FAILED,
        "divergent barrier: 32 of 64",
    ),
    "shuffle that some lanes skip": (
        "if (t % 2) data[t] = __shfl_sync(~0u, t, 1); __syncthreads();",
        Status.LAUNCH_FAILED,
        "divergent warp",
    ),
    "lane missing from its own mask": (
        "data[t] = __shfl_sync(0xffff, t, 1);",
        Status.ILLEGAL_INSTRUCTION,
        r"the mask 0xffff leaves out .* thread \(16,0,0\)",
    ),
    "trap": ("if (t == 5) __trap();", Status.LAUNCH_FAILED, r"trap; .* thread \(5,0,0\)"),
}


def report_of_synchronize(status):
    with captured_report() as report, fails_with(status):
        synchronize()
    return report.text


@pytest.mark.parametrize("fault", FAULTS)
@in_new_process()
def test_fault_is_reported_and_sticky(fault):
    body, status, pattern = FAULTS[fault]
    use_device()
    compile_kernel("int* data, const __grid_constant__ int one", body)(Buffer(64), 1, block=64)
    report = report_of_synchronize(status)
    assert re.search(f"kernel probe: {pattern}", report), report
    assert status_of("cuStreamQuery", None) == status
    with fails_with(status):
        Buffer(1)


@in_new_process()
def test_use_after_free():
    use_device()
    stale = Buffer(1)
    call("cuMemFree_v2", stale.address)
    assert Buffer(1).address != stale.address
    compile_kernel("int* data", "*data = 0;")(stale)
    assert "in no allocation" in report_of_synchronize(Status.ILLEGAL_ADDRESS)


@in_new_process()
def test_pageable_memory_is_out_of_reach():
    use_device()
    buffer = Buffer(1)
    pageable = buffer.read()
    buffer.address = pageable.ctypes.data
    compile_kernel("int* data", "*data = 0;")(buffer)
    assert "out-of-bounds global store" in report_of_synchronize(Status.ILLEGAL_ADDRESS)


@in_new_process(EXT_SIM_DEVICES="2")
def test_other_devices_memory_is_out_of_reach():
    use_device(1)
    remote = Buffer(1)
    use_device(0)
    compile_kernel("int* data", "*data = 0;")(remote)
    assert "cross-device global store" in report_of_synchronize(Status.ILLEGAL_ADDRESS)
