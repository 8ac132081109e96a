"""Correct kernels give correct results, and trip no detector."""

import numpy as np
import pytest
from sim_cuda import Buffer, compile_kernel, use_device

THREADS = np.arange(64)
LANES = THREADS % 32


def setup_module():
    use_device()


def per_thread(body, prelude="", shared=0):
    """What 64 threads leave in `out`, which starts as -1."""
    out = Buffer(len(THREADS))
    compile_kernel("int* out", body, prelude)(out, block=len(THREADS), shared=shared)
    return out.read().tolist()


def test_indices_in_three_dimensions():
    kernel = compile_kernel(
        "int* out",
        """int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
           int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + t;
           int index = block * blockDim.x * blockDim.y * blockDim.z + thread;
           out[index] = index + gridDim.z;""",
    )
    out = Buffer(24 * 105)
    kernel(out, grid=(2, 3, 4), block=(3, 5, 7))
    np.testing.assert_array_equal(out.read(), np.arange(out.count) + 4)


def test_blocks_do_not_run_in_index_order():
    order = Buffer.of([0] * 5, np.int32)
    compile_kernel("int* order", "order[1 + atomicAdd(order, 1)] = i;")(order, grid=4)
    assert order.read().tolist() == [4, 3, 2, 1, 0]


def test_divergent_loops_and_early_returns():
    def collatz_steps(n):
        return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)

    body = """if (t % 5 == 0) return;
              int steps = 0;
              for (int n = t; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) ++steps;
              out[t] = steps;"""
    assert per_thread(body) == [collatz_steps(t) if t % 5 else -1 for t in THREADS]


def test_nested_calls_with_structs_and_local_arrays():
    prelude = """
        struct Digits { signed char of[12]; };
        __device__ __noinline__ Digits bump(Digits digits, int at) {
          if (at < 0) return digits;
          digits.of[at % 12] -= at;
          return digits;
        }
        __device__ __noinline__ int twice(int at) {
          return bump(bump(Digits{}, at), at % 2 ? at : -1).of[at % 12];
        }"""
    expected = [-t * (1 + t % 2) - 2 for t in THREADS]
    assert per_thread("out[t] = twice(t) + twice(t == 99 ? 3 : 1);", prelude) == expected


def test_module_variables():
    prelude = "__constant__ int table[4] = {5, -6, 7}; __device__ int base = 100, zero;"
    body = "out[t] = table[t % 4] + base + zero;"
    assert per_thread(body, prelude) == [105, 94, 107, 100] * 16


def test_generic_pointers_reach_every_space():
    prelude = """struct Table { int values[1000]; };
                 __device__ __noinline__ int read(const int* pointer) { return *pointer; }"""
    kernel = compile_kernel(
        "char before, const __grid_constant__ Table table, int* out",
        """__shared__ int shared[64];
           int local[2] = {2000 + t, 2000 + t};
           shared[t] = 1000 + t;
           out[t] = 3000 + t;
           const int* pointers[] = {&table.values[t], &shared[t], &local[t % 2], &out[t]};
           out[t] = read(pointers[t % 4]) + table.values[999 - t] + before;""",
        prelude,
    )
    out = Buffer(64)
    kernel(np.int8(-9), np.arange(1000, dtype=np.int32), out, block=64)
    np.testing.assert_array_equal(out.read(), THREADS % 4 * 1000 + 990)


@pytest.mark.parametrize("ctype", ["char", "char2", "short", "char4", "short4", "int4", "double2"])
@pytest.mark.parametrize("load", ["in[i]", "__ldg(in + i)", "__ldcg(in + i)"])
def test_loads_and_stores_of_each_width(load, ctype):
    kernel = compile_kernel(
        f"{ctype}* out, const {ctype}* in", f"if (i * sizeof(*in) < 256) out[i] = {load};"
    )
    data, out = np.arange(256, dtype=np.uint8), Buffer(256, np.uint8)
    kernel(out, Buffer.of(data), block=256)
    np.testing.assert_array_equal(out.read(), data)


def test_narrow_loads_extend():
    kernel = compile_kernel(
        "long long* out, volatile signed char* in",
        "out[0] = in[0]; out[1] = *(volatile unsigned short*)in; out[2] = *(volatile int*)in;",
    )
    out = Buffer(3, np.int64)
    kernel(out, Buffer.of([-2], np.int32))
    assert out.read().tolist() == [-2, 65534, -2]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__shfl_sync(~0u, t, 37)", THREADS - LANES + 5),
        ("__shfl_sync(~0u, t, 2, 8)", THREADS // 8 * 8 + 2),
        ("__shfl_xor_sync(~0u, t, 5)", THREADS ^ 5),
        ("__shfl_xor_sync(~0u, t, 8, 8)", THREADS & ~8),
        ("__shfl_up_sync(~0u, t, 3, 16)", THREADS - 3 * (THREADS % 16 >= 3)),
        ("__shfl_down_sync(~0u, t, 3)", THREADS + 3 * (LANES < 29)),
        ("__shfl_down_sync(~0u, t + 0.5, 3, 8)", THREADS + 3 * (THREADS % 8 < 5)),
        ("__ballot_sync(~0u, t == 3 || t == 36)", np.where(THREADS < 32, 8, 16)),
        ("__all_sync(~0u, t < 40)", THREADS < 32),
        ("__any_sync(~0u, t == 40)", THREADS >= 32),
        ("__activemask()", np.full(64, -1)),
        ("__syncthreads_count(t % 4 == 0)", np.full(64, 16)),
        ("__syncthreads_and(t < 63) + 2 * __syncthreads_and(t < 64)", np.full(64, 2)),
        ("__syncthreads_or(t > 62) + 2 * __syncthreads_or(t > 63)", np.full(64, 1)),
    ],
)
def test_collectives(expression, expected):
    assert per_thread(f"out[t] = {expression};") == expected.tolist()


