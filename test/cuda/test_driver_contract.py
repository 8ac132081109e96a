"""What the CUDA target may and may not ask of the driver, and what it offers other CUDA code."""

import ctypes

import pytest
import torch
from forked import result_of
from harness import DEVICE, assert_same_values, cases
from processes import ON_SIMULATOR, TWO_DEVICES
from tracing import trace

pytestmark = pytest.mark.skipif(torch.ext.target() != "cuda", reason="needs the CUDA target")
on_simulator = pytest.mark.skipif(not ON_SIMULATOR, reason="needs the simulator")

WAITS = ("cuStreamSynchronize", "cuEventSynchronize")


@cases("size", [1000, 5 << 20])
def test_a_pageable_upload_neither_waits_nor_flushes(size):
    program = """
        doubled = x * 2
        arrived = batch.to(device, non_blocking=True)
        result = doubled + arrived
        del doubled
        result
    """
    counts = trace(f"x, batch = randn({size}), torch.ones({size})", program)
    assert len(counts.launches) == 1
    assert not counts.driver_calls.keys() & WAITS
    assert counts.driver_calls["cuCtxSynchronize"] == 1  # the trace's own
    assert counts.driver_allocations == 0


def test_uploads_of_many_blocks_arrive_whole():
    source = torch.arange(2_500_001)
    first = source.to(DEVICE, non_blocking=True)
    second = source.neg_().to(DEVICE, non_blocking=True)
    assert_same_values(first, -source)
    assert_same_values(second, source)


@on_simulator
def test_an_upload_goes_on_without_pinned_memory():
    code = """
        import ctypes
        torch.ones(1).ext()
        for _ in range(4):
            ctypes.CDLL("libcuda.so.1").extSimFailNext(b"cuMemHostAlloc", 2)
        result = torch.arange(4).to("ext", non_blocking=True).tolist()
    """
    assert result_of(code) == [0, 1, 2, 3]


@on_simulator
def test_each_stream_has_a_workspace_for_cublas():
    code = """
        x = torch.ones(64, 64).ext()
        out, result = torch.empty_like(x), []
        for stream in [None, None, torch.ext.Stream()]:
            torch.ext.synchronize()
            free = torch.ext.mem_get_info()[0]
            with torch.ext.stream(stream):
                assert torch.mm(x, x, out=out).cpu().unique().tolist() == [64]
            result.append((free - torch.ext.mem_get_info()[0]) >> 20)
    """
    assert result_of(code) == [32, 0, 32]


@on_simulator
def test_a_copy_between_gpus_does_not_pass_the_host():
    code = """
        import ctypes, json
        simulator = ctypes.CDLL("libcuda.so.1")
        simulator.extSimStopTrace.restype = ctypes.c_char_p
        x = torch.arange(9).to("ext:0")
        simulator.extSimStartTrace()
        copies = [x.to("ext:1", non_blocking=True) for _ in range(2)]
        calls = json.loads(simulator.extSimStopTrace())["driver_calls"]
        result = calls, copies[1].tolist()
    """
    calls, values = result_of(code, **TWO_DEVICES)
    assert values == list(range(9))
    assert {name for name in calls if "Memcpy" in name} == {"cuMemcpyPeerAsync"}
    assert calls["cuCtxEnablePeerAccess"] == 1
    assert not calls.keys() & WAITS


def fill_by_driver(address, byte, count, stream):
    """As foreign code would, in the device's primary context."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    arguments = ctypes.c_uint64(address), byte, ctypes.c_size_t(count), ctypes.c_void_p(stream)
    assert driver.cuMemsetD8Async(*arguments) == 0
    assert driver.cuCtxSetCurrent(None) == 0


@cases("is_default", [True, False])
def test_foreign_work_on_a_native_handle_keeps_its_place(is_default):
    stream = torch.ext.default_stream() if is_default else torch.ext.Stream()
    with torch.ext.stream(stream):
        x = torch.ones(8, dtype=torch.uint8, device=DEVICE)
        before = x + 1
        handle = stream.native_handle
        fill_by_driver(x.data_ptr(), 7, 4, handle)
        assert (before + x).tolist() == [9] * 4 + [3] * 4
    assert (handle == 0) == is_default


def test_the_array_interface_leads_to_computed_memory():
    x = torch.arange(12, dtype=torch.int16, device=DEVICE).view(3, 4)
    interface = x[1:].t().__cuda_array_interface__
    address, is_read_only = interface.pop("data")
    assert (address, is_read_only) == (x.data_ptr() + 8, False)
    assert interface == {
        "version": 3,
        "shape": (4, 2),
        "strides": (2, 8),
        "typestr": "<i2",
        "stream": None,
    }
    # From now on no work on it waits in the window, where foreign work would overtake it.
    before = x[1] + 1
    fill_by_driver(address, 0, 4, 0)
    assert (before.tolist(), x[1].tolist()) == ([5, 6, 7, 8], [0, 0, 6, 7])


@cases("dtype", [torch.bool, torch.uint8, torch.int64, torch.half, torch.double, torch.cfloat])
def test_the_array_interface_names_dtypes_as_numpy_does(dtype):
    x = torch.empty(0, 2, dtype=dtype)
    interface = x.to(DEVICE).__cuda_array_interface__
    assert interface["typestr"] == x.numpy().dtype.str
    assert (interface["data"], interface["strides"]) == ((0, False), None)


def test_what_the_array_interface_cannot_describe_is_refused():
    x = torch.ones(2, dtype=torch.cfloat).to(DEVICE)
    for tensor in (x.conj(), x.clone().requires_grad_()):
        with pytest.raises(RuntimeError, match="Use detach"):
            tensor.__cuda_array_interface__  # noqa: B018
    assert not hasattr(x.cpu(), "__cuda_array_interface__")
    assert not hasattr(
        torch._subclasses.FakeTensorMode().from_tensor(x), "__cuda_array_interface__"
    )
    assert not hasattr(torch.ones(2).to(torch.float8_e5m2).to(DEVICE), "__cuda_array_interface__")
