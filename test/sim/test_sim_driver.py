"""Initialization, devices, contexts and the failures that tests can ask for."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_size_t
from pathlib import Path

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
    library,
    new_stream,
    record_event,
    status_of,
    use_device,
)
from sim_process import in_new_process, run_python

MULTIPROCESSORS, CAPABILITY_MAJOR, CAPABILITY_MINOR = 16, 75, 76


def attribute(number):
    return get("cuDeviceGetAttribute", number, 0, result=c_int)


@in_new_process()
def test_the_default_device():
    assert get("cuDriverGetVersion", result=c_int) == 13020
    with fails_with(Status.NOT_INITIALIZED):
        get("cuDeviceGetCount")
    use_device()
    name, least, greatest = ctypes.create_string_buffer(64), c_int(), c_int()
    call("cuDeviceGetName", name, len(name), 0)
    call("cuCtxGetStreamPriorityRange", byref(least), byref(greatest))
    assert name.value == b"Simulated GPU 0"
    assert (least.value, greatest.value) == (0, -5)
    assert get("cuDeviceGetCount", result=c_int) == 1
    assert get("cuDeviceTotalMem_v2", 0, result=c_size_t) == 4 * 2**30
    assert [*map(attribute, [MULTIPROCESSORS, CAPABILITY_MAJOR, CAPABILITY_MINOR])] == [132, 9, 9]
    with fails_with(Status.INVALID_DEVICE):
        get("cuDeviceGet", 1)


@in_new_process(EXT_SIM_CAPABILITY="120", EXT_SIM_DRIVER_VERSION="12040")
def test_another_device_and_driver():
    use_device()
    assert (attribute(CAPABILITY_MAJOR), attribute(CAPABILITY_MINOR)) == (12, 0)
    assert get("cuDriverGetVersion", result=c_int) == 12040


@in_new_process(EXT_SIM_DEVICES="0")
def test_no_device():
    assert status_of("cuInit", 0) == Status.NO_DEVICE


@pytest.mark.parametrize(("name", "value"), [("EXT_SIM_MEMORY", "4G"), ("EXT_SIM_FAIL", "cuInit")])
def test_malformed_settings_fail_initialization(name, value):
    process = run_python("import sim_cuda; sim_cuda.use_device()", **{name: value})
    assert name in process.stderr
    assert "cuInit: INVALID_VALUE" in process.stderr


def test_error_texts():
    text = c_char_p()
    for status in Status:
        call("cuGetErrorName", status, byref(text))
        assert text.value.decode() == ("CUDA_ERROR_" if status else "CUDA_") + status.name
    call("cuGetErrorString", Status.OUT_OF_MEMORY, byref(text))
    assert text.value == b"out of memory"
    assert status_of("cuGetErrorName", 12345, byref(text)) == Status.INVALID_VALUE


def test_a_new_thread_has_no_context():
    context = use_device()
    kernel, stream = compile_kernel("", ""), new_stream()

    def in_thread():
        assert get("cuCtxGetCurrent") is None
        for action in [lambda: Buffer(1), kernel, lambda: call("cuStreamSynchronize", stream)]:
            with fails_with(Status.INVALID_CONTEXT):
                action()
        call("cuCtxSetCurrent", context)
        kernel()
        return get("cuCtxGetCurrent")

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(in_thread).result() == context


@in_new_process()
def test_fork_works_only_before_initialization():
    def status_in_child():
        child = os.fork()
        if child == 0:
            os._exit(status_of("cuInit", 0))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert status_in_child() == Status.SUCCESS
    use_device()
    assert status_in_child() == Status.NOT_INITIALIZED
    assert status_of("cuCtxSynchronize") == Status.SUCCESS


@in_new_process(EXT_SIM_DEVICES="2")
def test_two_devices_have_their_own_memory_and_streams():
    first = use_device(0)
    source, stream = Buffer(4, np.uint8), new_stream()
    source.fill_bytes(7, stream)
    filled = record_event(stream)
    second = use_device(1)
    assert free_bytes() == 4 * 2**30

    target = Buffer(4, np.uint8)
    call("cuMemcpyPeerAsync", target.address, second, source.address, first, 4, None)
    assert target.read().tolist() == [255] * 4
    call("cuStreamWaitEvent", None, filled, 0)
    call("cuMemcpyPeerAsync", target.address, second, source.address, first, 4, None)
    assert target.read().tolist() == [7] * 4
    with fails_with(Status.INVALID_VALUE):
        call("cuMemcpyPeerAsync", target.address, first, source.address, second, 4, None)


@in_new_process(EXT_SIM_DEVICES="2")
def test_handles_belong_to_their_context():
    use_device(0)
    kernel, stream = compile_kernel("", ""), new_stream()
    use_device(1)
    for action in [
        kernel,
        lambda: compile_kernel("", "")(stream=stream),
        lambda: record_event(stream),
        lambda: call("cuStreamSynchronize", 12345),
    ]:
        with fails_with(Status.INVALID_HANDLE):
            action()


@in_new_process(EXT_SIM_FAIL="cuMemAlloc_v2:2:2")
def test_the_nth_call_fails():
    use_device()
    statuses = [status_of("cuMemAlloc_v2", byref(c_size_t()), 4) for _ in range(3)]
    assert statuses == [Status.SUCCESS, Status.OUT_OF_MEMORY, Status.SUCCESS]


def test_the_next_call_fails_once_and_does_nothing():
    use_device()
    kernel, total = compile_kernel("int* total", "*total += 1;"), Buffer.of([0], np.int32)
    library.extSimFailNext(b"cuLaunchKernel", Status.LAUNCH_FAILED)
    with fails_with(Status.LAUNCH_FAILED):
        kernel(total)
    kernel(total)
    assert total.read()[0] == 1


@pytest.mark.parametrize(("given", "seen"), [({}, "cuda"), ({"TORCH_EXT_TARGET": "host"}, "host")])
def test_the_run_script_adds_only_its_environment(given, seen, tmp_path):
    command = [Path(__file__).with_name("run"), "sh", "-c", "echo $TORCH_EXT_TARGET; exit 3"]
    environment = {"PATH": os.environ["PATH"], **given}
    process = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )
    assert (process.returncode, process.stdout, process.stderr) == (3, f"{seen}\n", "")