def test_shuffle_waits_for_lanes_that_diverged():
    body = """volatile int sum = 0;
              for (int step = 0; step < t; ++step) sum = sum + step;
              if (__builtin_expect(t % 7 == 0, 0)) sum = sum / (t + 1);
              out[t] = __shfl_xor_sync(~0u, sum, 1);"""
    sums = [t * (t - 1) // 2 // (1 if t % 7 else t + 1) for t in THREADS]
    assert per_thread(body) == [sums[t ^ 1] for t in THREADS]


def test_shuffle_from_an_exited_lane_gives_poison():
    body = "if (t >= 4) return; out[t] = __shfl_down_sync(~0u, t, 2);"
    assert per_thread(body)[:4] == [2, 3, -1, -1]


def test_shared_memory_starts_poisoned_in_every_block():
    kernel = compile_kernel("int* out", "__shared__ volatile int cell; out[i] = cell; cell = 5;")
    out = Buffer.of([0, 0], np.int32)
    kernel(out, grid=2)
    assert out.read().tolist() == [-1, -1]


def test_dynamic_shared_memory():
    body = """extern __shared__ int dynamic[];
              __shared__ int fixed[64];
              dynamic[t] = t;
              fixed[t] = 100 * t;
              __syncthreads();
              out[t] = dynamic[63 - t] + fixed[t ^ 1];"""
    assert per_thread(body, shared=256) == [63 - t + 100 * (t ^ 1) for t in THREADS]


def test_syncwarp_orders_shared_memory_within_a_warp():
    body = """__shared__ int cells[64];
              cells[t] = t;
              __syncwarp();
              int value = cells[t ^ 1];
              __syncwarp();
              cells[t] = -value;
              __syncwarp();
              out[t] = cells[t ^ 2];"""
    assert per_thread(body) == [-(t ^ 3) for t in THREADS]


def test_shared_atomics_do_not_race():
    body = """__shared__ int total;
              if (t == 0) total = 0;
              __syncthreads();
              atomicAdd(&total, t);
              __syncthreads();
              out[t] = total;"""
    assert per_thread(body) == [THREADS.sum()] * 64


@pytest.mark.parametrize(
    ("ctype", "dtype", "update", "expected"),
    [
        ("int", np.int32, "atomicAdd(cell, t)", 2022),
        ("int", np.int32, "atomicMin(cell, -t)", -63),
        ("unsigned", np.uint32, "atomicMax(cell, -t)", 2**32 - 1),
        ("int", np.int32, "atomicAnd(cell, t | 4)", 4),
        ("int", np.int32, "atomicOr(cell, t << 4)", 1014),
        ("int", np.int32, "if (t < 3) atomicXor(cell, t)", 5),
        ("unsigned", np.uint32, "atomicInc(cell, 8)", 70 % 9),
        ("unsigned", np.uint32, "atomicDec(cell, 8)", -58 % 9),
        ("int", np.int32, "if (t == 9) atomicAdd(cell, atomicExch(cell, 30))", 36),
        ("unsigned long long", np.uint64, "atomicAdd(cell, 1ull << 32)", 2**38 + 6),
        ("float", np.float32, "atomicAdd(cell, 0.25f)", 22),
        ("double", np.float64, "atomicAdd(cell, 0.25)", 22),
        (
            "unsigned short",
            np.uint16,
            "for (unsigned short old = 0, seen; (seen = atomicCAS(cell, old, old + 2)) != old;)"
            " old = seen",
            134,
        ),
    ],
)
def test_atomics(ctype, dtype, update, expected):
    cell = Buffer.of([6], dtype)
    compile_kernel(f"{ctype}* cell", f"{update};")(cell, block=64)
    assert cell.read()[0] == expected


def test_last_block_finishes_a_reduction():
    kernel = compile_kernel(
        "int count, const int* in, volatile int* partials, unsigned* tickets, int* total",
        """__shared__ bool is_last;
           int sum = 0;
           for (int at = i; at < count; at += gridDim.x * blockDim.x) sum += in[at];
           sum = block_sum(sum);
           if (t == 0) {
             partials[blockIdx.x] = sum;
             __threadfence();
             is_last = atomicInc(tickets, gridDim.x - 1) == gridDim.x - 1;
           }
           __syncthreads();
           if (!is_last) return;
           sum = block_sum(t < gridDim.x ? partials[t] : 0);
           if (t == 0) *total = sum;""",
        """__device__ int block_sum(int value) {
             __shared__ int sums[8];
             for (int by = 16; by > 0; by /= 2) value += __shfl_down_sync(~0u, value, by);
             if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
             __syncthreads();
             value = 0;
             for (int sum : sums) value += sum;
             return value;
           }""",
    )
    values = np.random.default_rng(0).integers(-99, 99, 10_001, np.int32)
    tickets, total = Buffer.of([0], np.uint32), Buffer(1)
    kernel(values.size, Buffer.of(values), Buffer(7), tickets, total, grid=7, block=256)
    assert total.read()[0] == values.sum()
    assert tickets.read()[0] == 0
