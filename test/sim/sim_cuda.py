"""The simulator's driver API, through ctypes."""

import contextlib
import ctypes
import enum
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from sim_nvrtc import to_ptx

try:
    library = ctypes.CDLL("libcuda.so.1")
    library.extSimCounter.restype = c_uint64
except (OSError, AttributeError):
    pytest.skip("needs the simulator: start pytest with test/sim/run", allow_module_level=True)

NON_BLOCKING = 1
DISABLE_TIMING = 2
PORTABLE_AND_MAPPED = 3


class Status(enum.IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_BINARY_FOR_GPU = 209
    INVALID_PTX = 218
    UNSUPPORTED_PTX_VERSION = 222
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILED = 719


class DriverError(Exception):
    def __init__(self, entry_point, status):
        super().__init__(f"{entry_point}: {status.name}")


@contextlib.contextmanager
def fails_with(status):
    with pytest.raises(DriverError, match=f": {status.name}$"):
        yield


def status_of(entry_point, *arguments):
    # Addresses and sizes would be cut to 32 bits as plain ints.
    widened = [c_uint64(value) if isinstance(value, int) else value for value in arguments]
    return Status(getattr(library, entry_point)(*widened))


def call(entry_point, *arguments):
    status = status_of(entry_point, *arguments)
    if status != Status.SUCCESS:
        raise DriverError(entry_point, status)


def get(entry_point, *arguments, result=c_void_p):
    """Calls an entry point whose first argument receives its result."""
    value = result()
    call(entry_point, byref(value), *arguments)
    return value.value


def use_device(ordinal=0):
    call("cuInit", 0)
    context = get("cuDevicePrimaryCtxRetain", ordinal)
    call("cuCtxSetCurrent", context)
    return context


def synchronize():
    call("cuCtxSynchronize")


def new_stream(flags=NON_BLOCKING):
    return get("cuStreamCreateWithPriority", flags, 0)


def record_event(stream, flags=0):
    event = get("cuEventCreate", flags)
    call("cuEventRecord", event, stream)
    return event


def free_bytes():
    return get("cuMemGetInfo_v2", byref(c_size_t()), result=c_size_t)


def counter(name):
    return library.extSimCounter(name.encode())


def pinned(values, dtype=np.int32):
    """An array in pinned host memory."""
    values = np.asarray(values, dtype)
    address = get("cuMemHostAlloc", values.nbytes, PORTABLE_AND_MAPPED)
    array = np.frombuffer((ctypes.c_char * values.nbytes).from_address(address), dtype)
    array[:] = values
    return array


class Buffer:
    """A one-dimensional array in device memory."""

    def __init__(self, count, dtype=np.int32):
        self.count = count
        self.dtype = np.dtype(dtype)
        self.nbytes = count * self.dtype.itemsize
        self.address = get("cuMemAlloc_v2", self.nbytes)

    @classmethod
    def of(cls, values, dtype=None):
        values = np.ascontiguousarray(values, dtype)
        buffer = cls(values.size, values.dtype)
        buffer.write(values)
        synchronize()
        return buffer

    def write(self, array, stream=None):
        call("cuMemcpyHtoDAsync_v2", self.address, array.ctypes.data, self.nbytes, stream)

    def read_into(self, array, stream=None):
        call("cuMemcpyDtoHAsync_v2", array.ctypes.data, self.address, self.nbytes, stream)

    def read(self, stream=None):
        array = np.empty(self.count, self.dtype)
        self.read_into(array, stream)
        call("cuStreamSynchronize", stream)
        return array

    def fill_bytes(self, value, stream=None):
        call("cuMemsetD8Async", self.address, value, self.nbytes, stream)


def _argument_bytes(argument):
    if isinstance(argument, Buffer):
        argument = np.uint64(argument.address)
    elif isinstance(argument, int):
        argument = np.int32(argument)
    return ctypes.create_string_buffer(argument.tobytes())


def _three_dimensions(size):
    return (size, 1, 1) if isinstance(size, int) else size


class Kernel:
    """Takes Buffers for pointers, Python ints for int, and NumPy values for anything else."""

    def __init__(self, image, name="probe"):
        self.function = get("cuModuleGetFunction", get("cuModuleLoadData", image), name.encode())

    def __call__(self, *arguments, grid=1, block=1, shared=0, stream=None):
        values = [_argument_bytes(argument) for argument in arguments]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = (*_three_dimensions(grid), *_three_dimensions(block), shared)
        call("cuLaunchKernel", self.function, *sizes, stream, pointers, None)


def compile_kernel(parameters, body, prelude="", attributes=""):
    """Compiles a kernel named probe, in whose body `t` is threadIdx.x and `i` the global index."""
    source = f"""
        {prelude}
        extern "C" __global__ void {attributes} probe({parameters}) {{
          const int t = threadIdx.x;
          const int i = blockIdx.x * blockDim.x + t;
          {body}
        }}"""
    return Kernel(to_ptx(source))


def map_kernel(kernel, result_dtype, *inputs):
    """Runs kernel(count, result, *inputs) with a thread for each element."""
    count = len(inputs[0])
    result = Buffer(count, result_dtype)
    kernel(count, result, *map(Buffer.of, inputs), grid=-(-count // 256), block=256)
    return result.read()
