"""Prints the simulator's speed. Start it with test/sim/run."""

import time

import numpy as np
from sim_cuda import Buffer, Kernel, synchronize, use_device
from sim_nvrtc import to_ptx

COUNT = 2**22
BLOCK = 256
REPEATS = 5


def elementwise_ptx(width, formula):
    return to_ptx(f"""
        struct alignas({4 * width}) Pack {{ float of[{width}]; }};
        extern "C" __global__ void probe(int packs, Pack* out, const Pack* x, const Pack* y) {{
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i >= packs) return;
          Pack a = x[i], b = y[i];
          for (int k = 0; k < {width}; ++k) a.of[k] = {formula}(a.of[k] + b.of[k]);
          out[i] = a;
        }}""")


def best_seconds(action, *arguments, **options):
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        action(*arguments, **options)
        synchronize()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main():
    use_device()
    buffers = [Buffer.of(np.linspace(-2, 2, COUNT), np.float32) for _ in range(3)]
    for width, formula in [(1, ""), (4, ""), (4, "tanhf")]:
        ptx, packs = elementwise_ptx(width, formula), COUNT // width
        load = best_seconds(Kernel, ptx)
        run = best_seconds(Kernel(ptx), packs, *buffers, grid=packs // BLOCK, block=BLOCK)
        print(
            f"{formula}(a + b), {width} a thread: {COUNT / run / 1e6:.0f}M elements/s,"
            f" loaded in {load * 1e3:.2f} ms"
        )


if __name__ == "__main__":
    main()
