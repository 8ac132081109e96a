"""The stand-in for cuBLAS: what it computes, and the mistakes that it refuses."""

import ctypes
import os
from ctypes import byref, c_int64, c_void_p

import numpy as np
import pytest
from sim_cuda import Buffer, Status, call, fails_with, new_stream, synchronize, use_device
from sim_process import captured_report, in_new_process

cublas = ctypes.CDLL(os.environ["TORCH_EXT_CUBLAS"])
cublas.cublasGetStatusName.restype = ctypes.c_char_p

TYPES = {"float32": 0, "float64": 1, "float16": 2, "complex64": 4, "complex128": 5}
BFLOAT16 = 14
COMPUTE_32F, COMPUTE_64F, COMPUTE_TF32 = 68, 70, 77
NO_REDUCED_PRECISION = 16
OPERATIONS = {"N": lambda x: x, "T": lambda x: x.mT, "C": lambda x: x.mT.conj()}


def new_handle(mode=NO_REDUCED_PRECISION):
    handle = c_void_p()
    assert cublas.cublasCreate_v2(byref(handle)) == 0
    assert cublas.cublasSetMathMode(handle, mode) == 0
    return handle


@pytest.fixture
def handle():
    use_device()
    return new_handle()


def gemm(handle, a, b, c, operations="NN", alpha=1, beta=0, **changes):
    """Takes batches of matrices. Returns the status's name, and the buffer of C."""
    is_double = c.dtype in (np.float64, np.complex128)
    scales = np.array([alpha, beta], np.promote_types(c.dtype, np.float32))
    buffers = [Buffer.of(x.mT) for x in (a, b, c)]

    def matrix(name, x, buffer):
        return {
            name: buffer.address,
            f"{name}_type": TYPES.get(x.dtype.name, BFLOAT16),
            f"ld{name}": x.shape[1],
            f"{name}_stride": x[0].size if len(x) > 1 else 0,
        }

    arguments = {
        "a_operation": "NTC".index(operations[0]),
        "b_operation": "NTC".index(operations[1]),
        "m": c.shape[1],
        "n": c.shape[2],
        "k": OPERATIONS[operations[0]](a).shape[2],
        "alpha_pointer": scales.ctypes.data,
        **matrix("a", a, buffers[0]),
        **matrix("b", b, buffers[1]),
        "beta_pointer": scales[1:].ctypes.data,
        **matrix("c", c, buffers[2]),
        "batches": len(c),
        "compute": COMPUTE_64F if is_double else COMPUTE_32F,
        "algorithm": -1,
    } | changes
    status = cublas.cublasGemmStridedBatchedEx_64(handle, *map(c_int64, arguments.values()))
    return cublas.cublasGetStatusName(status).decode().removeprefix("CUBLAS_STATUS_"), buffers[2]


def product(handle, a, b, c, *args, **kwargs):
    status, buffer = gemm(handle, a, b, c, *args, **kwargs)
    assert status == "SUCCESS"
    return buffer.read().reshape(c.mT.shape).mT


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize("operations", ["NN", "TN", "NC", "CT"])
@pytest.mark.parametrize("dtype", TYPES)
def test_products(handle, dtype, operations):
    generator = np.random.default_rng(0)
    unit = 1j if "complex" in dtype else 1

    def integers(*shape):
        parts = generator.integers(-3, 4, (2, *shape))
        return (parts[0] + unit * parts[1]).astype(dtype)

    a, b, c = integers(2, 3, 4), integers(1, 4, 5), integers(2, 3, 5)
    stored = [OPERATIONS[name](x) for name, x in zip(operations, (a, b), strict=True)]
    result = product(handle, *stored, c, operations, alpha=2 * unit, beta=-3)
    np.testing.assert_array_equal(result, 2 * unit * (a @ b) - 3 * c)


def test_bfloat16(handle):
    def bits(value, *shape):
        return ((value * ones(*shape)).view(np.uint32) >> 16).astype(np.uint16)

    assert product(handle, bits(1.5, 1, 1, 3), bits(-2, 1, 3, 1), bits(0, 1, 1, 1)) == bits(-9, 1)


def test_a_factor_of_zero_leaves_its_matrices_unread(handle):
    one = ones(1, 1, 1)
    assert product(handle, one, one, one * np.nan, beta=0) == 1
    assert product(handle, one * np.nan, one, one, alpha=0, beta=2) == 2


def test_tf32_drops_bits(handle):
    one = ones(1, 1, 1)
    a = one + 2**-10 + 2**-12
    assert product(handle, a, one, one) == a
    assert product(handle, a, one, one, compute=COMPUTE_TF32) == 1 + 2**-10


def test_half_sums_lose_precision_unless_that_is_disallowed(handle):
    a, b = ones(1, 1, 4096, dtype=np.float16), ones(1, 4096, 1, dtype=np.float16) / 64
    b[0, 0] = 1024
    c = ones(1, 1, 1, dtype=np.float16)
    assert product(handle, a, b, c) == 1088
    assert product(new_handle(mode=0), a, b, c) < 1088


def test_runs_in_the_order_of_its_stream(handle):
    stream = new_stream()
    assert cublas.cublasSetStream_v2(handle, c_void_p(stream)) == 0
    _, c = gemm(handle, ones(1, 1, 3), ones(1, 3, 1), ones(1, 1, 1))
    assert c.read() == 1
    assert c.read(stream) == 3


@pytest.mark.parametrize(
    "changes, status",
    [
        ({"lda": 2}, "INVALID_VALUE"),
        ({"a_operation": 1}, "INVALID_VALUE"),
        ({"ldb": 3}, "INVALID_VALUE"),
        ({"ldc": 2}, "INVALID_VALUE"),
        ({"k": 0, "ldb": 0}, "INVALID_VALUE"),
        ({"n": -1}, "INVALID_VALUE"),
        ({"c_stride": 14}, "INVALID_VALUE"),
        ({"alpha_pointer": 2**52}, "INVALID_VALUE"),
        ({"b_type": TYPES["float16"]}, "NOT_SUPPORTED"),
        ({"compute": COMPUTE_64F}, "NOT_SUPPORTED"),
    ],
    ids=str,
)
def test_refusals(handle, changes, status):
    assert gemm(handle, ones(2, 3, 4), ones(2, 4, 5), ones(2, 3, 5), **changes)[0] == status


@in_new_process()
def test_a_matrix_out_of_bounds_is_a_fault():
    use_device()
    assert gemm(new_handle(), ones(1, 3, 4), ones(1, 4, 5), ones(1, 3, 5), ldb=5)[0] == "SUCCESS"
    with captured_report() as report, fails_with(Status.ILLEGAL_ADDRESS):
        synchronize()
    assert "out-of-bounds B of 96 bytes" in report.text


@in_new_process(EXT_SIM_DEVICES="2")
def test_a_handle_belongs_to_its_context():
    use_device(0)
    handle = new_handle()
    use_device(1)
    assert gemm(handle, *[ones(1, 1, 1)] * 3)[0] == "EXECUTION_FAILED"
    call("cuCtxSetCurrent", None)
    assert cublas.cublasCreate_v2(byref(handle)) == 1
